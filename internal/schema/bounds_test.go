package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

// allocatedBy stands in for a measure of time, and is the same on any machine.
func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func listOf(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

// FuzzValidate holds that any schema gives one of three verdicts, the same one again, at
// a cost that is bounded by the sum of its size and the arguments', not by their product.
func FuzzValidate(f *testing.F) {
	bomb := `{"$ref":"#/$defs/0","$defs":{"40":{}`
	for i := range 40 {
		bomb += fmt.Sprintf(`,"%d":{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}
	for _, seed := range [][2]string{
		{bomb + "}}", `{"x":1}`},
		{`{"properties":{"x":{"$ref":"#"}},"required":["x"],"additionalProperties":false}`, `{"x":{"x":{"y":1}}}`},
		{`{"patternProperties":{"^[a-z]{1,9}$":{"oneOf":[{"pattern":"^(?!a)"},{"multipleOf":0.01,"nullable":true}]}}}`, `{"é":1,"a":19.99}`},
		{`{"if":{"required":["a"]},"then":{"not":{}},"dependentSchemas":{"b":{"maxProperties":1}},"unevaluatedProperties":false}`, `{"b":null}`},
		{`{"$schema":"draft-07","properties":{"x":{"items":[{"enum":[1,"a"]}],"contains":{"const":[]},"uniqueItems":true}}}`, `{"x":[1,1,[]]}`},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		s := Parse(json.RawMessage(schema))
		var err error
		cost := allocatedBy(func() { err = s.Validate(json.RawMessage(arguments)) })
		if cost > 128<<20+(len(schema)+len(arguments))<<13 {
			t.Errorf("it took %d MiB", cost>>20)
		}
		if err != nil && !errors.Is(err, ErrUnusable) && !errors.Is(err, fault.InvalidArguments) {
			t.Errorf("got %v", err)
		}
		if again := s.Validate(json.RawMessage(arguments)); errors.Is(again, fault.InvalidArguments) != errors.Is(err, fault.InvalidArguments) {
			t.Errorf("got %v, and then %v", err, again)
		}
		for _, p := range s.Parameters() {
			if !json.Valid([]byte(p.Example)) {
				t.Errorf("the example of %q is %s", p.Name, p.Example)
			}
		}
	})
}

func TestCostIsNotSchemaTimesArguments(t *testing.T) {
	text := `"` + strings.Repeat("a", 1<<18) + `"`
	for _, tc := range []struct{ schema, value string }{
		{`{"anyOf":` + listOf(`{"type":"null"}`, 200) + `}`, text},
		{`{"oneOf":` + listOf(`{"type":"null"}`, 200) + `}`, `{"a":[` + text + `]}`},
		{`{"allOf":` + listOf(`{"maxLength":1000000}`, 200) + `}`, text},
		{`{"prefixItems":` + listOf(`{}`, 20_000) + `}`, listOf("1", 2000)},
	} {
		if err := withX(tc.schema).Validate(json.RawMessage(`{"x":` + tc.value + `}`)); !errors.Is(err, ErrUnusable) {
			t.Errorf("%.40s: got %.100v", tc.schema, err)
		}
	}
	if err := withX(`{"anyOf":` + listOf(`{"type":"null"}`, 10) + `}`).Validate(json.RawMessage(`{"x":` + text + `}`)); !errors.Is(err, fault.InvalidArguments) {
		t.Errorf("an ordinary choice: got %.100v", err)
	}
}

// The library reads keywords in any case, and would apply what no walk has measured.
func TestOnlyKeywordsAsTheyAreSpeltApply(t *testing.T) {
	for _, schema := range []string{`{"maxlength":1}`, `{"ANYOF":[{"type":"null"}]}`, `{"$REF":"#/properties/x"}`, `{"Pattern":"^b"}`} {
		if err := withX(schema).Validate(json.RawMessage(`{"x":"aa"}`)); err != nil {
			t.Errorf("%s: got %v", schema, err)
		}
	}
}

func TestCostIsNotSchemaTimesItself(t *testing.T) {
	long := strings.Repeat("k", 100_000)
	repeated := func(schema string) string {
		return `{"$schema":"draft-07","properties":{"x":{"anyOf":` + listOf(`{"$ref":"#/$defs/a"}`, 1000) + `}},"$defs":{"a":` + schema + `}}`
	}
	deep := func(key, alternative string) string {
		schema := `{"$ref":"#/$defs/0","$defs":{`
		for i := range 45 {
			schema += fmt.Sprintf(`"%d":{"anyOf":[{"$ref":"#/$defs/%d"}]},`, i, i+1)
		}
		return schema + `"45":{"$ref":"#/$defs/` + key + `"},"` + key + `":{"anyOf":` + listOf(alternative, 3000) + `}}}`
	}
	for name, schema := range map[string]string{
		"a constant":        repeated(`{"const":"` + long + `"}`),
		"a listed value":    repeated(`{"enum":[{"a":"` + long + `"}]}`),
		"a required name":   repeated(`{"required":["` + long + `"]}`),
		"a dependency":      repeated(`{"dependencies":{"y":["` + long + `"]}}`),
		"a type":            repeated(`{"type":"` + strings.ToUpper(long) + `"}`),
		"a reference":       repeated(`{"$ref":"#/` + strings.Repeat("%6B", 30_000) + `"}`),
		"a key":             `{"$defs":{"` + long + `":{"anyOf":` + listOf("{}", 1000) + `}}}`,
		"unused subschemas": `{"$defs":{"a":{"anyOf":` + listOf("{}", 50_000) + `}}}`,
		"deep findings":     deep(long[:900], `{"type":"null"}`),
		"deep refusals":     deep(long[:900], "false"),
	} {
		s := Parse(json.RawMessage(schema))
		if cost := allocatedBy(func() {
			_ = s.Validate(json.RawMessage(`{"x":{"y":1}}`))
			s.Parameters()
		}); cost > 32<<20 {
			t.Errorf("%s took %d MiB", name, cost>>20)
		}
	}

	zones := make([]string, 600)
	for i := range zones {
		zones[i] = fmt.Sprintf(`"Region/City_%d"`, i)
	}
	ordinary := withX(`{"items":{"enum":[` + strings.Join(zones, ",") + `]}}`)
	if err := ordinary.Validate(json.RawMessage(`{"x":[` + strings.Join(zones[:100], ",") + `,"Nowhere"]}`)); !errors.Is(err, fault.InvalidArguments) {
		t.Errorf("an ordinary list of values: got %.100v", err)
	}
}
