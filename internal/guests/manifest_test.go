package guests

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzManifest checks that a manifest which is accepted has only names, patterns and
// schemas that the rest of the host can use as they are.
func FuzzManifest(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `{"operations":[{"name":"a"},{"name":"a"}]}`, `{"operations":[null]}`, `{"servers":{"a b":["*"]}}`, `{"hides":["["]}`,
		`{"operations":[{"name":"op","input_schema":true,"extends":"b"}],"handles":["s*"],"servers":{"linear":["list_*"]},"resources":{"notion":["n://*"]}}`,
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, manifest []byte, extism bool) {
		m, err := description{Manifest: manifest, Extism: extism, Entries: []string{describe, "op", "not one"}}.parse()
		if err != nil {
			return
		}
		for i, op := range m.Operations {
			if !validOperationName(op.Name) || m.Operation(op.Name) != &m.Operations[i] || !rawjson.IsObject(op.InputSchema) || !json.Valid(op.InputSchema) {
				t.Errorf("it has the operation %+v", op)
			}
		}
		if extism && (len(m.Operations) != 1 || m.Operation("op") == nil || m.Handles != nil) {
			t.Errorf("it overrules the exports: %+v", m)
		}
		if m.Asked == nil { // and so would get all of a grant
			if manifest != nil || !extism {
				t.Error("it counts as no manifest")
			}
			return
		}
		patterns := slices.Concat(m.Handles, m.Hides)
		for _, asked := range []map[string][]string{m.Asked.Servers, m.Asked.Resources} {
			for server, list := range asked {
				if patterns = append(patterns, list...); config.CheckName(server) != nil {
					t.Errorf("it asks for the server %q", server)
				}
			}
		}
		if len(patterns) > maxPatterns || slices.ContainsFunc(patterns, func(p string) bool { return !rules.ValidPattern(p) }) {
			t.Errorf("it has the patterns %q", patterns)
		}
	})
}
