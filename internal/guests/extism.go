package guests

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file presents an Extism plugin, which may know nothing of mcprt, as an integration.

// rawInput is the argument that gives a plugin a text as its input, in place of a JSON object.
const rawInput = "raw_input"

// undescribedSchema is the schema of an export that no manifest describes.
const undescribedSchema = `{"type":"object","properties":{"` + rawInput + `":{"type":"string",` +
	`"description":"The plugin's whole input, as text. Give it alone. Any other arguments reach the plugin as one JSON object."}}}`

// exported returns an Extism module's operations. Its exports decide which
// there are, and its manifest only describes them.
func exported(entries []string, described []Operation) []Operation {
	byName := map[string]Operation{}
	for _, op := range described {
		byName[op.Name] = op
	}
	var operations []Operation
	for _, entry := range entries {
		if entry != describe && validOperationName(entry) {
			op := byName[entry]
			op.Name = entry
			if !rawjson.IsObject(op.InputSchema) {
				op.InputSchema = json.RawMessage(undescribedSchema)
			}
			operations = append(operations, op)
		}
	}
	return operations
}

// extismInput returns what a plugin reads as its input.
func extismInput(arguments json.RawMessage) []byte {
	var text json.RawMessage
	err := rawjson.Scan(arguments, func(m rawjson.Member) bool {
		text = m.Value
		return m.Name == rawInput && text[0] == '"'
	})
	if err != nil || text == nil {
		return arguments
	}
	return []byte(rawjson.Text(text))
}

// missingConfig holds the first few keys of Extism's config that a run asked for, in quotes.
type missingConfig []string

func (m *missingConfig) add(key string) {
	const most = 5
	if quoted := strconv.Quote(key); len(*m) < most && !slices.Contains(*m, quoted) {
		*m = append(*m, quoted)
	}
}

// withheld names what a plugin that failed may have expected of its host, and did not get.
func withheld(imports []string, config missingConfig) (notices []string) {
	if len(config) > 0 {
		notices = append(notices, "the plugin asked for "+strings.Join(config, ", ")+" in Extism's config, which is empty in mcprt")
	}
	if slices.Contains(imports, "wasi_snapshot_preview1.path_open") {
		notices = append(notices, "the plugin has code to open files, and mcprt gives it none")
	}
	return notices
}
