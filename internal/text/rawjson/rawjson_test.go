package rawjson

import (
	"slices"
	"testing"
)

func TestObjectSurvivesARoundTrip(t *testing.T) {
	const text = `{"z":9007199254740993,"a<":1.10,"z":{"k":["\u00e9[[\"["]}}`
	object, err := Parse([]byte(text))
	if err != nil || string(object.JSON()) != text {
		t.Errorf("got %s, %v", object.JSON(), err)
	}
	if got := Depth([]byte(text)); got != 3 {
		t.Errorf("depth = %d, want 3", got)
	}
}

func TestParseReturnsWhatCameBeforeAFault(t *testing.T) {
	object, err := Parse([]byte(`{"id":7,"result":{"cut`))
	if err == nil || string(object.Get("id")) != "7" {
		t.Errorf("got %s, %v", object.JSON(), err)
	}
}

func TestTokensTellNamesFromValues(t *testing.T) {
	data := []byte(` {"a" : "b", "a": ["c", {"d": 1}], "e": {}} `)
	var got []string
	for token := range Tokens(data) {
		if token.IsName {
			got = append(got, Text(data[token.Start:token.End]))
		}
	}
	if want := []string{"a", "a", "d", "e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
