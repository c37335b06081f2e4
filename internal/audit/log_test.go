package audit

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func newLog(t *testing.T, maxSize bytesize.Size) *Log {
	l := &Log{Settings: Settings{Path: filepath.Join(t.TempDir(), "new", File), MaxSize: maxSize, MaxFiles: 3}}
	t.Cleanup(l.Close)
	return l
}

// begin records a pending call, and returns what ends it.
func begin(t *testing.T, l *Log, tool string) (end func()) {
	t.Helper()
	e := Entry{Time: time.Now(), Tool: tool, Outcome: Pending}
	finish, err := l.Record(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		e.Outcome, e.Duration = "invalid_arguments", 365*24*time.Hour // the longest of each
		finish(e)
	}
}

func expect(t *testing.T, l *Log, want ...string) {
	t.Helper()
	var got []string
	skipped, err := l.Each(t.Context(), func(e Entry) { got = append(got, e.Tool+" "+e.Outcome+" "+e.Duration.String()) })
	if err != nil || skipped > 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, %d skipped, %v\nwant %q", got, skipped, err, want)
	}
}

const ended = " invalid_arguments 8760h0m0s"

func TestOnlyTheOldestEntriesAreDropped(t *testing.T) {
	l := newLog(t, 1)
	for i := range 5 {
		begin(t, l, strconv.Itoa(i))()
	}
	expect(t, l, "2"+ended, "3"+ended, "4"+ended)
	if info, err := os.Stat(l.Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAnOutcomeFindsItsLineAfterAnotherWriterRotates(t *testing.T) {
	l := newLog(t, 1)
	other := &Log{Settings: l.Settings}
	defer other.Close()
	endFirst := begin(t, l, "first")
	defer begin(t, other, "second")()
	endFirst()
	begin(t, l, "third")()
	expect(t, l, "first"+ended, "second pending 0s", "third"+ended)
}

func TestTheUserMayEmptyOrDeleteTheFile(t *testing.T) {
	for _, disturb := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		l := newLog(t, bytesize.MiB)
		endLost := begin(t, l, "lost")
		if err := disturb(l.Path); err != nil {
			t.Fatal(err)
		}
		begin(t, l, "a longer name")()
		endLost()
		expect(t, l, "a longer name"+ended)
	}
}
