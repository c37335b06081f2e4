package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/upstream/network"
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
	// A placeholder's default is written out too.
	user, hasUser, query := userAndQuery(placeholder.ReplaceAllStringFunc(s.URL, func(written string) string {
		return cmp.Or(strings.TrimPrefix(placeholder.FindStringSubmatch(written)[2], ":-"), variable)
	}))
	userWithoutDefaults, _, _ := userAndQuery(placeholder.ReplaceAllLiteralString(s.URL, variable))
	_, password, _ := strings.Cut(user, ":")
	hasDefaultPassword := strings.HasSuffix(userWithoutDefaults, ":"+variable) && password != variable
	switch {
	case s.Scope == Program && hasUser:
		return "holds a user name or password, and such credentials in a URL are refused", "send them in the Authorization header"
	case s.Scope == Program:
		return "", ""
	case hasUser && (!strings.Contains(user, variable) || hasDefaultPassword):
		return "holds a user name or password" + refused, "write USER:${PASSWORD}@, with no default and in single quotes at a shell, and set that variable"
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if value != "" && !strings.Contains(value, variable) && credentialParameter().MatchString(unescapeQuery(name)) && !credential.HasName(s.NotSecrets, name) {
			return fmt.Sprintf("holds the parameter %q", name) + refused,
				"write ${KEY} as its value, with no default and in single quotes at a shell, and set that variable; if it is no secret, list it in not_secrets"
		}
	}
	return "", ""
}

// userAndQuery takes apart a URL that need not be valid.
func userAndQuery(text string) (user string, hasUser bool, query string) {
	address, query, _ := strings.Cut(text, "?")
	_, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	user, _, hasUser = strings.Cut(authority, "@")
	return user, hasUser, query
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
	return err == nil && u.Scheme == "http" && network.IsLoopback(u.Hostname())
}

// expandURL expands the url, and records the variables that it came from.
func (r *resolver) expandURL() string {
	written, before, from := r.server.URL, "", 0
	text := r.expandWith("url", written, func(value string, start, end int) string {
		value = strings.TrimSpace(value)
		if name := placeholder.FindStringSubmatch(written[start:end])[1]; name != workDirName && !strings.Contains(written, value) {
			r.inURL = append(r.inURL, urlVariable{name, value})
		}
		before += written[from:start]
		value = r.escapeInURL(before, value, placeholder.ReplaceAllLiteralString(written[end:], "0"))
		before, from = before+value, end
		return value
	})
	if at := strings.IndexByte(text, '?'); at >= 0 { // net/url would send a space in the query as it is
		text = text[:at] + strings.ReplaceAll(text[at:], " ", "%20")
	}
	return text
}

// escapeInURL escapes a key or a password, so that the server gets it as it is. No value of a
// parameter can add another parameter, or end the query.
func (r *resolver) escapeInURL(before, value, after string) string {
	_, authority, hasScheme := strings.Cut(before, "://")
	_, query, inQuery := strings.Cut(before, "?")
	parameter, _, inValue := strings.Cut(query[strings.LastIndexByte(query, '&')+1:], "=")
	restOfAuthority, _, _ := strings.Cut(after, "/")
	isEscaped := network.Unescape(value) != value
	switch {
	case inValue:
		if !isEscaped && (credentialParameter().MatchString(parameter) || r.isCredential(parameter, value)) {
			value = strings.NewReplacer("%", "%25", "+", "%2B").Replace(value)
		}
		return strings.NewReplacer("&", "%26", ";", "%3B", "#", "%23").Replace(value) // some servers start a parameter at a semicolon
	case inQuery: // the variable holds whole parameters
		return strings.ReplaceAll(value, "#", "%23")
	case !isEscaped && hasScheme && !strings.Contains(authority, "/") && strings.Contains(restOfAuthority, "@"):
		// The colon stays, since one variable may hold both the user and the password.
		return strings.NewReplacer("+", "%20", "%3A", ":").Replace(url.QueryEscape(value))
	}
	return value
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

func unescapeQuery(text string) string { return network.Unescape(strings.ReplaceAll(text, "+", " ")) }
