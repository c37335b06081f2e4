package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/mcprt/mcprt/internal/oauth"
)

var credentialParameter = regexp.MustCompile(`(?i)(token|api[_-]?key|secret|password)$|^(key|auth|authorization)$`)

// checkURL says what is wrong with a server's URL and how to fix it, or "". It
// never quotes the URL, which may hold the very credential that it refuses.
func checkURL(text string, allowInsecure bool) (problem, fix string) {
	const moveIt = "remove it, and name a variable in bearer_token_env or set a header instead"
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "not an HTTP address", "write it in full, such as https://mcp.example.com/mcp"
	case u.User != nil:
		return "holds a user name or password, and credentials in a URL are refused", moveIt
	case u.Scheme == "http" && !allowInsecure:
		return "plain HTTP is refused", "use https, or set allow_insecure_http to true for a server that you reach safely"
	}
	for name := range u.Query() {
		if credentialParameter.MatchString(name) {
			return fmt.Sprintf("holds the parameter %q, and credentials in a URL are refused", name), moveIt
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
	if problem, _ := checkURL(text, isLoopbackHTTP(text)); problem != "" {
		return errors.New("its address: " + problem)
	}
	return nil
}

// isLoopbackHTTP reports whether text is a plain HTTP URL on this machine.
func isLoopbackHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "http" && oauth.IsLoopback(u.Hostname())
}
