package script

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

func toolWith(description, schema string) host.Tool {
	return host.Tool{Integration: "x", OwnName: "t", Description: description, Definition: json.RawMessage(`{"inputSchema":` + schema + `}`)}
}

func TestSignature(t *testing.T) {
	tool := host.Tool{Integration: "my-app", OwnName: "find-all", Description: "Finds things.\r\n\r\nAll of them.", ReadOnly: true, Definition: json.RawMessage(`{
		"inputSchema": {"type": "object", "required": ["query"], "properties": {
			"limit": {"type": "integer", "description": "At most\nthis many.", "maximum": 250},
			"query": {"type": "string"},
			"sort-by": {"properties": {"key": {"enum": ["a", 9007199254740993]}}}}},
		"outputSchema": {"properties": {"ids": {"type": "array", "items": {"type": "string"}}}}}`)}
	const want = `/**
 * Finds things.
 * All of them.
 * @readonly
 */
mcp["my-app"]["find-all"](args: {
  query: string;
  /** At most this many. @maximum 250 */
  limit?: number;
  "sort-by"?: {
    key?: "a" | 9007199254740993;
  };
}): Promise<{ ids?: string[]; }>`
	if got := Signatures([]host.Tool{tool}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTypes(t *testing.T) {
	for schema, want := range map[string]string{
		`true`:                                 "unknown",
		`{"type":["integer","number","null"]}`: "number | null",
		`{"type":"string","nullable":true}`:    "string | null",
		`{"const":"a\u2028"}`:                  `"a\u2028"`,
		`{"type":"array","items":{"anyOf":[{"type":"string"},{"const":1}]}}`:                      "(string | 1)[]",
		`{"type":"object","additionalProperties":{"type":"boolean"}}`:                             "Record<string, boolean>",
		`{"type":"object","properties":{}}`:                                                       "{}",
		`{"type":"object","oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`:             "{ a?: unknown; } | { b?: unknown; }",
		`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`:                             "({ a?: unknown; } & { b?: unknown; })",
		`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"properties":{"next":{"$ref":"#/$defs/a~1b"}}}}}`: "{ next?: unknown; }",
		`{"$ref":"https://schemas.example/a.json"}`:                                               "unknown",
	} {
		if got, _ := typeOf(json.RawMessage(schema), detail{depth: 3, size: 1000}); got != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

func TestSignaturesAreBounded(t *testing.T) {
	var members, doubling []string
	for i := range 5000 {
		members = append(members, fmt.Sprintf(`"m%d":{"type":"string","description":"%s"}`, i, strings.Repeat("words ", 50)))
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	wide := toolWith(strings.Repeat("long ", 1e4), `{"required":["m4999"],"properties":{`+strings.Join(members, ",")+`}}`)
	tools := []host.Tool{toolWith("", `{"$ref":"#/$defs/d0","$defs":{`+strings.Join(doubling, ",")+`}}`), wide, wide, wide, wide, wide, wide, wide, wide}
	got := Signatures(tools)
	if len(got) > maxListing+100 || !strings.Contains(got, "m4999: string;") || !strings.Contains(got, "/* and more */") || !strings.HasSuffix(got, "narrow the search to see them") {
		t.Errorf("got %d bytes:\n%s", len(got), got)
	}
}

// code returns a signature without its comments and string literals.
func code(text string) (kept string) {
	for text != "" {
		switch {
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case text[0] == '"':
			text = text[rawjson.StringEnd([]byte(text), 0):]
		default:
			kept, text = kept+text[:1], text[1:]
		}
	}
	return kept
}

// FuzzSignature checks that what a server wrote stays inside comments and literals.
func FuzzSignature(f *testing.F) {
	f.Add("*/ § /*", `{"properties":{"§\"":{"description":"**/§\n*/","default":"*/§","enum":["*/\"§",{"§":1}]}}}`)
	f.Add("a*\r/§\u2028*\x00/§*", `{"type":"§","anyOf":[{"const":"§\\"},{"$ref":"#/§"}],"§":{"type":["§",5]}}`)
	f.Add("/§", `{"type":"object","required":[],"properties":{"a":{"type":"array","items":[],"enum":[]}}}`)
	f.Fuzz(func(t *testing.T, text, schema string) {
		if !rawjson.Valid([]byte(schema)) {
			t.Skip()
		}
		tool := toolWith(text, schema)
		tool.OwnName = text
		for _, d := range []detail{inFull, inBrief, inLine} {
			signature := signature(tool, d)
			rest := code(signature)
			if strings.ContainsFunc(rest, func(r rune) bool { return r > '~' }) || strings.Count(rest, "{") != strings.Count(rest, "}") || !strings.HasSuffix(rest, ">") {
				t.Errorf("got\n%s", signature)
			}
		}
	})
}
