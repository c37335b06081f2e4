package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

func compile(t testing.TB, expression string) *Query {
	t.Helper()
	q, err := Compile(expression)
	if err != nil {
		t.Fatal(err)
	}
	return q
}

func TestWhatIsUnchangedComesOutAsItWentIn(t *testing.T) {
	const numbers = `[9007199254740993,1.10,1e999,0.1234567890123456789,-0,1E+2]`
	for _, c := range []struct{ expression, input, want string }{
		{".[]", numbers, numbers},
		{"map({n: .}) | .[].n", numbers, numbers},
		{"tojson | fromjson | .[]", numbers, numbers},
		{".[0] + 1", numbers, `[9007199254740994]`},
		{".z", `{"z": {"b": 1, "a": {}}}`, `[{"b":1,"a":{}}]`},
		{"del(.x), .", `{"z":{"b":1,"a":2},"x":1,"c":3}`, `[{"c":3,"z":{"b":1,"a":2}},{"z":{"b":1,"a":2},"x":1,"c":3}]`},
		{"1, halt, 2", `null`, `[1]`},
		{"empty", `[]`, `[]`},
	} {
		out, err := compile(t, c.expression).Run(t.Context(), []byte(c.input))
		if got := string(rawjson.Array(out.Values)); err != nil || got != c.want {
			t.Errorf("%s gave %s, %v; want %s", c.expression, got, err, c.want)
		}
	}
}

func TestRunsAreBounded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := compile(t, "until(false; .)").Run(ctx, []byte("1")); !errors.Is(err, fault.Cancelled) {
		t.Errorf("a cancelled run gave %v", err)
	}
	greedy := compile(t, "[repeat(1)]")
	greedy.maxHeap = 32 * bytesize.MiB
	if _, err := greedy.Run(t.Context(), []byte("1")); !errors.Is(err, fault.Limit) {
		t.Errorf("an endless array gave %v", err)
	}
	nest := compile(t, "reduce range(.) as $i (0; [.])")
	if _, err := nest.Run(t.Context(), []byte("10000")); err != nil {
		t.Errorf("nesting at the limit gave %v", err)
	}
	if _, err := nest.Run(t.Context(), []byte("10001")); !errors.Is(err, fault.Limit) {
		t.Errorf("nesting past the limit gave %v", err)
	}
}

// FuzzAgreesWithPlainDecoding would find a gojq that changes an object of the input in place, since that object's source would be stale.
func FuzzAgreesWithPlainDecoding(f *testing.F) {
	f.Add(`{"b":{"z":1.10,"a":[{},{"k":null}]},"a":{"y":"\u00e9"},"c":{"x":1,"x":2}}`)
	f.Add(`[{"b":1,"a":{"d":true}},{"a":{"c":false}},{}]`)
	var queries []*Query
	for _, expression := range []string{
		"..", "add?", "(.. | objects) |= . + {n: 1}", "(.. | objects | .a) = 1", "del(.. | objects | .a)", "map_values(empty)?", "(.. | numbers) |= tostring",
		"reduce (.. | objects) as $o ({}; . * $o)", "reduce (.. | objects) as $o (null; . + $o | .n += 1)", "walk(objects |= with_entries(.key += \"x\"))", "[tostream] | fromstream(.[])",
	} {
		queries = append(queries, compile(f, "[try ("+expression+") catch null], ."))
	}
	plain := func(data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return value
	}
	f.Fuzz(func(t *testing.T, input string) {
		if len(input) > 500 || !rawjson.Valid([]byte(input)) {
			return
		}
		for i, q := range queries {
			out, err := q.Run(t.Context(), []byte(input))
			if err != nil {
				t.Fatal(err)
			}
			expected := q.code.Run(plain([]byte(input)))
			for _, value := range out.Values {
				next, _ := expected.Next()
				want, _ := gojq.Marshal(next)
				if got, _ := gojq.Marshal(plain(value)); !bytes.Equal(got, want) {
					t.Fatalf("query %d gave %s, want %s", i, got, want)
				}
			}
		}
	})
}

func TestRoundingKeepsALongInteger(t *testing.T) {
	query, err := Compile("map([floor, ceil, round, trunc])")
	if err != nil {
		t.Fatal(err)
	}
	out, err := query.Run(t.Context(), []byte("[-9007199254740993, 2.5]"))
	const want = "[[-9007199254740993,-9007199254740993,-9007199254740993,-9007199254740993],[2,3,3,2]]"
	if err != nil || string(out.Values[0]) != want {
		t.Errorf("got %s, %v", out.Values, err)
	}
}
