package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Discovery says where and how to get a token for the server.
type Discovery struct {
	Issuer Issuer
	// Resource is the resource indicator, spelled as the server published it. It is "" if none is to be sent.
	Resource string
	// ResourceOptional is true if the server published no resource, and issues its own tokens.
	// A token that names no resource then gives the server nothing that it lacked.
	ResourceOptional bool
	// Scopes are what the server asks for.
	Scopes []string
	// NeedsDPoP is true if the server takes no bearer token. ProofAlgorithms are those that it lists.
	NeedsDPoP       bool
	ProofAlgorithms []string
}

type resourceMetadata struct {
	Resource        string   `json:"resource"`
	Issuers         []string `json:"authorization_servers"`
	Scopes          []string `json:"scopes_supported"`
	OnlyDPoP        bool     `json:"dpop_bound_access_tokens_required"`
	ProofAlgorithms []string `json:"dpop_signing_alg_values_supported"`
}

// Discover finds the server's issuer, by every revision of the specification.
func (a *Agent) Discover(ctx context.Context) (*Discovery, error) {
	if a.TokenURL != "" {
		issuer, err := a.namedIssuer()
		return &Discovery{Issuer: issuer}, err
	}
	probe, err := a.probe(ctx)
	if err != nil {
		return nil, err
	}
	challenge := ParseChallenge(probe.header)
	resource, err := a.findResource(ctx, challenge.MetadataURL)
	if err != nil {
		return nil, err
	}
	origin := a.Server.Scheme + "://" + strings.ToLower(a.Server.Host)
	published := resource != nil
	if !published {
		resource = &resourceMetadata{Resource: origin}
		if path := a.Server.EscapedPath(); path != "/" {
			resource.Resource += path
		}
	}
	if len(resource.Issuers) == 0 { // as of 2025-03-26, when the server's origin was its issuer
		resource.Issuers = []string{origin}
	}
	issuer, err := a.chooseIssuer(ctx, resource.Issuers)
	switch {
	case err != nil || issuer != nil:
	case a.REST && !published && !probe.temporary():
		err = fault.New(fault.Config, "%s publishes no OAuth metadata", a.show(cmp.Or(a.Pin, origin))).
			WithHint("from the API's documentation, set client_id in the server's entry, and either issuer or authorization_url and token_url")
	case a.Pin != "" && !hasIssuer(resource.Issuers, a.Pin):
		err = fault.New(fault.Authorization, "the issuer %s publishes no OAuth metadata", a.show(a.Pin)).
			WithHint("if another issuer is the right one, set issuer in the server's entry to its URL; or set authorization_url and token_url")
	case !published && probe.temporary():
		err = a.unavailable(origin, probe)
	case !published && probe.status != http.StatusUnauthorized:
		err = fault.New(fault.Config, "the server publishes no OAuth metadata, and does not ask for a login (HTTP %d)", probe.status).
			WithHint("check its url; if that is right, remove oauth from its entry, and set bearer_token_env if it takes a token")
	default:
		issuer, err = a.guessIssuer(cmp.Or(a.Pin, resource.Issuers[0]))
	}
	if err == nil {
		err = a.checkEndpoints(issuer)
	}
	if err != nil {
		return nil, err
	}
	found := &Discovery{
		Issuer: *issuer, Scopes: challenge.Scopes, ProofAlgorithms: resource.ProofAlgorithms,
		NeedsDPoP: resource.OnlyDPoP || !challenge.bearer && (challenge.dpop || len(resource.ProofAlgorithms) > 0),
	}
	if !a.NoResource {
		found.Resource, found.ResourceOptional = resource.Resource, !published && shareOrigin(issuer.TokenEndpoint, origin)
	}
	if len(found.Scopes) == 0 {
		found.Scopes = Union(resource.Scopes)
	}
	return found, nil
}

