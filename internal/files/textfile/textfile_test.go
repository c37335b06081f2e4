package textfile

import (
	"strings"
	"testing"
)

func TestDecodeAndEncodeRoundTrip(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":           "aé\r\n",
		"BOM":             "\xEF\xBB\xBFaé\r\n",
		"UTF-16LE":        "\xFF\xFEa\x00\xE9\x00\r\x00\n\x00",
		"UTF-16BE":        "\xFE\xFF\x00a\x00\xE9\x00\r\x00\n",
		"UTF-16LE no BOM": "a\x00\xE9\x00\r\x00\n\x00",
	} {
		text, enc, err := Decode([]byte(saved))
		if err != nil || string(text) != "aé\r\n" {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
		if got := string(enc.Encode(text)); got != saved {
			t.Errorf("%s: saved again as %q", name, got)
		}
	}
}

func TestDecodeRefusesToGuess(t *testing.T) {
	for saved, want := range map[string]string{"ok\ncaf\xE9\n": "line 2", "\xFF\xFEa": "UTF-16"} {
		if _, _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", saved, err, want)
		}
	}
}
