package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func objectOf(x string) string { return `{"type":"object","properties":{"x":` + x + `}}` }

func TestASchemaThatIsFinePassesByteForByte(t *testing.T) {
	for _, schema := range []string{
		`{ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {}, "additionalProperties": false }`,
		objectOf(`{"anyOf": [{"type":"integer","maximum":9007199254740993}, {"type":"null"}], "default": null, "title": "\u00e9<"}`),
		objectOf(`{"type":["array","null"],"items":{"oneOf":[{"const":1.0},{"enum":[2,"a"]},{"not":{}}]},"x-vendor":{"type":"array"}}`),
		objectOf(`{"type":"object","properties":{"ids[]":{},"type":{"$ref":"#/properties/x"}},"default":{"type":"array"}}`),
		objectOf(`{"type":"string","pattern":"^(?!\\.)(?<!a)[\\w.-]\\d-\\\\p\\u00e9$","format":"uri","nullable":true}`),
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/A"},"b":{"$ref":"#a"}},"$defs":{"A":{"$anchor":"a"}},"if":{"required":["a"]},"then":{"required":["b"]}}`,
	} {
		if got := Mend(json.RawMessage(schema)); string(got) != schema {
			t.Errorf("%s\nbecame %s", schema, got)
		}
	}
}

var mendedProperties = [][2]string{
	{`{"type":"array"}`, `{"type":"array","items":{}}`},
	{`{"anyOf":[{"type":["list","null"],"maxItems":1.0},true]}`, `{"anyOf":[{"type":["array","null"],"maxItems":1.0,"items":{}},{}]}`},
	{`{"type":"array","items":[{"type":"number"},{"type":"number"}],"maxItems":2}`, `{"type":"array","items":{"type":"number"},"maxItems":2}`},
	{`{"type":"array","items":[{"type":"int"}],"additionalItems":true}`, `{"type":"array","items":{},"prefixItems":[{"type":"integer"}]}`},
	{`{"type":"any","description":null,"examples":"a","required":true,"minLength":"1","$id":"#/x","anyOf":[],"enum":[]}`, `{}`},
	{`{"minimum":0.10,"exclusiveMinimum":true,"maximum":9,"exclusiveMaximum":false}`, `{"exclusiveMinimum":0.10,"maximum":9}`},
	{`"string"`, `{"type":"string"}`},
	{`null`, `{}`},
	{`false`, `{"not":{}}`},
	{`{"type":"object","properties":[],"additionalProperties":[],"required":null}`, `{"type":"object"}`},
	{`{"properties":{},"required":["a","a",1]}`, `{"properties":{"a":{}},"required":["a"]}`},
	{`{"type":"string","properties":{},"required":["a"]}`, `{"type":"string"}`},
	{`{"type":"string","enum":["a",""],"description":"Mode."}`, `{"type":"string","description":"Mode.\nOne of [\"a\",\"\"]"}`},
	{`{"pattern":"^\\p{L}+$"}`, `{"description":"Matches the regular expression ^\\p{L}+$"}`},
	{`{"pattern":"*.go"}`, `{"description":"Matches the regular expression *.go"}`},
	{`{"$ref":"#/components/schemas/Gone","title":"T"}`, `{"title":"T"}`},
	{`{"$ref":"https://schemas.example/x"}`, `{}`},
	{`{"oneOf":[{"enum":[""]},{"const":"a"}],"not":{"$ref":"#/gone"}}`, `{"anyOf":[{"description":"One of [\"\"]"},{"const":"a"}]}`},
}

const formsAre = `"description":"Give the arguments of one of these forms, in which ? marks an optional one: `

var mendedRoots = [][2]string{
	{``, `{"type":"object","properties":{}}`},
	{`{"$schema":"http://json-schema.org/draft-04/schema#","type":["object","null"],"not":{"required":["a"]}}`, `{"type":"object","properties":{}}`},
	{
		`{"$ref":"#/$defs/A","$defs":{"A":{"description":"d","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}}}`,
		`{"$defs":{"A":{"description":"d","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}},` +
			`"properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false,"description":"d","type":"object"}`,
	},
	{
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"a":{"type":"string"},"b":{"type":"array"}}}]}`,
		`{"properties":{"a":{"type":"string"},"b":{"type":"array","items":{}}},"required":["a"],"type":"object"}`,
	},
	{
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}},` + formsAre + `{a} or {b}."}`,
	},
	{
		`{"oneOf":[{"properties":{"k":{"const":"a"},"n":{"type":"integer"}},"required":["k","n"],"additionalProperties":false},` +
			`{"properties":{"k":{"enum":["b"]},"m":{"$ref":"#/oneOf/0/properties/n"}},"required":["k"],"additionalProperties":false},{"type":"null"}]}`,
		`{"properties":{"k":{"type":"string","enum":["a","b"]},"n":{"type":"integer"},"m":{"$ref":"#/$defs/ref1"}},"required":["k"],"additionalProperties":false,` +
			`"type":"object",` + formsAre + `{k=\"a\", n} or {k=\"b\", m?}.","$defs":{"ref1":{"type":"integer"}}}`,
	},
	{
		`{"anyOf":[{"properties":{"a":{"type":"integer","description":"d"}},"required":["a"]},{"required":["b"]}]}`,
		`{"properties":{"a":{"description":"d","anyOf":[{"type":"integer"},{}]}},"type":"object",` + formsAre + `{a} or {b}."}`,
	},
	{
		`{"type":"object","properties":{"ids[]":{"type":"integer"},"ids":{"$ref":"#/properties/ids[]"},"名":{}},"required":["ids[]"]}`,
		`{"type":"object","properties":{"ids_2":{"type":"integer","description":"The server calls this \"ids[]\"."},"ids":{"$ref":"#/$defs/ref1"},` +
			`"argument":{"description":"The server calls this \"名\"."}},"required":["ids_2"],"$defs":{"ref1":{"type":"integer"}}}`,
	},
}

