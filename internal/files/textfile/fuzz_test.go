package textfile

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

// FuzzDecode holds that what is accepted loses nothing.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "é\r\n", "\uFEFFa", "\xFF\xFEa\x00", "\xFE\xFF\xD8\x3D\xDE\x00", "a\x00b\x00", "caf\xE9", "\xFF\xFE\x00\xD8a\x00", "a\x00\x00\xDC"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Decode(data); err == nil && (!utf8.Valid(text) || !bytes.Equal(EncodeLike(data, text), data)) {
			t.Errorf("%q was read as %q", data, text)
		}
	})
}

func TestUTF32IsNotTakenForUTF16(t *testing.T) {
	for _, data := range []string{"\xFF\xFE\x00\x00a\x00\x00\x00", "a\x00\x00\x00b\x00\x00\x00"} {
		if text, err := Decode([]byte(data)); err == nil {
			t.Errorf("%q was read as %q", data, text)
		}
	}
}
