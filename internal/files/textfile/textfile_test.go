package textfile

import (
	"strings"
	"testing"
)

func TestDecodeAndEncodeRoundTrip(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":    "aé\r\n",
		"BOM":      "\xEF\xBB\xBFaé\r\n",
		"UTF-16LE": "\xFF\xFEa\x00\xE9\x00\r\x00\n\x00",
		"UTF-16BE": "\xFE\xFF\x00a\x00\xE9\x00\r\x00\n",
	} {
		text, err := Decode([]byte(saved))
		if err != nil || string(text) != "aé\r\n" {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
		if got := string(EncodeLike([]byte(saved), text)); got != saved {
			t.Errorf("%s: saved again as %q", name, got)
		}
	}
}

func TestDecodeRefusesToGuess(t *testing.T) {
	for saved, want := range map[string]string{
		"ok\ncaf\xE9\n":               "line 2 is not UTF-8",
		"\uFEFFcaf\xE9":               "line 1 is not UTF-8",
		"a\x00b\x00":                  "line 1 is not UTF-8",
		"\xFF\xFEa":                   "line 1 is not valid UTF-16",
		"\xFF\xFE\n\x00\x00\xD8a\x00": "line 2 is not valid UTF-16",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", saved, err, want)
		}
	}
}

func TestAReplacementCharacterThatWasSavedIsKept(t *testing.T) {
	for _, saved := range []string{"\uFFFD", "\uFEFF\uFFFD", "\xFF\xFE\xFD\xFF"} {
		if text, err := Decode([]byte(saved)); err != nil || string(text) != "\uFFFD" {
			t.Errorf("%q: got %q, %v", saved, text, err)
		}
	}
}
