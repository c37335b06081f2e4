package guesttest

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// These repeat mcprt's own rules, which the SDK cannot import, for
// a guest that has been granted all that it asks for.

func texts(array guest.JSON) []string {
	var all []string
	for element := range array.Elements() {
		all = append(all, element.Text())
	}
	return all
}

// toolPatterns returns those of the tools that the guest may call on a server.
func (h *Host) toolPatterns(server string) []string {
	if server == h.name {
		return []string{"*"}
	}
	return texts(h.manifest.Get("servers", server))
}

// refusedEffect returns why the guest may not call a tool of its own server when its
// caller named the tool or operation called, or "" if it may.
func (h *Host) refusedEffect(called, tool string) string {
	own := h.servers[h.name]
	switch {
	case own.Granted || tool == called || own.marksReadOnly(tool):
		return ""
	case own.marksDestructive(tool):
		return "it is marked destructive"
	case slices.ContainsFunc(own.Tools, func(t guest.Operation) bool { return sameToAModel(t.Name, called) }):
		return "it is not marked read-only"
	}
	return ""
}

func (h *Host) mayRead(server, uri string) bool {
	listed := h.manifest.Get("resources", server)
	if listed == nil || server == h.name {
		return slices.Contains(h.toolPatterns(server), "*")
	}
	patterns := texts(listed)
	return slices.Contains(patterns, "*") || !climbs(uri) && match(patterns, uri)
}

// climbs reports whether a server might find ".." in a URI.
func climbs(uri string) bool {
	decoded, err := url.PathUnescape(uri)
	decoded = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(decoded)
	segments := strings.FieldsFunc(decoded, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`/\?#`, r) })
	return err != nil || slices.Contains(segments, "..")
}

// match is path.Match with a slash as an ordinary character, and [!a] for [^a].
func match(patterns []string, name string) bool {
	syntax := strings.NewReplacer("/", "\x00", `\\`, `\\`, `\[`, `\[`, "[!", "[^")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(syntax.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
		return matched
	})
}

var unfitForModels = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// sameToAModel reports whether two tools get the same name in a model's list.
func sameToAModel(a, b string) bool {
	plain := func(name string) string {
		return cmp.Or(strings.ToLower(strings.Trim(unfitForModels.ReplaceAllString(name, "_"), "_")), name)
	}
	return plain(a) == plain(b)
}
