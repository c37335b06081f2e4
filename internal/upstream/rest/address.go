package rest

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/oauth"
)

// This file keeps every address under the API's.

// split takes a caller's path apart. The path that it returns is escaped, and is empty or starts with a slash.
func (api API) split(given string) (path, query string, err error) {
	const underURL = "give a path under the server's url, such as /items/42"
	scheme, rest, hasColon := strings.Cut(strings.ToLower(strings.TrimSpace(given)), ":")
	isURL := hasColon && !strings.ContainsAny(scheme, "/?") && (strings.HasPrefix(rest, "/") || scheme == "http" || scheme == "https")
	path, query, _ = strings.Cut(given, "?")
	switch {
	case strings.ContainsFunc(given, isControl) || strings.Contains(path, `\`):
		return "", "", invalid(underURL, "path holds a backslash or a control character")
	case strings.Contains(given, "#"):
		return "", "", invalid("leave the fragment out, or write # as %23", "path holds a #")
	case strings.HasPrefix(strings.TrimSpace(path), "//"):
		return "", "", invalid(underURL, "path starts with //, which names a host")
	case isURL:
		address, err := url.Parse(escape(path))
		isUnder := false
		if err == nil && oauth.SameOrigin(address, api.URL) {
			path, isUnder = api.below(address)
		}
		if !isUnder {
			return "", "", invalid(underURL, "path is an address outside the server's url")
		}
	case mayClimb(path):
		return "", "", invalid(underURL, "path has a segment of dots, which could leave the server's url")
	case path != "":
		path = "/" + escape(strings.TrimPrefix(path, "/"))
	}
	return path, query, nil
}

// below returns what an address's path has beyond the API's, if it lies under that. It ignores the origin.
func (api API) below(address *url.URL) (path string, ok bool) {
	path, ok = strings.CutPrefix(address.EscapedPath(), strings.TrimSuffix(api.URL.EscapedPath(), "/"))
	return path, ok && address.User == nil && (path == "" || path[0] == '/') && !mayClimb(path)
}

// join returns the address of an escaped path under the API, with the API's own query.
func (api API) join(path string, query []field) *url.URL {
	address := *api.URL
	if path != "" {
		address.RawPath = strings.TrimSuffix(api.URL.EscapedPath(), "/") + path
		address.Path = unescape(address.RawPath)
	}
	address.RawQuery, address.Fragment = strings.Trim(api.URL.RawQuery+"&"+encodeFields(query), "&"), ""
	return &address
}

// Follow returns the address to request for a redirect that keeps the origin, or nil if it leaves the API.
func (api API) Follow(target *url.URL) *url.URL {
	path, ok := api.below(target)
	if !ok {
		return nil
	}
	address := api.join(path, api.allowedFields(target.RawQuery))
	address.Scheme = target.Scheme
	return address
}

// asPath returns an address from the server in the form that split takes, or "" if it leaves the API.
func (api API) asPath(address *url.URL) string {
	own := *address
	if own.Host == api.URL.Host { // a server behind a proxy may not know that it is reached by HTTPS
		own.Scheme = api.URL.Scheme
	}
	path, ok := api.below(&own)
	switch query := encodeFields(api.allowedFields(own.RawQuery)); {
	case !ok || !oauth.SameOrigin(&own, api.URL) || strings.HasPrefix(path, "//"):
		return ""
	case query != "" || path == "":
		return path + "?" + query
	}
	return path
}

// allowedFields returns the fields of a server's query that a caller could have given. Servers repeat the key in their links.
func (api API) allowedFields(query string) []field {
	return slices.DeleteFunc(parseFields(query), func(f field) bool { return api.checkParameter(f) != nil })
}

// mayClimb reports whether some server or proxy could find a dot segment in a path. They differ in how
// often they unescape it, in what divides and ends a segment, and in which characters they take for a dot.
func mayClimb(path string) bool {
	const mostUnescapes = 8
	for round := 0; unescape(path) != path || strings.Contains(strings.ToLower(path), "%u00"); round++ {
		if round == mostUnescapes {
			return true
		}
		path = unescape(strings.NewReplacer("%u00", "%", "%U00", "%").Replace(path))
	}
	for _, overlong := range []string{"\xC0", "\xC1", "\xE0\x80", "\xF0\x80"} { // malformed UTF-8 that can spell ASCII
		if strings.Contains(path, overlong) {
			return true
		}
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(`/\／＼`, r) }) {
		if end := strings.IndexAny(segment, ";?#\x00"); end >= 0 {
			segment = segment[:end]
		}
		const dots = ".．․‥﹒"
		if strings.ContainsAny(segment, dots) && strings.Trim(segment, dots+" +\t\r\n") == "" {
			return true
		}
	}
	return false
}

func isControl(r rune) bool { return r < ' ' || r == 0x7F }

// escapeAt returns the byte that a percent escape at text[i] stands for.
func escapeAt(text string, i int) (c byte, ok bool) {
	if text[i] != '%' || i+3 > len(text) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[i+1:i+3], 16, 8)
	return byte(n), err == nil
}

// escape escapes what a URL cannot hold. It keeps the escapes that text has already.
func escape(text string) string {
	var escaped strings.Builder
	for i := range len(text) {
		_, isEscape := escapeAt(text, i)
		if c := text[i]; isEscape || c > ' ' && c < 0x7F && strings.IndexByte("\"#%<>\\^`{|}", c) < 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// unescape keeps a malformed escape as it is, where net/url would give up on the whole text.
func unescape(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if c, ok := escapeAt(text, i); ok {
			plain, i = append(plain, c), i+2
		} else {
			plain = append(plain, text[i])
		}
	}
	return string(plain)
}
