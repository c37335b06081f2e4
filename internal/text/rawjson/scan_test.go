package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// FuzzScan holds the scanner to encoding/json. Its seeds are a document cut
// short at each byte, and with each byte spoiled.
func FuzzScan(f *testing.F) {
	const whole = ` {"a\u00e9" : [-0.5e+10, 12E3, true, false, null, {}, []], "some longer text": "é, then\"\\\/\b\f\n\r\t and more"} `
	for i := range len(whole) {
		f.Add([]byte(whole[:i+1]))
		for _, spoiler := range []string{"", "\x01", `"`, `\`, ",", "0"} {
			f.Add([]byte(whole[:i] + spoiler + whole[i+1:]))
		}
	}
	for _, depth := range []int{10_000, 10_001} {
		f.Add([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		valid := json.Valid(data)
		if Valid(data) != valid {
			t.Fatalf("Valid(%q) = %v", data, !valid)
		}
		members, err := Parse(data)
		if (err == nil) != (valid && IsObject(data)) {
			t.Fatalf("Parse(%q): %v", data, err)
		}
		checkNested(t, []byte(`{"a":1,"in":`+string(data)+`,"z":{"b":2}}`))
		var want map[string]json.RawMessage
		if err != nil || json.Unmarshal(data, &want) != nil || len(want) != len(members) {
			return
		}
		for _, m := range members {
			if !bytes.Equal(m.Value, want[m.Name]) {
				t.Errorf("in %q, %q is %q", data, m.Name, m.Value)
			}
		}
	})
}

// checkNested holds one nested scan to two plain ones.
func checkNested(t *testing.T, data []byte) {
	var outer, inner, wantInner Object
	keep := func(into *Object) func(Member) bool {
		return func(m Member) bool {
			*into = append(*into, m)
			return true
		}
	}
	err := ScanNested(data, "in", keep(&inner), keep(&outer))
	wantOuter, wantErr := Parse(data)
	for _, m := range wantOuter {
		if m.Name == "in" {
			_ = Scan(m.Value, keep(&wantInner))
		}
	}
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual([]Object{outer, inner}, []Object{wantOuter, wantInner}) {
		t.Fatalf("ScanNested(%.200q) = %.200s, %.200s, %v", data, outer, inner, err)
	}
}
