package core

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file gives resources their URIs in a set of integrations, where two servers' equal URIs
// must not clash. A qualified URI holds its integration's name, so any process can route it.
// While only one server has resources, its URIs stay as they are.

// An MCP App's resource must keep its scheme.
const appScheme, qualifiedApp, qualifiedOther = "ui://", "ui://mcprt/", "mcprt://"

func qualify(integration, uri string) string {
	if rest, isApp := strings.CutPrefix(uri, appScheme); isApp {
		return qualifiedApp + integration + "/" + rest
	}
	return qualifiedOther + integration + "/" + uri
}

// unqualify returns the integration that a URI names, and the server's own URI. The integration is "" if
// the URI is not qualified.
func unqualify(uri string) (integration, own string) {
	for start, scheme := range map[string]string{qualifiedApp: appScheme, qualifiedOther: ""} {
		if rest, ok := strings.CutPrefix(uri, start); ok {
			integration, own, _ = strings.Cut(rest, "/")
			return integration, scheme + own
		}
	}
	return "", uri
}

// resourceHolders returns the members that have resources, or may have. If none says that it has,
// it returns all, since a server may serve a link without declaring resources. No server is contacted.
func (c *Call) resourceHolders(ctx context.Context) []*member {
	all := c.wholeMembers(ctx)
	holders := slices.DeleteFunc(slices.Clone(all), func(m *member) bool {
		about, known := m.call.knownAbout(ctx, m.call.integration)
		return known && !about.HasResources
	})
	if len(holders) == 0 {
		return all
	}
	return holders
}

// A renamer gives one integration's URIs their form in the set. isLink is false if the URI's content comes with it.
type renamer func(uri string, isLink bool) string

func (c *Call) publicURIs(ctx context.Context, integration string) renamer {
	if c.askedURI != "" { // a client may look for the URI that it has asked for
		if named, _ := unqualify(c.askedURI); named != "" {
			return func(uri string, _ bool) string { return qualify(integration, uri) }
		}
		return func(uri string, _ bool) string { return uri }
	}
	isAlone := sync.OnceValue(func() bool {
		holders := c.resourceHolders(ctx)
		return len(holders) == 1 && holders[0].name == integration
	})
	hasResources := sync.OnceValue(func() bool { return c.lastAbout(ctx, c.find(integration)).HasResources })
	return func(uri string, isLink bool) string {
		named, _ := unqualify(uri) // it may come from another gateway
		isPage := strings.HasPrefix(uri, "https://") || strings.HasPrefix(uri, "http://")
		if (isPage || !isLink) && !hasResources() || named == "" && isAlone() {
			return uri
		}
		return qualify(integration, uri)
	}
}

// Where URIs are in a result, and in a tool's definition. A * stands for each element of an array.
var (
	resultURIs = [][]string{
		{"content", "*", "uri"}, {"messages", "*", "content", "uri"},
		{"content", "*", "resource", "uri"}, {"messages", "*", "content", "resource", "uri"}, {"contents", "*", "uri"},
	}
	appURIs = [][]string{{"_meta", "ui", "resourceUri"}, {"_meta", "ui/resourceUri"}, {"_meta", "openai/outputTemplate"}}
)

// renameURIs returns a result or a tool's definition with each URI that a reader may follow renamed.
func renameURIs(data json.RawMessage, rename renamer) json.RawMessage {
	if bytes.Contains(data, []byte(`"uri"`)) {
		for _, path := range resultURIs {
			data = renameAt(data, path, func(uri string) string { return rename(uri, !slices.Contains(path, "resource")) })
		}
	}
	if bytes.Contains(data, []byte(`"ui`)) {
		for _, path := range appURIs {
			data = renameAt(data, path, func(uri string) string { return rename(uri, true) })
		}
	}
	return data
}

// renameAt returns value itself unless there is a string to change at the end of the path.
func renameAt(value json.RawMessage, path []string, rename func(string) string) json.RawMessage {
	if len(path) == 0 {
		if uri := rawjson.Text(value); uri != "" && rename(uri) != uri {
			return rawjson.String(rename(uri))
		}
		return value
	}
	if path[0] == "*" {
		var elements []json.RawMessage
		changed := false
		for element := range rawjson.Elements(value) {
			renamed := renameAt(element, path[1:], rename)
			elements, changed = append(elements, renamed), changed || !bytes.Equal(renamed, element)
		}
		if changed {
			return rawjson.Array(elements)
		}
		return value
	}
	members, _ := rawjson.Parse(value)
	if inner := members.Get(path[0]); inner != nil {
		if renamed := renameAt(inner, path[1:], rename); !bytes.Equal(renamed, inner) {
			return members.With(path[0], renamed).JSON()
		}
	}
	return value
}

// withAppURIs returns tools whose definitions name their apps by the renamed URIs.
func withAppURIs(tools []Tool, rename renamer) []Tool {
	for i := range tools {
		tools[i].Definition = renameURIs(tools[i].Definition, rename)
	}
	return tools
}
