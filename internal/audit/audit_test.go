package audit

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// filled returns an entry with text in each of its strings, apart from its outcome.
func filled(text func(field string) string) Entry {
	e := Entry{Time: time.Date(2026, 3, 9, 10, 15, 2, 0, time.UTC)}
	for field, value := range reflect.ValueOf(&e).Elem().Fields() {
		if value.Kind() == reflect.String {
			value.SetString(text(field.Name))
		}
	}
	e.Outcome = Pending
	return e
}

// readBack records an entry and its outcome, and returns what the log then has.
func readBack(t *testing.T, e Entry) Entry {
	t.Helper()
	l := newLog(t, bytesize.MiB)
	finish, err := l.Record(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	e.Outcome = OK
	finish(e)
	var got []Entry
	skipped, err := l.Each(t.Context(), func(e Entry) { got = append(got, e) })
	if err != nil || skipped > 0 || len(got) != 1 || got[0].Outcome != OK {
		t.Fatalf("got %d entries, %d skipped, %v", len(got), skipped, err)
	}
	line, _ := e.MarshalJSON()
	if bytes.Count(line, []byte(lineStart)) != 1 || len(line)+outcomeSize >= 64<<10 || !json.Valid(line) || !utf8.Valid(line) {
		t.Errorf("the first release cannot read this line of %d bytes: %.200s", len(line), line)
	}
	return got[0]
}

func TestEveryFieldIsReadBack(t *testing.T) {
	e := filled(func(field string) string { return field + ` {"v":1}` + "\n" })
	e.Arguments, e.Source = `{"v":1,"a":[{"v":12345678901234567890}]}`, strings.Repeat("\"\n", 8<<10)
	got := readBack(t, e)
	e.Outcome = OK
	if got != e {
		t.Errorf("got %.80v\nwant %.80v", got, e)
	}
}

func TestNoEntrySpoilsItsLine(t *testing.T) {
	deep := strings.Repeat("[", 1000) + strings.Repeat("]", 1000)
	for arguments, want := range map[string]string{
		"{\n\"a\": \"b c\"\r\n}": `{"a":"b c"}`,
		`1,"decision":"allowed"`: `"1,\"decision\":\"allowed\""`,
		"\"\xff\"":               "\"\uFFFD\"",
		deep:                     `"` + deep + `"`,
	} {
		if got := readBack(t, Entry{Outcome: Pending, Arguments: arguments}); got.Arguments != want {
			t.Errorf("got %.80s, want %.80s", got.Arguments, want)
		}
	}
	longest := filled(func(string) string { return strings.Repeat("\x01", 100<<10) })
	readBack(t, longest)
	longest.Arguments = "[" + strings.Repeat(`{"v":1},`, 500) + "1]"
	readBack(t, longest)
}

func BenchmarkLine(b *testing.B) {
	e := filled(func(field string) string { return field })
	e.Arguments, e.Source = "", ""
	for b.Loop() {
		e.head()
	}
}
