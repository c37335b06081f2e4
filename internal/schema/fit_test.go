package schema

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestAModelsValuesAreSentAsTheSchemasTypes(t *testing.T) {
	const strs, ints = `{"type":"array","items":{"type":"string"}}`, `{"type":"array","items":{"$ref":"#/$defs/n"}}`
	const point = `{"type":"object","properties":{"n":{"type":"integer"},"s":{"type":"string"}}}`
	for _, tc := range []struct{ schema, value, want string }{
		{`{"type":"integer"}`, `"9007199254740993"`, `9007199254740993`},
		{`{"type":"number"}`, `" 1.10 "`, `1.10`},
		{`{"type":"integer"}`, `"+5"`, `5`},
		{`{"type":"boolean"}`, `"True"`, `true`},
		{`{"type":"boolean"}`, `"no"`, `false`},
		{`{"type":"boolean"}`, `1`, `true`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"null"`, `null`},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"enum":["open"]}`, `"\"open\""`, `"open"`},
		{`{"type":"string"}`, `42`, `"42"`},
		{`{"type":"string"}`, `false`, `"false"`},
		{strs, `"[\"a\", \"b\"]"`, `["a","b"]`},
		{strs, `"\"[\\\"a\\\"]\""`, `["a"]`},
		{strs, `"007"`, `["007"]`},
		{ints, `"7"`, `[7]`},
		{ints, `["1",2]`, `[1,2]`},
		{ints, `"[\"1\"]"`, `[1]`},
		{point, `"{\"s\":\"5\",\n\"n\":\"5\",\"z\":1.10}"`, `{"s":"5","n":5,"z":1.10}`},
		{`{"anyOf":[{"type":"array","items":` + point + `},{"type":"null"}]}`, `["{\"n\":1}"]`, `[{"n":1}]`},
		{`{"type":"array","items":` + point + `}`, `"{\"n\":1,\"s\":\"a\"}"`, `[{"n":1,"s":"a"}]`},
		{`{"additionalProperties":{"type":"number"}}`, `{"a":"1"}`, `{"a":1}`},
		{`{"type":"integer","minimum":1,"exclusiveMinimum":true}`, `"5"`, `5`}, // the library cannot use this schema

		// The schema allows these as they are.
		{`{"type":["integer","string"]}`, `"5"`, ""},
		{`{"anyOf":[` + strs + `,{"type":"string"}]}`, `"[\"a\"]"`, ""},
		{`{}`, `"true"`, ""},
		{`{"type":"integer"}`, `1.0`, ""},
		// These would be guesses.
		{`{"type":"integer"}`, `"ten"`, ""},
		{`{"type":"integer"}`, `"1.5"`, ""},
		{`{"type":"integer"}`, `""`, ""},
		{`{"type":"integer"}`, `null`, ""},
		{`{"type":"string"}`, `1700000000.0001`, ""},
		{`{"type":"string"}`, `9007199254740992`, ""},
		{`{"type":"string"}`, `["a"]`, ""},
		{strs, `"a,b"`, ""},
		{strs, `"['a']"`, ""},
		{strs, `"null"`, ""},
		{strs, `null`, ""},
		{strs, `"None"`, ""},
		{strs, `"undefined"`, ""},
		{strs, `false`, ""},
		{strs, `"{}"`, ""},
		{`{"type":"array"}`, `{ }`, ""},
		{`{"type":"array","items":` + point + `}`, `"{}"`, ""},
		{`{"type":"integer"}`, `"0755"`, ""},
		{`{"type":"number"}`, `"-007"`, ""},
		{`{"type":"number"}`, `"+01.5"`, ""},
		{ints, `"010"`, ""},
	} {
		if tc.want == "" {
			tc.want = tc.value
		}
		// y is always repaired, so that x is looked at even if it fits.
		got, err := withX(tc.schema).Fit(json.RawMessage(`{"x":`+tc.value+`,"y":"1"}`), true, CheckNothing)
		if err != nil || string(got) != `{"x":`+tc.want+`,"y":1}` {
			t.Errorf("%s, x=%s: got %s, %v", tc.schema, tc.value, got, err)
		}
	}
	if _, err := withX(`{}`).Fit(json.RawMessage(`{"y":"1"}`), false, CheckRules); !errors.Is(err, fault.InvalidArguments) {
		t.Errorf("a program's string was not refused: %v", err)
	}
}

func TestARequiredMemberGetsItsDefault(t *testing.T) {
	object := func(a string) string {
		return `{"type":"object","required":["a"],"properties":{"a":` + a + `,"b":{"default":1}}}`
	}
	const named = `{"required":["dry_run","path"],"properties":{"dry_run":{"default":false},"path":{"default":"/"},"paths":{}}}`
	for _, tc := range []struct{ schema, value, want string }{
		{object(`{"type":"string","default":"css"}`), `{}`, `{"a":"css"}`},
		{object(`{"type":"boolean","default":false}`), `{"z":1.10}`, `{"z":1.10,"a":false}`},
		{`{"items":` + object(`{"default":[]}`) + `}`, `[{},{"a":1}]`, `[{"a":[]},{"a":1}]`},
		{named, `{"paths":1,"other":1}`, `{"paths":1,"other":1,"dry_run":false,"path":"/"}`},
		// The server is left to apply these.
		{named, `{"dryRun":true,"pth":"a"}`, `{"dryRun":true,"pth":"a"}`},
		{named, `{"file_path":"a"}`, `{"file_path":"a","dry_run":false}`},
		{object(`{"type":["string","null"],"default":null}`), `{}`, `{}`},
		{object(`{"type":"string","default":null}`), `{}`, `{}`},
		{object(`{"default":9007199254740993}`), `{}`, `{}`},
		{object(`{"default":"key [REDACTED]"}`), `{}`, `{}`},
		{`{"anyOf":[` + object(`{"default":1}`) + `,{"required":["c"]}]}`, `{}`, `{}`},
	} {
		got, err := withX(tc.schema).Fit(json.RawMessage(`{"x":`+tc.value+`}`), false, CheckRules)
		if err != nil || string(got) != `{"x":`+tc.want+`}` {
			t.Errorf("%s, x=%s: got %s, %v", tc.schema, tc.value, got, err)
		}
	}

	many := json.RawMessage(`{"x":` + listOf("{}", 10_000) + `}`)
	got, _ := withX(`{"items":`+object(`{"default":"`+strings.Repeat("a", 10_000)+`"}`)+`}`).Fit(many, true, CheckNothing)
	if len(got) > 10*len(many) {
		t.Errorf("defaults made %d bytes of %d", len(got), len(many))
	}
}

