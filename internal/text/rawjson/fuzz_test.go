package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// Digests are made of the canonical form, so its bytes must stay those of encoding/json.
func FuzzDecodeAndCanonical(f *testing.F) {
	for _, seed := range []string{
		` {"b":[1.0,-0,true,false,null,{},[]], "\u0061":"<\/\u00e9é\ud800\n", "b ":1, "b ":12345678901234567890}`, "[\"\u2028\",\"\u2029\",\"\xff\",\"\x7f\"]",
		``, `1e999`, `[1,]`, `[1}`, `{"a"}`, `{"a":}`, `{"a":1,2}`, `{"\x":1}`, `{} 1`, `[`, `]`,
		strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000), strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		err := json.Unmarshal(data, &want)
		if got, ok := Decode(data); ok != (err == nil) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("%q is decoded as %v, %t; want %v, %v", data, got, ok, want, err)
		}
		canonical := data
		if json.Valid(data) {
			var exact any
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			_ = decoder.Decode(&exact)
			canonical, _ = Marshal(exact)
		}
		if got := Canonical(data); !bytes.Equal(got, canonical) {
			t.Errorf("the canonical form of %q is %q, want %q", data, got, canonical)
		}
	})
}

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
