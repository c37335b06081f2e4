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

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An Issuer is an authorization server's metadata (RFC 8414).
type Issuer struct {
	ID                    string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint"`
	RevocationEndpoint    string   `json:"revocation_endpoint"`
	Scopes                []string `json:"scopes_supported"`
	GrantTypes            []string `json:"grant_types_supported"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported"`
	RevocationAuthMethods []string `json:"revocation_endpoint_auth_methods_supported"`
	ChallengeMethods      []string `json:"code_challenge_methods_supported"`
	SendsIss              bool     `json:"authorization_response_iss_parameter_supported"`
	TakesMetadataURL      bool     `json:"client_id_metadata_document_supported"`

	// Secondhand is true if the metadata has the pinned name, but came from elsewhere.
	Secondhand bool `json:"-"`
	// Unconfirmed is the error from asking the pinned issuer. It is set only if secondhand
	// metadata puts the token endpoint outside that issuer's origin.
	Unconfirmed error `json:"-"`

	guessed bool // there is no metadata, and these are the default endpoints
}

// A Discovery says where and how to get a token for the server.
type Discovery struct {
	Issuer Issuer
	// Resource is the resource indicator, spelled as the server published it.
	Resource string
	// Scopes are what the server asks for.
	Scopes []string
}

type resourceMetadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
	OnlyDPoP bool     `json:"dpop_bound_access_tokens_required"`
}

// Discover finds the server's issuer, by every revision of the specification.
func (a *Agent) Discover(ctx context.Context) (*Discovery, error) {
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
	if !published { // as of 2025-03-26, when the server's origin was its issuer
		resource = &resourceMetadata{Resource: origin, Issuers: []string{origin}}
		if path := a.Server.EscapedPath(); path != "/" {
			resource.Resource += path
		}
	}
	issuer, err := a.chooseIssuer(ctx, resource.Issuers)
	switch {
	case err != nil:
		return nil, err
	case issuer != nil:
	case published || a.Pin != "" && !SameIssuer(a.Pin, origin):
		return nil, fault.New(fault.Authorization, "the issuer %s publishes no OAuth metadata", a.show(cmp.Or(a.Pin, resource.Issuers[0]))).
			WithHint("if another issuer is the right one, set issuer in the server's entry to its URL")
	case probe.temporary():
		return nil, a.unavailable(origin, probe)
	case probe.status != http.StatusUnauthorized:
		return nil, fault.New(fault.Config, "the server publishes no OAuth metadata, and does not ask for a login (HTTP %d)", probe.status).
			WithHint("check its url; if that is right, remove oauth from its entry, and set bearer_token_env if it takes a token")
	default:
		issuer = &Issuer{
			ID: origin, AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token",
			RegistrationEndpoint: origin + "/register", ChallengeMethods: []string{"S256"}, guessed: true,
		}
	}
	if err := a.checkEndpoints(issuer); err != nil {
		return nil, err
	}
	found := &Discovery{Issuer: *issuer, Resource: resource.Resource, Scopes: challenge.Scopes}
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
	switch {
	case found == nil:
		return nil, err
	case !covers(found.Resource, a.Server):
		return nil, fault.New(fault.Authorization, "the server's metadata is for the resource %s, but its url is %s", a.show(found.Resource), a.show(a.Server.String())).
			WithHint("if you trust the first address and it is the same server, make it the server's url")
	case found.OnlyDPoP:
		return nil, fault.New(fault.Authorization, "the server takes only DPoP tokens, and mcprt uses only bearer tokens").
			WithHint("ask the server's operator to allow bearer tokens")
	case len(found.Issuers) == 0 && a.Pin == "":
		return nil, fault.New(fault.Authorization, "the server's metadata names no issuer").
			WithHint("set issuer in the server's entry to the issuer's URL")
	}
	return found, nil
}

