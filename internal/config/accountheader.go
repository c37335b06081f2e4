package config

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
)

// An AccountHeader is a program's function that gives the headers of one account's request.
type AccountHeader func(context.Context, auth.Account) (map[string]string, error)

// OwnHeader is one account's headers for one request, with the secrets in them.
type OwnHeader struct {
	// Header has "" for a header that the request must not have.
	Header                http.Header
	Secrets, OnlyInErrors []string
}

// HeaderFor asks the entry's AccountHeader, which must not be nil, and checks its answer. Every value is
// a secret unless not_secrets names it. No error's message holds any text from the program.
func (s *Server) HeaderFor(ctx context.Context, account auth.Account, hasToken bool) (OwnHeader, error) {
	given, err := s.AccountHeader(ctx, account)
	if err != nil {
		return OwnHeader{}, fault.Withhold(fault.Authorization, "the account's headers are not available", err)
	}
	r, header := resolver{server: s}, http.Header{}
	for name, value := range given {
		name, value = http.CanonicalHeaderKey(name), r.headerValue(name, value)
		problem := ""
		switch {
		case !ValidHeaderName(name):
			problem = "a name that HTTP does not allow"
		case r.err != nil:
			problem = "a line break or another control character in " + name
		case transportHeader().MatchString(name) || strings.HasPrefix(name, "Mcp-") || slices.Contains(requestHeaders, name):
			problem = name + ", which mcprt sets itself"
		case hasToken && (name == "Authorization" || name == "Dpop"):
			problem = name + ", which clashes with the account's token"
		case header[name] != nil:
			problem = name + " twice"
		}
		if problem != "" {
			return OwnHeader{}, fault.New(fault.Config, "the account's headers cannot be sent").WithProgramHint("Server.AccountHeader returned %s", problem)
		}
		header.Set(name, value)
		r.note(name, value)
		r.noteSecret(name, value)
	}
	secrets := r.sortSecrets()
	return OwnHeader{header, secrets.everywhere, secrets.onlyInErrors}, nil
}

// requestHeaders are those, beyond transportHeader, that belong to a request and not to its account.
var requestHeaders = []string{"Accept", "Content-Type", "Content-Encoding", "Upgrade", "Te", "Trailer", "Expect", "Keep-Alive", "Proxy-Authorization"}
