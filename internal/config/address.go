package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/oauth"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// This file is about a server's url, and the credentials that it may hold. No message quotes a url.

var credentialParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(token|api[_-]?key|secret|password)$|^(key|auth|authorization)$`)
})

// checkURL says what is wrong with an expanded URL and how to fix it, or "".
func checkURL(text string, allowInsecure bool) (problem, fix string) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "not an HTTP address", "write it in full, such as https://mcp.example.com/mcp"
	case u.Scheme == "http" && !allowInsecure:
		return "plain HTTP is refused", "use https, or set allow_insecure_http to true for a server that you reach safely"
	}
	return "", ""
}

// checkWrittenURL refuses a credential that is written out in the url, since an address gets shown
// and shared. A program has no placeholders, so its url may hold a key.
func (s *Server) checkWrittenURL() (problem, fix string) {
	const (
		variable = "\x00"
		refused  = ", and credentials in a URL are refused unless they come from a variable"
	)
	address, query, _ := strings.Cut(placeholder.ReplaceAllLiteralString(s.URL, variable), "?")
	_, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	user, _, hasUser := strings.Cut(authority, "@")
	switch {
	case s.Scope == Program && hasUser:
		return "holds a user name or password, and such credentials in a URL are refused", "send them in the Authorization header"
	case s.Scope == Program:
		return "", ""
	case hasUser && !strings.Contains(user, variable):
		return "holds a user name or password" + refused, "write USER:${PASSWORD}@, in single quotes at a shell, and set that variable"
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if value != "" && !strings.Contains(value, variable) && credentialParameter().MatchString(unescapeQuery(name)) && !credential.HasName(s.NotSecrets, name) {
			return fmt.Sprintf("holds the parameter %q", name) + refused,
				"write ${KEY} as its value, in single quotes at a shell, and set that variable; if it is no secret, list it in not_secrets"
		}
	}
	return "", ""
}

// CheckSuggestedURL returns an error unless an address that a guest suggests may
// go into the config. A placeholder would let the guest choose a variable to send.
func CheckSuggestedURL(text string) error {
	const longest = 2000
	if len(text) > longest || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) || strings.Contains(text, "${") {
		return errors.New("its address is too long, or holds a variable, a space or a character that is not ASCII")
	}
	malformed, _ := checkURL(text, isLoopbackHTTP(text))
	hasCredential, _ := (&Server{URL: text}).checkWrittenURL()
	if problem := cmp.Or(malformed, hasCredential); problem != "" {
		return errors.New("its address: " + problem)
	}
	return nil
}

// isLoopbackHTTP reports whether text is a plain HTTP URL on this machine.
func isLoopbackHTTP(text string) bool {
	u, err := url.Parse(placeholder.ReplaceAllLiteralString(text, "0"))
	return err == nil && u.Scheme == "http" && oauth.IsLoopback(u.Hostname())
}

// expandURL expands the url. A key or a password is escaped, so that the server gets it as it is.
func (r *resolver) expandURL() string {
	written := r.server.URL
	text := r.expandWith("url", written, func(value string, start, end int) string {
		value = strings.TrimSpace(value)
		before, after := placeholder.ReplaceAllLiteralString(written[:start], "0"), placeholder.ReplaceAllLiteralString(written[end:], "0")
		_, authority, hasScheme := strings.Cut(before, "://")
		_, query, inQuery := strings.Cut(before, "?")
		parameter, _, inValue := strings.Cut(query[strings.LastIndexByte(query, '&')+1:], "=")
		restOfAuthority, _, _ := strings.Cut(after, "/")
		switch {
		case unescapePath(value) != value: // it is escaped already
		case inValue && (credentialParameter().MatchString(parameter) || r.isCredential(parameter, value)):
			return strings.NewReplacer("%", "%25", "+", "%2B", "&", "%26", "#", "%23").Replace(value)
		case hasScheme && !inQuery && !strings.Contains(authority, "/") && strings.Contains(restOfAuthority, "@"):
			// The colon stays, since one variable may hold both the user and the password.
			return strings.NewReplacer("+", "%20", "%3A", ":").Replace(url.QueryEscape(value))
		}
		return value
	})
	if at := strings.IndexByte(text, '?'); at >= 0 { // net/url would send a space in the query as it is
		text = text[:at] + strings.ReplaceAll(text[at:], " ", "%20")
	}
	return text
}

// takeUser turns the user and the password of the endpoint's URL into the Authorization header.
func (r *resolver) takeUser(e *Endpoint, u *url.URL) {
	s := r.server
	if s.HasAuthorizationHeader() || s.BearerTokenEnv != "" || len(s.TokenCommand) > 0 || s.OAuth {
		r.fail("url", "its user and password clash with the entry's other credentials", "keep one way to sign in")
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	r.noteSecret("password", encoded)
	r.noteSecret("password", cmp.Or(password, user)) // a key may take the user's place
	u.User = nil
	e.URL, e.Credentials = u.String(), "the password in its url"
	e.Header.Set("Authorization", "Basic "+encoded)
}

// withoutKeys records the keys in an address, and returns the address that may be stored and
// shown to an issuer. That address lacks their parameters, and its path ends before any key.
func (r *resolver) withoutKeys(address string, u url.URL) string {
	r.found = append(r.found, r.server.finder().Text(address)...)
	pairs := strings.Split(u.RawQuery, "&")
	for _, pair := range pairs {
		switch name, value, _ := strings.Cut(pair, "="); {
		case credentialParameter().MatchString(unescapeQuery(name)):
			r.noteSecret(name, value)
			r.noteSecret(name, unescapeQuery(value))
		case credential.LooksRandom(value):
			// A REST server repeats its address in links. A value that is kept in a variable must not show there.
			isKey := r.server.Type == TypeREST && !strings.Contains(r.server.URL, value)
			r.found = append(r.found, credential.Match{Secret: value, Names: []string{name}, Guessed: !isKey})
		}
	}
	keys := r.credentials()
	kept := slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool { return keyAt(pair, "=", keys) >= 0 })
	path := u.EscapedPath()
	if at := keyAt(path, "/", keys); at >= 0 {
		path = strings.Join(strings.SplitAfter(path, "/")[:at], "")
	}
	if len(kept) == len(pairs) && path == u.EscapedPath() {
		return address
	}
	u.Path, u.RawPath, u.RawQuery = unescapePath(path), path, strings.Join(kept, "&")
	return u.String()
}

// keyAt splits a part of a URL, and returns the index of the first piece in which a key starts, or -1.
// A plain key may be within a piece by chance, so it counts only as a whole piece.
func keyAt(text, separator string, keys []string) int {
	pieces := strings.Split(text, separator)
	for i, piece := range pieces {
		piece, rest := unescapePath(piece), unescapePath(strings.Join(pieces[i:], separator))
		if slices.ContainsFunc(keys, func(key string) bool {
			key = unescapePath(key)
			at := strings.Index(rest, key)
			return piece == key || !credential.IsPlain(key) && 0 <= at && at < len(piece)
		}) {
			return i
		}
	}
	return -1
}

func unescapeQuery(text string) string { return unescapePath(strings.ReplaceAll(text, "+", " ")) }

// unescapePath returns text as it is if its escapes are malformed.
func unescapePath(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
