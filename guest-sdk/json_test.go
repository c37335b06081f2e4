package guest

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// rebuild decodes j with its own methods alone.
func rebuild(j JSON) any {
	switch j[0] {
	case '{':
		object := map[string]any{}
		for name, value := range j.Members() {
			object[name] = rebuild(value)
		}
		return object
	case '[':
		array := []any{}
		for value := range j.Elements() {
			array = append(array, rebuild(value))
		}
		return array
	case '"':
		return j.Text()
	case 't', 'f':
		return j.Bool()
	case 'n':
		return nil
	}
	return json.Number(j)
}

// agree checks the scanner against encoding/json on any text, valid or not.
func agree(t *testing.T, text []byte) {
	t.Helper()
	j := JSON(text)
	_, _ = j.With("a", j.Get("a", "b")), slices.Collect(j.Elements()) // must not panic or spin
	if _, digested := j.digest(); len(text) < maxDepth && (j.Valid() != json.Valid(text) || digested != j.Valid()) {
		t.Fatalf("Valid(%q) = %v", text, j.Valid())
	}
	if !j.Valid() || !utf8.Valid(text) {
		return
	}
	var want any
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&want); err != nil {
		t.Fatal(err)
	}
	if got := rebuild(bytes.Trim(text, space)); !reflect.DeepEqual(got, want) {
		t.Fatalf("%q reads as %#v, want %#v", text, got, want)
	}
	var unquoted string
	if err := json.Unmarshal(Quote(string(text)), &unquoted); err != nil || unquoted != string(text) {
		t.Fatalf("Quote(%q) reads back as %q, %v", text, unquoted, err)
	}
}

var samples = []string{
	` { "a" : {"b":[1 ,-0.5e+3,true,false,null,[],{}]}, "": "x\"}\\" } `,
	`["\u00e9\ud83d\ude00\ud83d\u0041\/\b\f\n\r\t","é",9007199254740993,1.10,0E0]`,
}

func TestTheScannerAgreesWithEncodingJSON(t *testing.T) {
	const alphabet = "{}[]\",:\\u0129-+.eEdtn \n\x01_"
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 50_000 {
		text := []byte(samples[i%len(samples)])
		for range i % 4 {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]...)
		}
		agree(t, text)
		agree(t, text[:random.IntN(len(text))])
	}
}

func FuzzScanner(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(agree)
}

func TestDepthIsBounded(t *testing.T) {
	nested := func(n int) JSON { return JSON(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if !nested(maxDepth).Valid() || nested(maxDepth+1).Valid() || nested(1<<20).Valid() {
		t.Error("the limit is not where it is stated")
	}
}

func TestBuildingKeepsRawValues(t *testing.T) {
	got := JSON(`{"n": 1.10, "drop": 1, "set": 1}`).With("drop", nil).With("set", Array(Int(9007199254740993), nil, Bool(true)))
	if want := `{"n":1.10,"set":[9007199254740993,null,true]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for text, want := range map[string]int64{"9007199254740993": 9007199254740993, "10.0": 10, "1e2": 100, "1.5": 0, `"1"`: 0, "": 0} {
		if got, ok := JSON(text).Int(); got != want || ok != (want != 0) {
			t.Errorf("Int(%s) = %d, %v", text, got, ok)
		}
	}
}
