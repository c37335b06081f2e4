package credential

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

const (
	loginWords = "sid ssid sess session auth oauth authn authentication aspxauth fedauth"
	// sessionEndings may close a longer word, as in JSESSIONID.
	sessionEndings = "sessid sessionid"
)

// IsCookieName reports whether a cookie is named like a credential, a login or a session.
func IsCookieName(name string) bool {
	return IsName(name) || slices.ContainsFunc(nameWords(name), func(word string) bool {
		word = strings.TrimRight(word, digits)
		return wordlist.Has(loginWords, word) || endsAmong(word, sessionEndings)
	})
}
