package upstream

import (
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file reads what a tool's definition says of MCP Apps.

// AppScheme starts the URI of an app's page.
const AppScheme = "ui://"

// AppPaths are where a tool's definition may name the page that shows its result.
var AppPaths = [][]string{{"_meta", "ui", "resourceUri"}, {"_meta", "ui/resourceUri"}, {"_meta", "openai/outputTemplate"}}

// AppsOf returns the URIs of the pages that a tool's definition names.
func AppsOf(definition json.RawMessage) (uris []string) {
	for _, path := range AppPaths {
		if uri := rawjson.Text(rawjson.At(definition, path...)); uri != "" {
			uris = append(uris, uri)
		}
	}
	return uris
}

// IsFor reports whether a tool may be called by an "app" or a "model". By default it is for both.
func IsFor(definition json.RawMessage, caller string) bool {
	var callers []string
	_ = json.Unmarshal(rawjson.At(definition, "_meta", "ui", "visibility"), &callers) // most tools do not say
	return callers == nil || slices.Contains(callers, caller)
}