// covers reports whether resource is the server's URL or a folder above it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil || !SameOrigin(u, server) || strings.Contains(resource, "#") || u.RawQuery != "" && u.RawQuery != server.RawQuery {
		return false
	}
	return strings.HasPrefix(server.EscapedPath()+"/", strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

// maxIssuers bounds how many of a server's issuers are tried.
const maxIssuers = 4

// chooseIssuer returns the first acceptable issuer, or nil if none has metadata.
func (a *Agent) chooseIssuer(ctx context.Context, named []string) (*Issuer, error) {
	switch {
	case a.Pin == "":
	case slices.ContainsFunc(named, func(id string) bool { return SameIssuer(id, a.Pin) }):
		named = []string{a.Pin}
	default:
		// Ask the pinned issuer first, before other issuers that may claim its name.
		named = append([]string{a.Pin}, named...)
	}
	var firstErr, pinErr error
	for _, id := range named[:min(len(named), maxIssuers)] {
		issuer, err := a.findIssuer(ctx, id)
		if id == a.Pin {
			pinErr = err
		}
		switch {
		case issuer == nil:
			firstErr = cmp.Or(firstErr, err)
		case issuer.ID == "":
			return nil, fault.New(fault.Authorization, "the metadata of the issuer %s lacks the field issuer", a.show(id)).WithHint(tellOperator)
		case SameIssuer(issuer.ID, cmp.Or(a.Pin, id)):
			issuer.Secondhand = !SameIssuer(issuer.ID, id)
			if issuer.Secondhand && !shareOrigin(issuer.TokenEndpoint, a.Pin) {
				issuer.Unconfirmed = pinErr
			}
			return issuer, nil
		case a.Pin != "":
			return nil, fault.New(fault.Authorization, "the issuer is pinned to %s, but the metadata names %s", a.show(a.Pin), a.show(issuer.ID)).
				WithHint("if you trust the second, change issuer in the server's entry to it")
		default:
			return nil, fault.New(fault.Authorization, "the server names the issuer %s, but that issuer's metadata names %s", a.show(id), a.show(issuer.ID)).
				WithHint("if you trust the second, set issuer in the server's entry to it")
		}
	}
	return nil, firstErr
}

// SameIssuer overlooks a final slash, on which real servers and their issuers
// often differ: both spellings have their metadata in the same place.
func SameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func shareOrigin(a, b string) bool {
	first, firstOK := ParseAddress(a)
	second, secondOK := ParseAddress(b)
	return firstOK && secondOK && SameOrigin(first, second)
}

func (a *Agent) findIssuer(ctx context.Context, id string) (*Issuer, error) {
	u, err := a.parse(id)
	if err != nil {
		return nil, err
	}
	if err := a.requireTLS(u); err != nil {
		return nil, err
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	places := []string{origin + oauth + path, origin + openID + path, origin + path + openID}
	return firstDocument(ctx, a, places, func(m *Issuer) bool { return m.ID != "" || m.TokenEndpoint != "" })
}

// firstDocument returns the first real document in places. Anything else there, such
// as a site's page for every path, counts as absent. An outage is an error, or the
// login would use the fallback for older servers.
func firstDocument[T any](ctx context.Context, a *Agent, places []string, isReal func(*T) bool) (*T, error) {
	var outage error
	for i, place := range places {
		if place == "" || slices.Contains(places[:i], place) {
			continue
		}
		resp, err := a.send(ctx, request{method: http.MethodGet, url: place})
		document := new(T)
		switch {
		case errors.Is(err, fault.Protocol):
			outage = cmp.Or(outage, err)
		case err != nil:
			return nil, err
		case resp.temporary():
			outage = cmp.Or(outage, a.unavailable(place, resp))
		case resp.ok() && decode(resp.body, document) && isReal(document):
			return document, nil
		}
	}
	return nil, outage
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

// checkEndpoints refuses a bad endpoint before the user has done anything.
func (a *Agent) checkEndpoints(issuer *Issuer) error {
	if issuer.TokenEndpoint == "" {
		return fault.New(fault.Authorization, "the metadata of the issuer %s names no token_endpoint", a.show(issuer.ID)).WithHint(tellOperator)
	}
	for _, endpoint := range []string{issuer.AuthorizationEndpoint, issuer.TokenEndpoint, issuer.RegistrationEndpoint, issuer.RevocationEndpoint} {
		if endpoint == "" {
			continue
		}
		u, err := a.parse(endpoint)
		if err != nil {
			return err
		}
		if err := a.requireTLS(u); err != nil {
			return err
		}
	}
	return nil
}

// A Challenge is what a server's WWW-Authenticate header says of bearer tokens.
type Challenge struct {
	Error       string
	Scopes      []string
	MetadataURL string
}

// ParseChallenge takes each parameter from the first bearer challenge that has it.
// The metadata's address may also come with another scheme (RFC 9728, section 5.1).
func ParseChallenge(header http.Header) Challenge {
	var code, scope, address, otherAddress string
	for _, line := range header.Values("WWW-Authenticate") {
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{line}) // a bad line must not hide a good one
		for _, c := range challenges {
			if !strings.EqualFold(c.Scheme, "bearer") {
				otherAddress = cmp.Or(otherAddress, c.Params["resource_metadata"])
				continue
			}
			code, scope = cmp.Or(code, c.Params["error"]), cmp.Or(scope, c.Params["scope"])
			address = cmp.Or(address, c.Params["resource_metadata"])
		}
	}
	return Challenge{code, Union(strings.Fields(scope)), cmp.Or(address, otherAddress)}
}

// probe makes a harmless request without a token, to be challenged. It lists
// tools, since some servers let anyone initialize.
func (a *Agent) probe(ctx context.Context) (*response, error) {
	const revision = "2026-07-28"
	r := request{
		method: http.MethodPost, url: a.Server.String(), headOnly: true,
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
