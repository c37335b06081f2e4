package config

import (
	"encoding/json"
	"errors"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// ParseForeign reads another program's file, and returns its top-level keys with their
// values as plain JSON. The file is TOML if its name says so, and otherwise JSON with or
// without comments.
func ParseForeign(path string, data []byte) (rawjson.Object, error) {
	doc, err := newDocument(path, data)
	if err != nil {
		return nil, err
	}
	if object, err := rawjson.Parse(doc.text); err == nil && doc.json {
		return object, nil // plain JSON needs no syntax tree, which is many times the size of the file
	}
	if len(doc.text) > int(maxFileSize) { // too large for a syntax tree
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(doc.text, new(struct{}))); ok {
			line = lineAt(doc.text, int(max(0, syntax.Offset-1)))
		}
		return nil, fault.New(fault.Config, "%s:%d: not a plain JSON object, which a file over %s must be", path, line, maxFileSize).
			WithHint("correct that line, or copy the servers to a file of their own")
	}
	if !doc.json {
		if err := doc.parseTOML(); err != nil {
			return nil, err
		}
		return rawjson.Parse(tomlAsJSON(doc.root))
	}
	tree, err := doc.syntaxTree()
	if err != nil || tree.Value == nil {
		return nil, err
	}
	tree.Minimize()
	object, err := rawjson.Parse(tree.Pack())
	if err != nil {
		return nil, fault.Wrap(err, fault.Config, path)
	}
	return object, nil
}
