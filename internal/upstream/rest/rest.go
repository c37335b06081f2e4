// Package rest presents an HTTP API as five tools. It turns a tool's arguments into a request
// that stays within the API, and a response into the tool's result. It sends nothing, and knows no token.
package rest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An API is what a server's entry says about its requests.
type API struct {
	// URL is the address under which every request lies. Its query goes with each request.
	URL *url.URL
	// Header goes with each request.
	Header http.Header
	// MaxSize bounds a query or a body, in bytes.
	MaxSize  int
	Redactor *secret.Redactor
}

// A tool is one HTTP method. purpose starts its description.
type tool struct{ name, purpose, annotations string }

func tools() []tool {
	return []tool{
		{"get", "Read, list or search", `{"readOnlyHint":true}`},
		{"post", "Create something or run an action", `{"readOnlyHint":false}`},
		{"put", "Replace or upload something", `{"readOnlyHint":false}`},
		{"patch", "Update part of something", `{"readOnlyHint":false}`},
		{"delete", "Delete something", `{"readOnlyHint":false,"destructiveHint":true}`},
	}
}

const (
	commonInputs = `
		"path": {"type": "string", "description": "Relative to the API's address, such as /items/42. A result's next, or a full URL under that address, works too."},
		"query": {"type": "object", "additionalProperties": true, "description": "Query parameters. A list repeats its name, and an object becomes name[key]."},
		"headers": {"type": "object", "additionalProperties": true, "description": "Further headers, such as Accept or If-Match. Never credentials."}`
	bodyInputs = `,
		"body": {"description": "An object or a list is sent as JSON, and a string as it is. For a form, give an object, and set the header Content-Type to application/x-www-form-urlencoded or multipart/form-data. A file in a multipart form is {filename, body, encoding?, type?}."},
		"encoding": {"type": "string", "enum": ["base64"], "description": "Only for a binary body, which is then a base64 string."}`
	outputSchema = `{"type": "object", "required": ["status", "headers", "body"], "properties": {
		"status": {"type": "integer"},
		"headers": {"type": "object", "additionalProperties": {"type": "string"}, "description": "By their names in lower case."},
		"body": {"description": "Parsed if it is JSON or a form, null if it is empty, and otherwise a string."},
		"encoding": {"type": "string", "enum": ["base64"], "description": "Present if the body is binary."},
		"next": {"type": "string", "description": "The path of the next page, if the Link header names one."}}}`
)

// Tools returns the result of tools/list. address is the API's address as a model may see it.
func Tools(address string) json.RawMessage {
	var list []json.RawMessage
	for _, t := range tools() {
		description := t.purpose + " with an HTTP " + strings.ToUpper(t.name) + " request to the REST API at " + address +
			". Credentials are added for you. Returns {status, headers, body}; a status from 400 up is an error."
		inputs := commonInputs + bodyInputs
		if t.name == "get" {
			inputs = commonInputs
			description += " If the result has next, call again with that as path for the next page."
		}
		list = append(list, rawjson.Object{
			{Name: "name", Value: rawjson.String(t.name)},
			{Name: "description", Value: rawjson.String(description)},
			{Name: "inputSchema", Value: []byte(`{"type": "object", "required": ["path"], "additionalProperties": false, "properties": {` + inputs + `}}`)},
			{Name: "outputSchema", Value: []byte(outputSchema)},
			{Name: "annotations", Value: []byte(t.annotations)},
		}.JSON())
	}
	return rawjson.Compact(rawjson.Object{{Name: "tools", Value: rawjson.Array(list)}}.JSON())
}