// findResource returns the server's metadata (RFC 9728), or nil if it has none.
func (a *Agent) findResource(ctx context.Context, announced string) (*resourceMetadata, error) {
	root := a.Server.Scheme + "://" + a.Server.Host + "/.well-known/oauth-protected-resource"
	exact := a.Server.EscapedPath()
	if exact == "/" {
		exact = ""
	}
	places := []string{announced}
	for _, path := range []string{exact, strings.TrimSuffix(exact, "/")} { // many servers drop a final slash
		if query := a.Server.RawQuery; query != "" {
			places = append(places, root+path+"?"+query)
		}
		places = append(places, root+path)
	}
	places = append(places, root)
	found, err := firstDocument(ctx, a, places, func(m *resourceMetadata) bool { return m.Resource != "" })
	if found != nil && a.holdsKey(found.Resource) { // the resource is stored, and goes to the issuer and the browser
		found.Resource = a.Server.String()
	}
	if found != nil && !a.NoResource && !covers(found.Resource, a.Server) {
		return nil, fault.New(fault.Authorization, "the server's metadata is for the resource %s, but its url is %s", a.show(found.Resource), a.show(a.Server.String())).
			WithHint("if you trust the first address and it is the same server, make it the server's url; or, if you trust the server, set resource = false in its entry")
	}
	return found, err
}

// KeyPart returns what Keyed has beyond the path of Server, or zero.
func (a *Agent) KeyPart() secret.Text {
	shared, _, _ := strings.Cut(a.Server.String(), "?")
	return secret.New(strings.TrimPrefix(a.Keyed.Reveal(), shared))
}

// holdsKey reports whether an address may hold a key, since it goes beyond Server as Keyed does.
func (a *Agent) holdsKey(address string) bool {
	keyed, err := url.Parse(a.Keyed.Reveal())
	return !a.Keyed.IsZero() && err == nil && covers(address, keyed) && (!covers(address, a.Server) || strings.Contains(address, "?"))
}

// covers reports whether resource is the server's URL or a folder above it, whatever their queries.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil || !SameOrigin(u, server) || strings.Contains(resource, "#") {
		return false
	}
	return strings.HasPrefix(server.EscapedPath()+"/", strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

// firstDocument returns the first real document in places. Anything else there, such
// as a site's page for every path, counts as absent. An outage is an error, or the
// login would use the fallback for older servers.
func firstDocument[T any](ctx context.Context, a *Agent, places []string, isReal func(*T) bool) (*T, error) {
	var failure error
	for i, place := range places {
		if place == "" || slices.Contains(places[:i], place) {
			continue
		}
		resp, err := a.send(ctx, request{method: http.MethodGet, url: place})
		document := new(T)
		switch {
		case errors.Is(err, fault.Protocol):
			failure = cmp.Or(failure, err)
		case err != nil:
			return nil, err
		case resp.temporary():
			failure = cmp.Or[error](failure, a.unavailable(place, resp))
		case resp.ok() && decode(resp.body, document) && isReal(document):
			return document, nil
		}
	}
	return nil, failure
}

// decode reads a JSON object into v, and skips the fields that have the wrong type.
func decode(body []byte, v any) bool {
	members, err := rawjson.Parse(body)
	if err != nil {
		return false
	}
	// OAuth's names are case-sensitive and in lower case. encoding/json would take Issuer for issuer.
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool {
		return strings.ContainsFunc(m.Name, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
	})
	err = json.Unmarshal(members.JSON(), v)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}

// probe makes a harmless request without a token, to be challenged. It lists an MCP
// server's tools, since some servers let anyone initialize.
func (a *Agent) probe(ctx context.Context) (*response, error) {
	if a.REST {
		return a.send(ctx, request{method: http.MethodGet, url: cmp.Or(a.Keyed.Reveal(), a.Server.String()), headOnly: true})
	}
	const revision = "2026-07-28"
	r := request{
		method: http.MethodPost, url: cmp.Or(a.Keyed.Reveal(), a.Server.String()), headOnly: true,
		header: http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/list"},
		},
		body: `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":"` + revision + `","io.modelcontextprotocol/clientCapabilities":{}}}}`,
	}
	resp, err := a.send(ctx, r)
	if err == nil && resp.status == http.StatusBadRequest { // an older server may check the revision before the token
		r.header.Del("Mcp-Protocol-Version")
		r.body = `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}`
		resp, err = a.send(ctx, r)
	}
	if err != nil || resp.status != http.StatusNotFound && resp.status != http.StatusMethodNotAllowed {
		return resp, err
	}
	// A server with the old SSE transport takes only a GET here.
	r.method, r.body, r.header = http.MethodGet, "", http.Header{"Accept": {"text/event-stream"}}
	if second, err := a.send(ctx, r); err == nil {
		return second, nil
	}
	return resp, nil
}
