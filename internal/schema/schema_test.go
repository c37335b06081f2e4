package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

// withX is a schema for one argument, x.
func withX(x string) *Schema {
	return Parse(json.RawMessage(`{"type":"object","$defs":{"n":{"type":"integer"},"a/b":{"type":"boolean"}},"properties":{"y":{"type":"number"},"x":` + x + `}}`))
}

func TestTheSchemaDecidesTheType(t *testing.T) {
	for _, tc := range []struct{ schema, text, want string }{
		{`{"type":"string"}`, "007", `"007"`},
		{`{"type":"string"}`, "1700000000.000100", `"1700000000.000100"`},
		{`{"type":"string"}`, "true", `"true"`},
		{`{"type":"string"}`, `"q"`, `"\"q\""`},
		{`{}`, "5", `"5"`},
		{`true`, "5", `"5"`},
		{`{"type":"whatever"}`, "5", `"5"`},
		{`{"type":["integer","string"]}`, "5", `"5"`},
		{`{"type":["string","null"]}`, "null", `"null"`},
		{`{"type":"integer"}`, "9007199254740993", `9007199254740993`},
		{`{"type":"integer"}`, "007", `"007"`},
		{`{"type":"number"}`, "1.10", `1.10`},
		{`{"type":"INTEGER"}`, "-5", `-5`},
		{`{"type":"boolean"}`, "False", `false`},
		{`{"type":["integer","null"]}`, "null", `null`},
		{`{"type":"integer","nullable":true}`, "null", `null`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, "5", `5`},
		{`{"oneOf":[{"const":"auto"},{"type":"number"}]}`, "5", `5`},
		{`{"oneOf":[{"const":"auto"},{"type":"number"}]}`, "auto", `"auto"`},
		{`{"anyOf":[{"anyOf":[{"not":{}},{"type":"number"}]},{"type":"null"}]}`, "5", `5`},
		{`{"type":"array","prefixItems":[{"type":"string"},{"type":"integer"}]}`, "1&2", `["1",2]`},
		{`{"enum":[1,2]}`, "2", `2`},
		{`{"enum":["1",1]}`, "1", `"1"`},
		{`{"allOf":[{"$ref":"#/$defs/n"}],"description":"d"}`, "5", `5`},
		{`{"$ref":"#/$defs/a~1b"}`, "true", `true`},
		{`{"$ref":"#/properties/y"}`, "0.5", `0.5`},
		{`{"$ref":"#/properties/x"}`, "5", `"5"`},
		{`{"$ref":"https://schemas.example/x"}`, "5", `"5"`},
		{`{"type":"object"}`, `{"b":1.10,"a":2}`, `{"b":1.10,"a":2}`},
		{`{"properties":{"a":{}}}`, `{"a":2}`, `{"a":2}`},
		{`{"type":"array","items":{"type":"string"}}`, `["a","b"]`, `["a","b"]`},
		{`{"type":"array","items":{"type":"string"}}`, "007", `["007"]`},
		{`{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/n"}},{"type":"null"}]}`, "1&2", `[1,2]`},
	} {
		if got, ok := withX(tc.schema).typed("x", strings.Split(tc.text, "&")...); !ok || string(got) != tc.want {
			t.Errorf("%s, x=%s: got %s, want %s", tc.schema, tc.text, got, tc.want)
		}
	}
	if _, ok := withX(`{"type":"string"}`).typed("x", "a", "b"); ok {
		t.Error("a string was repeated")
	}
	for _, root := range []string{
		`{"$ref":"#/definitions/a","definitions":{"a":{"properties":{"x":{"type":"integer"}}}}}`,
		`{"oneOf":[{"properties":{"y":{}}},{"properties":{"x":{"type":"integer"}}}]}`,
		`{"patternProperties":{"^x":{"type":"integer"}}}`,
		`{"additionalProperties":{"type":"integer"}}`,
		`{"if":{"required":["y"]},"then":{"properties":{"x":{"type":"integer"}}}}`,
	} {
		if got, _ := Parse(json.RawMessage(root)).typed("x", "5"); string(got) != "5" {
			t.Errorf("%s: got %s", root, got)
		}
	}
}

