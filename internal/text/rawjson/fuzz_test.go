package rawjson

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAbridge(f *testing.F) {
	f.Add(`{"a":"`+strings.Repeat(`é\n\ud83d\ude00`, 20)+`","b":1}`, uint8(30))
	f.Add(`{"a":{"b":[`+strings.Repeat("1,", 100)+`1]},"\u2028":"d"}`, uint8(90))
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		if !Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		data, limit := []byte(text), shortestCut+int(room)
		got, whole := Abridge(data, limit), Compact([]byte(text))
		if !json.Valid(got) || !utf8.Valid(got) || len(got) > limit || string(data) != text || len(whole) <= limit && !bytes.Equal(got, whole) {
			t.Errorf("%s in %d bytes became %s, of %d", text, limit, got, len(got))
		}
	})
}
