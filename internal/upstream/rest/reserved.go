package rest

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// This file refuses the headers and parameters that would change who asks, where, or with which method.

// These lists hold names as [bare] leaves them, with spaces between.
const (
	methodOverrides = "xhttpmethod xhttpmethodoverride xmethodoverride httpmethodoverride methodoverride xoriginalmethod xmethod"
	// routingHeaders tell a server or its proxy another host, path or user.
	routingHeaders  = "host xhost xhostoverride xhttphostoverride xoriginalhost forwarded xoriginalurl xoriginaluri xrewriteurl xoverrideurl xrealip remoteuser xremoteuser"
	framingHeaders  = "connection keepalive contentlength transferencoding acceptencoding te trailer upgrade http2settings expect"
	defaultHeaders  = "accept acceptlanguage contenttype useragent" // a call may replace these, although the entry sets them
	credentialNames = "authorization cookie cookie2 dpop accesstoken apikey xapikey apitoken authtoken oauthtoken oauth2accesstoken bearertoken privatetoken clientsecret"
)

// bare returns a name's letters and digits in lower case, up to any bracket. Frameworks
// take X_Api_Key for X-Api-Key, and api.key[] for api_key.
func bare(name string) string {
	name, _, _ = strings.Cut(strings.TrimLeft(name, "[] "), "[")
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r > 0x7F {
			return r
		}
		return -1
	}, strings.ToLower(name))
}

// SameHeader reports whether a server may take two names for that of one header.
func SameHeader(a, b string) bool { return bare(a) == bare(b) }

const (
	useItsTool  = "remove it, and call the tool that has the method's name"
	fromTheUser = "remove it; only the server's entry can set it"
)

func (api API) checkHeader(name string) error {
	word, shown := bare(name), fault.Excerpt(name, 100)
	switch {
	case wordlist.Has(methodOverrides, word):
		return invalid(useItsTool, "the header %q would change the method", shown)
	case wordlist.Has(credentialNames, word) || credential.IsName(name):
		return invalid(fromTheUser, "the header %q is for a credential or a cookie", shown)
	case wordlist.Has(routingHeaders, word) || strings.HasPrefix(word, "xforwarded") || strings.HasPrefix(word, "proxy"):
		return invalid(fromTheUser, "the header %q would change the host, the path or the sender", shown)
	case wordlist.Has(framingHeaders, word):
		return invalid("remove it", "the header %q is set by mcprt itself", shown)
	}
	for own := range api.Header {
		if bare(own) == word && !wordlist.Has(defaultHeaders, word) {
			return invalid("remove it", "the header %q is set by the server's entry", shown)
		}
	}
	return nil
}

// checkParameter checks a field of a query. Names such as key and token are allowed unless the
// entry uses them, since they are often a record's key or a cursor.
func (api API) checkParameter(f field) error {
	word, shown := bare(f.name), fault.Excerpt(f.name, 100)
	switch {
	case slices.ContainsFunc(parseFields(api.URL.RawQuery), func(own field) bool { return bare(own.name) == word }):
		return invalid("remove it", "the parameter %q is set by the server's url", shown)
	case wordlist.Has(credentialNames, word):
		return invalid(fromTheUser, "the parameter %q is for a credential", shown)
	case wordlist.Has("method httpmethod", word) && wordlist.Has("post put patch delete", strings.ToLower(strings.TrimSpace(f.value))):
		return invalid(useItsTool, "the parameter %q could change the method", shown)
	}
	return checkOverride(f.name)
}

// checkOverride refuses a name in a query or a body that servers take for the method, such as _method or $httpMethod.
func checkOverride(name string) error {
	word := bare(name)
	if wordlist.Has(methodOverrides, word) || wordlist.Has("method httpmethod", word) && strings.IndexAny(name, "_.$ [") == 0 {
		return invalid(useItsTool, "the parameter %q would change the method", fault.Excerpt(name, 100))
	}
	return nil
}