func allMendings() [][2]string {
	all := append([][2]string{}, mendedRoots...)
	for _, tc := range mendedProperties {
		all = append(all, [2]string{objectOf(tc[0]), objectOf(tc[1])})
	}
	return all
}

func TestMend(t *testing.T) {
	var cache Cache
	for _, tc := range allMendings() {
		for range 2 {
			if got := cache.Mend(json.RawMessage(tc[0])); string(got) != tc[1] {
				t.Errorf("%s\n got %s\nwant %s", tc[0], got, tc[1])
			}
		}
	}
}

func TestRenamedArgumentsAreRestored(t *testing.T) {
	long := strings.Repeat("k", 64)
	s := Parse(json.RawMessage(`{"anyOf":[{"properties":{"ids[]":{},"ids":{},"$top":{},"` + long + `1":{},"` + long + `2":{}}}]}`))
	for given, want := range map[string]string{
		`{"ids_2":[1.10],"ids":1,"top":{"top":2}}`: `{"ids[]":[1.10],"ids":1,"$top":{"top":2}}`,
		`{"` + long[2:] + `_2":1}`:                 `{"` + long + `2":1}`,
		`{"$top":1,"top":2}`:                       `{"$top":1,"top":2}`,
	} {
		if got := s.Restore(json.RawMessage(given)); string(got) != want {
			t.Errorf("%s: got %s", given, got)
		}
	}
}

func referenceBomb(keyword string) string {
	bomb := `{"$ref":"#/$defs/0","$defs":{"40":{"properties":{"a":{}}}`
	for i := range 40 {
		bomb += fmt.Sprintf(`,"%d":{"%s":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[3]d"}]}`, i, keyword, i+1)
	}
	return bomb + "}}"
}

func TestFlaw(t *testing.T) {
	for schema, want := range map[string]string{
		mendedRoots[5][0]:                  "",
		objectOf(`{"items":{"$ref":"#"}}`): "contains itself",
		`{"type":"array"}`:                 "not that of an object",
		referenceBomb("anyOf"):             "too large",
		referenceBomb("allOf"):             "too large",
		objectOf(strings.Repeat(`{"not":`, 200) + "{}" + strings.Repeat("}", 200)): "too deep",
	} {
		var got string
		cost := allocatedBy(func() { got = Flaw(json.RawMessage(schema)) })
		if !strings.Contains(got, want) || want == "" && got != "" || cost > 16<<20 {
			t.Errorf("%.60s: got %q, for %d MiB", schema, got, cost>>20)
		}
	}
}

// FuzzMend holds that mending gives JSON that needs no more mending and refuses no call that the
// original accepts, and that repairing gives JSON. The cost of each is bounded.
func FuzzMend(f *testing.F) {
	for _, tc := range allMendings() {
		for _, arguments := range []string{`{"x":[1,2],"n":1}`, `{"k":"b","m":2,"a":"s","b":[],"x":"a"}`, `{"k":"a","n":1}`} {
			f.Add(tc[0], arguments)
		}
	}
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		if !json.Valid([]byte(schema)) || !json.Valid([]byte(arguments)) || arguments[0] != '{' {
			return
		}
		var result mended
		var repaired json.RawMessage
		original := Parse(json.RawMessage(schema))
		cost := allocatedBy(func() {
			result = mend(json.RawMessage(schema))
			repaired, _ = original.Fit(json.RawMessage(arguments), true, CheckShape)
		})
		if cost > 256<<20+(len(schema)+len(arguments))<<14 || !json.Valid(result.schema) || !json.Valid(repaired) {
			t.Fatalf("got %s and %s, for %d MiB", result.schema, repaired, cost>>20)
		}
		if again := Mend(result.schema); !result.gaveUp && string(again) != string(result.schema) {
			t.Errorf("got %s, and then %s", result.schema, again)
		}
		if original.Validate(json.RawMessage(arguments)) == nil && len(result.ownNames) == 0 {
			if err := Parse(result.schema).Validate(json.RawMessage(arguments)); errors.Is(err, fault.InvalidArguments) {
				t.Errorf("%s refuses the call: %v", result.schema, err)
			}
		}
	})
}