func TestWhatEachCheckRefuses(t *testing.T) {
	const closed = `{"properties":{"title":{"type":"string"},"n":{"type":"integer","maximum":9},"id":{"type":"string"}},"required":["id"],"additionalProperties":false}`
	x := func(schema string) string { return `{"properties":{"x":` + schema + `},"required":["x"]}` }
	side := func(name string) string { return `{"properties":{"` + name + `":{}},"additionalProperties":false}` }
	for _, tc := range []struct{ schema, arguments, byRules, byShape string }{
		{closed, `{}`, `missing argument "id"`, `missing argument "id"`},
		{closed, `{"id":null}`, `"id" must be string, not null`, `"id" must be string, not null`},
		{closed, `{"id":"a","title":null,"n":"x"}`, `"n" must be integer, not "x"`, `"n" must be integer, not "x"`},
		{closed, `{"id":"a","titel":""}`, `unknown argument "titel"`, `unknown argument "titel"`},
		{closed, `{"id":"a","reason":""}`, `unknown argument "reason"`, ""},
		{closed, `{"id":"a","reason":"","n":[]}`, `unknown argument "reason"`, `"n" must be integer`},
		{closed, `{"id":"a","title":null,"n":10}`, `10 is greater than 9`, ""},
		{x(`{"enum":["a"]}`), `{"x":"A"}`, `must be "a"`, ""},
		{x(`{"pattern":"^[a-z]+$"}`), `{"x":"a b"}`, `does not match regular expression "^[a-z]+$"`, ""},
		{x(`{"not":{"const":1}}`), `{"x":1}`, `not`, ""},

		{closed, `{"id":"a","title":null,"n":1.0}`, "", ""},
		{x(`{"properties":{"a":{"const":1,"type":"integer"},"b":{"$ref":"#/properties/x"},"c":{"type":["null","string"]}}}`), `{"x":{"a":null,"b":null,"c":null}}`, "", ""},
		{x(`{"type":"string","format":"date-time"}`), `{"x":"today"}`, "", ""},
		{x(`{"oneOf":[{"type":"integer"},{"type":"number"}]}`), `{"x":1}`, "", ""},
		{x(`{"allOf":[` + side("a") + `,` + side("b") + `]}`), `{"x":{"a":1,"b":2}}`, "", ""},
		{x(`{"pattern":"^#[0-9a-f]+$"}`), `{"x":"#FF"}`, "", ""},
		{x(`{"pattern":"^a.b$"}`), `{"x":"a\nb\n"}`, "", ""},
		{x(`{"minLength":2}`), `{"x":"😀"}`, "", ""},
		{x(`{"exclusiveMaximum":9223372036854775808}`), `{"x":9223372036854775807}`, "", ""},
		{x(`{"items":[{"type":"integer"},{"type":"string"}]}`), `{"x":[1,"a"]}`, "", ""},
		{x(`{"minimum":1,"exclusiveMinimum":false}`), `{"x":1}`, "", ""},
		{x(`{"if":{"required":["a"]},"then":{"properties":{"a":{"pattern":"(?=a)"}}},"unevaluatedProperties":false}`), `{"x":{"a":"a"}}`, "", ""},
	} {
		for check, want := range map[Check]string{CheckRules: tc.byRules, CheckShape: tc.byShape, CheckNothing: ""} {
			got, err := Parse(json.RawMessage(tc.schema)).Fit(json.RawMessage(tc.arguments), false, check)
			refused := errors.Is(err, fault.InvalidArguments)
			if refused != (want != "") || refused && !strings.Contains(err.Error(), want) || string(got) != tc.arguments {
				t.Errorf("check %d of %s against %s: got %s, %v; want %q", check, tc.arguments, tc.schema, got, err, want)
			}
		}
	}
}

func TestArgumentsThatFitCostNoMoreThanValidating(t *testing.T) {
	s, arguments := withX(`{"type":"array","items":{"type":"string"}}`), json.RawMessage(`{"x": ["a"], "y": 1}`)
	validating := testing.AllocsPerRun(100, func() { _ = s.Validate(arguments) })
	fitting := testing.AllocsPerRun(100, func() { _, _ = s.Fit(s.Restore(arguments), true, CheckShape) })
	if fitting > validating+2 { // the race detector makes pools drop some of what they hold
		t.Errorf("fitting made %v allocations, and validating %v", fitting, validating)
	}
}
