// Package rules decides what may be called: by a server's [Filters], a guest's [Rights]
// and a caller's [Restrictions]. Its functions take the data of package policies, and
// are pure, except that a rule about a local path has package target read the disk.
package rules

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
)

// Literal returns the pattern that matches only the name.
func Literal(name string) string { return escaper.Replace(name) }

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// ValidPattern reports whether pattern is well formed. In a pattern, * is any
// run of characters, ? is any one, and [a-z] or [!a-z] is one of a set.
func ValidPattern(pattern string) bool {
	for pattern != "" {
		size, _ := matchOne(pattern, "")
		if size == 0 {
			return false
		}
		pattern = pattern[size:]
	}
	return true
}

// CheckPattern is ValidPattern with an error that says how to write a pattern.
func CheckPattern(pattern string) error {
	if ValidPattern(pattern) {
		return nil
	}
	return fault.New(fault.Config, "%q is not a valid pattern", pattern).WithHint("use * for any text, ? for one character, and close each [")
}

// Match reports whether any of the patterns matches the whole name.
func Match(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

// match has the syntax of path.Match, which will not do: it stops at a slash, an
// ordinary character in names and URIs, and its * can end within a character.
func match(pattern, name string) bool {
	// After a mismatch, the latest * takes one more character.
	var afterStar, untaken string
	for name != "" || pattern != "" {
		if rest, star := strings.CutPrefix(pattern, "*"); star {
			if rest == "" {
				return true
			}
			pattern, afterStar, untaken = rest, rest, name
			continue
		}
		if next := firstCharacter(name); next != "" {
			if size, matches := matchOne(pattern, next); matches {
				pattern, name = pattern[size:], name[len(next):]
				continue
			}
		}
		if untaken == "" {
			return false
		}
		untaken = untaken[len(firstCharacter(untaken)):]
		pattern, name = afterStar, untaken
	}
	return true
}

// matchOne reports whether the term that pattern starts with matches a character.
// size is the term's, or 0 if there is none that is well formed.
func matchOne(pattern, character string) (size int, matches bool) {
	if strings.HasPrefix(pattern, "?") {
		return 1, true
	}
	set, isSet := strings.CutPrefix(pattern, "[")
	if !isSet {
		own, rest := cutCharacter(pattern, "")
		return len(pattern) - len(rest), own == character
	}
	negated := strings.HasPrefix(set, "!") || strings.HasPrefix(set, "^")
	if negated {
		set = set[1:]
	}
	for closed := false; !closed; set, closed = strings.CutPrefix(set, "]") {
		var low string
		low, set = cutCharacter(set, "-]")
		high := low
		if strings.HasPrefix(set, "-") {
			high, set = cutCharacter(set[1:], "-]")
		}
		if low == "" || high == "" {
			return 0, false
		}
		matches = matches || low <= character && character <= high // UTF-8 sorts as its characters do
	}
	return len(pattern) - len(set), matches != negated
}

// cutCharacter takes one character off a pattern. It takes none if that is an unescaped special.
func cutCharacter(pattern, special string) (character, rest string) {
	rest, escaped := strings.CutPrefix(pattern, `\`)
	if rest == "" || !escaped && strings.IndexByte(special, rest[0]) >= 0 {
		return "", pattern
	}
	character = firstCharacter(rest)
	return character, rest[len(character):]
}

func firstCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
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
