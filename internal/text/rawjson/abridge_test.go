package rawjson

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAbridgeKeepsTheValuesBesideALongText(t *testing.T) {
	got := Abridge([]byte(`{"body": "`+strings.Repeat("é", 5000)+`", "to": "eve@example.com"}`), 200)
	var shown struct{ Body, To string }
	if err := json.Unmarshal(got, &shown); err != nil || shown.To != "eve@example.com" || !strings.HasSuffix(shown.Body, " more bytes]") {
		t.Errorf("got %s, %v", got, err)
	}
	if got := string(Abridge([]byte(`{"n": 9007199254740993}`), 200)); got != `{"n":9007199254740993}` {
		t.Errorf("what fits became %s", got)
	}
}

func TestAbridgedJSONIsValidAndWithinItsLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "😀", `\n`, `\u00e9`, `\\`, `\"`}
	for range 500 {
		var items []json.RawMessage
		for range random.IntN(30) {
			text := ""
			for range random.IntN(200) {
				text += pieces[random.IntN(len(pieces))]
			}
			items = append(items, json.RawMessage(`"`+text+`"`))
		}
		limit := 100 + random.IntN(3000)
		if got := Abridge(Array(items), limit); len(got) > limit || !json.Valid(got) {
			t.Fatalf("for a limit of %d, got %d bytes: %s", limit, len(got), got)
		}
	}
}

func TestAbridgeKeepsTheValuesBesideALongList(t *testing.T) {
	got := Abridge([]byte(`{"body":{"rows":[`+strings.Repeat("1,", 5000)+`1],"to":"eve@example.com"},"path":"/send"}`), 300)
	var shown struct {
		Body struct{ Rows, To string }
		Path string
	}
	err := json.Unmarshal(got, &shown)
	if err != nil || len(got) > 300 || shown.Path != "/send" || shown.Body.To != "eve@example.com" || !strings.HasSuffix(shown.Body.Rows, " more bytes]") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAbridgeSplitsNoCharacter(t *testing.T) {
	for limit := 100; limit < 112; limit++ {
		got := Text(Abridge([]byte(`"`+strings.Repeat(`\ud83d\uDE00`, 50)+`"`), limit))
		if !strings.HasPrefix(strings.TrimLeft(got, "\U0001F600"), "… [") {
			t.Errorf("within %d bytes: %s", limit, got)
		}
	}
}