func TestValidate(t *testing.T) {
	for _, tc := range []struct{ schema, value, want string }{
		{`{"type":"integer"}`, `"many"`, `argument "x" must be integer, not "many"`},
		{`{"enum":["a","b"]}`, `"c"`, `argument "x" must be "a" | "b", not "c"`},
		{`{"type":"integer","maximum":250}`, `300`, `argument "x": 300 is greater than 250`},
		{`{"anyOf":[{"type":"integer","minimum":1},{"type":"null"}]}`, `0`, `argument "x": 0 is less than 1`},
		{`{"exclusiveMinimum":0}`, `0`, `argument "x": 0 is less than or equal to 0`},
		{`{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"type":"null"}]}`, `{"a":null}`, `argument "x.a": null has type "null", want "integer"`},
		{`{"pattern":"^\\w+$"}`, `"a b"`, `does not match`},
		{`{"pattern":"^(?!bad)","maxLength":2}`, `"long"`, `more than 2`},
		{`{"uniqueItems":true}`, `[1,1]`, `are equal`},
		{`{"uniqueItems":true}`, `[1234567890123456781,1234567890123456782]`, ""},
		{`{"pattern":"^\\w+$"}`, `"José"`, ""},
		{`{"oneOf":[{"pattern":"^(?!a)"},{"pattern":"^(?=a)"}],"not":{"pattern":"^(?=b)"}}`, `"a"`, ""},
		{`{"pattern":"` + strings.Repeat("[a-z]{0,1000}", 100) + `!"}`, `"aaa"`, ""},
		{`{"type":"string","enum":[]}`, `"a"`, ""},
		{`{"nullable":true,"allOf":[{"$ref":"#/$defs/n"}]}`, `null`, ""},
		{`{"type":"object","required":["a"]}`, `{}`, `missing properties: ["a"]`},
		{`{"minimum":0.1,"multipleOf":0.01}`, `0.1`, ""},
		{`{"multipleOf":0.01}`, `19.99`, ""},
		{`{"enum":[9007199254740993]}`, `9007199254740993`, ""},
		{`{"type":"string","enum":["a"],"nullable":true}`, `null`, ""},
		{`{"type":"int"}`, `1`, ""},
		{`{"type":"any"}`, `1`, ""},
		{`{"properties":{"next":{"$ref":"#/properties/x"}}}`, `{"next":{"next":{}}}`, ""},
	} {
		err := withX(tc.schema).Validate(json.RawMessage(`{"x":` + tc.value + `}`))
		if tc.want == "" && err != nil || tc.want != "" && (!errors.Is(err, fault.InvalidArguments) || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%s, x=%s: got %v, want %q", tc.schema, tc.value, err, tc.want)
		}
	}
	for _, draft := range []string{"http://json-schema.org/draft-07/schema", "http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2019-09/schema"} {
		s := Parse(json.RawMessage(`{"$schema":"` + draft + `","required":["x"],"properties":{"x":{}}}`))
		if good, bad := s.Validate(json.RawMessage(`{"x":1}`)), s.Validate(json.RawMessage(`{}`)); good != nil || !errors.Is(bad, fault.InvalidArguments) {
			t.Errorf("%s: %v; %v", draft, good, bad)
		}
	}
}

func TestASchemaThatCannotBeUsedChecksNothing(t *testing.T) {
	bomb := `{"$ref":"#/properties/x/$defs/0","$defs":{"40":{}`
	for i := range 40 {
		bomb += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/properties/x/$defs/%d"},{"$ref":"#/properties/x/$defs/%[2]d"}]}`, i, i+1)
	}
	for _, x := range []string{
		bomb + "}}",
		`{"$ref":"#/properties/x"}`,
		`{"$ref":"https://schemas.example/x"}`,
		`{"patternProperties":{"^(?!bad)":{}}}`,
		`{"minimum":1,"exclusiveMinimum":true}`,
		`{"required":true}`,
		strings.Repeat(`{"not":`, 200) + "{}" + strings.Repeat("}", 200),
		`{"description":"` + strings.Repeat("x", maxSize) + `"}`,
	} {
		s := withX(x)
		if err := s.Validate(json.RawMessage(`{"x":"a"}`)); !errors.Is(err, ErrUnusable) {
			t.Errorf("%.80s: %v", x, err)
		}
		if got, _ := s.typed("x", "a"); string(got) != `"a"` || len(s.Parameters()) > 2 {
			t.Errorf("%.80s: typed as %s", x, got)
		}
	}
}

func TestMatchingIsBounded(t *testing.T) {
	err := withX(`{"pattern":"[a-z]{0,1000}!"}`).Validate(json.RawMessage(`{"x":"` + strings.Repeat("a", 1<<20) + `"}`))
	if !errors.Is(err, ErrUnusable) {
		t.Errorf("got %.200v", err)
	}
}

func TestParameters(t *testing.T) {
	s := Parse(json.RawMessage(`{"required":["q"],"properties":{"z":{"anyOf":[{"type":"integer"},{"type":"null"}]},
		"tags":{"type":"array","items":{"enum":["a","b"]}},"q":{"type":"string"},"any":{}}}`))
	var got []string
	for _, p := range s.Parameters() {
		got = append(got, fmt.Sprintf("%s %v %s = %s", p.Name, p.Required, p.Type, p.Example))
	}
	const want = `q true string = "..."; z false integer | null = 1; tags false ("a" | "b")[] = []; any false any = "..."`
	if strings.Join(got, "; ") != want {
		t.Errorf("got %s", strings.Join(got, "; "))
	}
}

func TestAnUnknownDialectIsNotGuessedAt(t *testing.T) {
	for dialect, want := range map[string]error{
		"http://json-schema.org/draft-07/schema#": fault.InvalidArguments,
		"https://dialects.example/v9":             ErrUnusable,
	} {
		if err := Parse(json.RawMessage(`{"$schema":"` + dialect + `","required":["x"]}`)).Validate(json.RawMessage(`{}`)); !errors.Is(err, want) {
			t.Errorf("%s: got %v", dialect, err)
		}
	}
}
