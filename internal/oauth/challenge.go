package oauth

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// A Challenge is what a server's WWW-Authenticate header says of tokens.
type Challenge struct {
	Error       string
	Scopes      []string
	MetadataURL string

	bearer, dpop bool // the schemes that it offers
}

// ParseChallenge takes each parameter from the first bearer challenge that has it, or else from
// a DPoP challenge. The metadata's address may come with any scheme (RFC 9728, section 5.1).
func ParseChallenge(header http.Header) Challenge {
	var bearer, dpop, other []oauthex.Challenge
	for _, line := range header.Values("WWW-Authenticate") {
		for _, c := range parseLine(line) { // a bad line must not hide a good one
			switch strings.ToLower(c.Scheme) {
			case "bearer":
				bearer = append(bearer, c)
			case "dpop":
				dpop = append(dpop, c)
			default:
				other = append(other, c)
			}
		}
	}
	first := func(name string, groups ...[]oauthex.Challenge) (value string) {
		for _, group := range groups {
			for _, c := range group {
				value = cmp.Or(value, c.Params[name])
			}
		}
		return value
	}
	return Challenge{
		Error: first("error", bearer, dpop), Scopes: Union(strings.Fields(first("scope", bearer, dpop))),
		MetadataURL: first("resource_metadata", bearer, dpop, other), bearer: bearer != nil, dpop: dpop != nil,
	}
}

var looseParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,;"]+))`) })

// parseLine reads a line that breaks the grammar as one challenge. Servers that write the
// header by hand often leave out its commas.
func parseLine(line string) []oauthex.Challenge {
	if challenges, err := oauthex.ParseWWWAuthenticate([]string{line}); err == nil {
		return challenges
	}
	scheme, rest, _ := strings.Cut(line, " ")
	params := map[string]string{}
	for _, match := range looseParameter().FindAllStringSubmatch(rest, -1) {
		params[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return []oauthex.Challenge{{Scheme: scheme, Params: params}}
}
