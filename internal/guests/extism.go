package guests

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/guests/host"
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

// extismConfig serves Extism's config, for one run, from the integration's settings.
type extismConfig struct {
	host     host.Host // nil while the plugin describes itself
	settings rawjson.Object
	missing  []string // the first few keys that the plugin asked for in vain, in quotes
}

// get returns a string as it is, and any other setting as JSON.
func (c *extismConfig) get(ctx context.Context, key string) string {
	const mostMissing = 5
	if c.settings == nil && c.host != nil {
		result, _ := c.host.Do(ctx, host.Request{Method: host.GetSettings}) // they were checked before the run
		c.settings, _ = rawjson.Parse(result.JSON)
	}
	switch value, quoted := c.settings.Get(key), strconv.Quote(key); {
	case value != nil && value[0] == '"':
		return rawjson.Text(value)
	case value != nil && string(value) != "null":
		return string(value)
	case len(c.missing) < mostMissing && !slices.Contains(c.missing, quoted):
		c.missing = append(c.missing, quoted)
	}
	return ""
}

// withheld names what a plugin that failed may have expected of its host, and did not get.
func (c *extismConfig) withheld(imports []string) (notices []string) {
	if len(c.missing) > 0 {
		notices = append(notices, "the plugin asked for "+strings.Join(c.missing, ", ")+" in Extism's config, which holds only the integration's settings")
	}
	if slices.Contains(imports, "wasi_snapshot_preview1.path_open") {
		notices = append(notices, "the plugin has code to open files, and mcprt gives it none")
	}
	return notices
}
