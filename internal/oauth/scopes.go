package oauth

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// What a server names as scopes gets stored and shown, so it is bounded.
const (
	maxScopes      = 256
	maxScopeLength = 256
)

// Union returns the well-formed scopes of all the lists, in order, each once.
func Union(lists ...[]string) []string {
	var union []string
	for _, scope := range slices.Concat(lists...) {
		if len(union) < maxScopes && isScope(scope) && !slices.Contains(union, scope) {
			union = append(union, scope)
		}
	}
	return union
}

// WithoutSecrets is Union for scopes from someone who may have put a token among
// them. Scopes are shown to the user.
func WithoutSecrets(scopes []string, secrets []secret.Text) []string {
	return Union(slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool {
		return slices.ContainsFunc(secrets, func(s secret.Text) bool {
			return len(s.Reveal()) >= 8 && strings.Contains(scope, s.Reveal()) // a shorter secret would match by chance
		})
	}))
}

// ParseScopes is Union for the user's list, in which an item may hold several. It fails rather
// than drop a scope: a request without scopes gets the issuer's default, which may be wider.
func ParseScopes(list []string) ([]string, error) {
	all := strings.Fields(strings.Join(list, " "))
	scopes := Union(all)
	for _, scope := range all {
		switch {
		case !isScope(scope):
			return nil, fault.New(fault.Config, "scopes holds %q, which is not a scope", fault.Excerpt(scope, 100)).
				WithHint("write each in at most %d ASCII characters, with no double quote or backslash", maxScopeLength)
		case !slices.Contains(scopes, scope):
			return nil, fault.New(fault.Config, "scopes holds more than %d", maxScopes).WithHint("ask for fewer")
		}
	}
	return scopes, nil
}

// isScope follows the grammar of RFC 6749, section 3.3.
func isScope(text string) bool {
	return len(text) <= maxScopeLength && IsWord(text) && !strings.ContainsAny(text, `"\`)
}
