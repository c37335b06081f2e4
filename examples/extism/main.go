//go:build wasip1

// Extism is an mcprt guest on the Extism ABI, for a server that has a read_text_file tool.
package main

import (
	_ "embed"
	"encoding/json"
)

//go:embed manifest.json
var manifest []byte

//go:wasmexport describe
func describe() int32 {
	output(manifest)
	return 0
}

//go:wasmexport hello
func hello() int32 {
	name, ok := argument("name")
	if !ok {
		return fail("invalid_arguments", "name must be a string")
	}
	output(encode(map[string]string{"greeting": "Hello, " + name + "!"}))
	return 0
}

//go:wasmexport first_line
func firstLine() int32 {
	path, ok := argument("path")
	if !ok {
		return fail("invalid_arguments", "path must be a string")
	}
	request := encode(map[string]any{"tool": "read_text_file", "arguments": map[string]any{"path": path, "head": 1}})
	var reply struct {
		Error  *failure
		Result json.RawMessage
	}
	if err := json.Unmarshal(load(callTool(store(request))), &reply); err != nil {
		return fail("guest_fault", "reading the host's reply: "+err.Error())
	}
	if reply.Error != nil {
		return fail(reply.Error.Kind, reply.Error.Message)
	}

	// A tool that ran and failed is a result, not an error of the host's.
	var result struct {
		Content []struct{ Text *string }
		IsError bool
	}
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		return fail("tool_error", "reading the result of read_text_file: "+err.Error())
	}
	if len(result.Content) == 0 || result.Content[0].Text == nil {
		return fail("tool_error", "read_text_file returned no text")
	}
	text := *result.Content[0].Text
	if result.IsError {
		outputResult(store(reply.Result))
		return fail("tool_error", text)
	}
	output(encode(map[string]string{"line": text}))
	return 0
}

// argument returns a string argument. A caller can skip the schema's check, so this
// checks again. It decodes into a map because a struct's field would match "NAME" too.
func argument(key string) (string, bool) {
	var arguments map[string]json.RawMessage
	var value *string
	if json.Unmarshal(input(), &arguments) != nil || json.Unmarshal(arguments[key], &value) != nil || value == nil {
		return "", false
	}
	return *value, true
}

type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// fail reports an error with its kind, for which Extism's own error_set has no place.
func fail(kind, message string) int32 {
	outputError(store(encode(failure{kind, message})))
	return 1
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func main() {}
