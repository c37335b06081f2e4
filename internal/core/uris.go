package core

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file gives resources their URIs in a set of integrations, where two servers' equal URIs
// must not clash. A qualified URI holds its integration's name, so any process can route it.
// While only one server has resources, its URIs stay as they are.

// An MCP App's resource must keep its scheme.
const qualifiedApp, qualifiedOther = "ui://mcprt/", "mcprt://"

func qualify(integration, uri string) string {
	if rest, isApp := strings.CutPrefix(uri, upstream.AppScheme); isApp {
		return qualifiedApp + integration + "/" + rest
	}
	return qualifiedOther + integration + "/" + uri
}

// unqualify returns the integration that a URI names, and the server's own URI. The integration is "" if
// the URI is not qualified.
func unqualify(uri string) (integration, own string) {
	if rest, ok := strings.CutPrefix(uri, qualifiedApp); ok {
		integration, own, _ = strings.Cut(rest, "/")
		return integration, upstream.AppScheme + own
	}
	if rest, ok := strings.CutPrefix(uri, qualifiedOther); ok {
		integration, own, _ = strings.Cut(rest, "/")
		return integration, own
	}
	return "", uri
}

func hasScheme(uri, scheme string) bool {
	own, _, found := strings.Cut(uri, ":")
	return found && strings.EqualFold(own, scheme)
}

func isWeb(uri string) bool { return hasScheme(uri, "https") || hasScheme(uri, "http") }

// soleResourceHolder returns the one member that has resources or may have, or else "". If none says that
// it has, all count, since a server may serve a link without declaring resources. No server is contacted.
func (c *Call) soleResourceHolder(ctx context.Context) string {
	if c.soleHolder != nil {
		return *c.soleHolder
	}
	holders := c.wholeMembers(ctx)
	if len(holders) > 1 {
		holders = slices.DeleteFunc(holders, func(m *member) bool {
			about, known := m.call.knownAbout(ctx, m.call.integration)
			return known && !about.HasResources
		})
	}
	c.soleHolder = new("")
	if len(holders) == 1 {
		c.soleHolder = &holders[0].name
	}
	return *c.soleHolder
}

// A uriRole is how a server gives a URI.
type uriRole int

const (
	asLink     uriRole = iota
	asEmbedded         // its content comes with it
	asListed           // in a list, or as a tool's app
)

// A renamer gives one integration's URIs their form in the set.
type renamer func(uri string, role uriRole) string

// publicURIs returns the integration's renamer, which remembers each URI that it leaves as it is.
func (c *Call) publicURIs(ctx context.Context, integration string) renamer {
	s := c.session
	hasResources := sync.OnceValue(func() bool { return c.lastAbout(ctx, c.find(integration)).HasResources })
	listed := sync.OnceValue(func() []string { return c.listedKeys(ctx, integration)[integration] })
	staysAsItIs := func(uri string, role uriRole) bool {
		askedOf, _ := unqualify(c.askedURI)
		switch named, _ := unqualify(uri); { // it may come from another gateway
		case askedOf != "": // a client may look for the URI that it has asked for
			return false
		case c.askedURI != "" && strings.HasPrefix(uri, c.askedURI):
			return true
		case role == asEmbedded && !hasResources(), named == "" && c.soleResourceHolder(ctx) == integration:
			return true
		case role == asListed:
			return false
		case isWeb(uri), hasScheme(uri, "file") && cmp.Or(s.giver(uri), integration) == integration: // a client can open these by itself
			return !hasResources() || claimOf(listed(), uri) < hasTemplate
		}
		return false
	}
	return func(uri string, role uriRole) string {
		if role == asLink && !hasResources() {
			c.noteUndeclaredLink(integration)
		}
		if !staysAsItIs(uri, role) {
			return qualify(integration, uri)
		}
		if hasResources() || s.giver(uri) == "" {
			s.noteGiver(uri, integration)
		}
		return uri
	}
}

// noteUndeclaredLink has the tool that follows links offered from now on, unless filters close the server's resources.
func (c *Call) noteUndeclaredLink(integration string) {
	if in := c.find(integration); in == nil || in.server == nil || in.server.Filters.CloseResources() {
		return
	}
	if !c.session.givesLinks(integration) {
		c.session.noteGivesLinks(integration)
		c.session.announce(ToolsChanged)
	}
}

// resultURIs are where URIs are in a result. A * stands for each element of an array.
var resultURIs = []struct {
	path []string
	role uriRole
}{
	{[]string{"content", "*", "uri"}, asLink},
	{[]string{"messages", "*", "content", "uri"}, asLink},
	{[]string{"content", "*", "resource", "uri"}, asEmbedded},
	{[]string{"messages", "*", "content", "resource", "uri"}, asEmbedded},
	{[]string{"contents", "*", "uri"}, asEmbedded},
}

// renameURIs returns a result or a tool's definition with each URI that a reader may follow renamed.
func renameURIs(data json.RawMessage, rename renamer) json.RawMessage {
	if bytes.Contains(data, []byte(`"uri"`)) {
		for _, at := range resultURIs {
			data = renameAt(data, at.path, func(uri string) string { return rename(uri, at.role) })
		}
	}
	if bytes.Contains(data, []byte(`"ui`)) {
		for _, path := range upstream.AppPaths {
			data = renameAt(data, path, func(uri string) string { return rename(uri, asListed) })
		}
	}
	return data
}

// renameAt returns value itself unless there is a string to change at the end of the path.
func renameAt(value json.RawMessage, path []string, rename func(string) string) json.RawMessage {
	if len(path) == 0 {
		if uri := rawjson.Text(value); uri != "" {
			if renamed := rename(uri); renamed != uri {
				return rawjson.String(renamed)
			}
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
	tools = slices.Clone(tools) // a late listing compares itself with these
	for i := range tools {
		tools[i].Definition = renameURIs(tools[i].Definition, rename)
	}
	return tools
}

// HasApp reports whether a tool's result is shown in an MCP App.
func HasApp(tool Tool) bool { return len(upstream.AppsOf(tool.Definition)) > 0 }

// IsFor reports whether a tool may be called by an "app" or a "model".
func IsFor(tool Tool, caller string) bool { return upstream.IsFor(tool.Definition, caller) }
