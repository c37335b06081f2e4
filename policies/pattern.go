// Package policies holds mcprt's decisions as plain data and pure functions:
// which tools a server offers ([Filter]), what a guest may reach ([Rights]),
// what a caller may ([Restriction]), how much may be used ([Limits], [Pool]), what
// a model sees ([ModelName], [Results]), and what must stay secret ([Redactor]).
// Nothing here does I/O.
package policies

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// A slash is an ordinary character in tool names and URIs, but path.Match
// stops at one, so it is swapped for a character that no name holds.
var (
	nameSyntax    = strings.NewReplacer("/", "\x00")
	patternSyntax = strings.NewReplacer("/", "\x00", `\\`, `\\`, `\[`, `\[`, "[!", "[^")
)

// literal turns a name into the pattern that matches only it.
var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// ValidPattern reports whether pattern is well formed. In a pattern, * is any
// run of characters, ? is any one, and [a-z] or [!a-z] is one of a set.
func ValidPattern(pattern string) bool {
	_, err := path.Match(patternSyntax.Replace(pattern), "")
	return err == nil
}

// CheckPattern is ValidPattern with an error that says how to write one.
func CheckPattern(pattern string) error {
	if ValidPattern(pattern) {
		return nil
	}
	return fault.New(fault.Config, "%q is not a valid pattern", pattern).WithHint("use * for any text, ? for one character, and close each [")
}

// Match reports whether any of the patterns matches the whole name.
func Match(patterns []string, name string) bool {
	name = nameSyntax.Replace(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(patternSyntax.Replace(pattern), name)
		return matched
	})
}

// matchURI is Match, except that a URI that climbs with ".." matches only "*":
// the server would resolve it to somewhere that the pattern does not cover.
func matchURI(patterns []string, uri string) bool {
	if slices.Contains(patterns, "*") {
		return true
	}
	decoded, err := url.PathUnescape(uri)
	if err != nil {
		return false
	}
	// URL parsers drop tabs and line breaks, and trim spaces.
	decoded = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(decoded)
	segments := strings.FieldsFunc(decoded, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`/\?#`, r) })
	return !slices.Contains(segments, "..") && Match(patterns, uri)
}
