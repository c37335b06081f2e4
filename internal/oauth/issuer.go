package oauth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// An Issuer is an authorization server's metadata (RFC 8414).
type Issuer struct {
	// ID is the name that the user pinned, or else the name that the server gave.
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
	ProofAlgorithms       []string `json:"dpop_signing_alg_values_supported"`
	SendsIss              bool     `json:"authorization_response_iss_parameter_supported"`
	TakesMetadataURL      bool     `json:"client_id_metadata_document_supported"`
	EntraCloud            string   `json:"cloud_instance_name"` // only Microsoft Entra has this field

	// Alias is the name that the metadata has in place of ID, or "".
	Alias string `json:"-"`
	// Secondhand is true if the metadata has the pinned name, but came from elsewhere.
	Secondhand bool `json:"-"`
	// Elsewhere is true if secondhand metadata puts the token endpoint outside the pinned issuer's origin.
	Elsewhere bool `json:"-"`
	// Unconfirmed is any error from asking the pinned issuer. It is set only with Elsewhere.
	Unconfirmed error `json:"-"`

	guessed bool // there is no metadata, and these are the default endpoints
	unnamed bool // ID is only the origin of an endpoint that the user has named
}

// guessIssuer returns the endpoints that MCP 2025-03-26 gives an issuer without metadata.
// They are at the origin's root, which may belong to another tenant than an issuer with a path.
func (a *Agent) guessIssuer(id string) (*Issuer, error) {
	u, err := a.parse(id)
	if err != nil {
		return nil, err
	}
	if strings.Trim(u.Path, "/") != "" {
		return nil, fault.New(fault.Config, "the issuer %s publishes no OAuth metadata", a.show(id)).
			WithHint("from its documentation, set client_id, authorization_url and token_url in the server's entry; or set bearer_token_env if the server takes a token")
	}
	origin := u.Scheme + "://" + u.Host
	return &Issuer{
		ID: id, AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token", RegistrationEndpoint: origin + "/register", guessed: true,
	}, nil
}

// namedIssuer returns the issuer whose endpoints the user has named. Unless the issuer is pinned, its origin serves as its name.
func (a *Agent) namedIssuer() (Issuer, error) {
	issuer := Issuer{ID: a.Pin, AuthorizationEndpoint: a.AuthorizationURL, TokenEndpoint: a.TokenURL, unnamed: a.Pin == ""}
	u, err := a.parse(cmp.Or(a.AuthorizationURL, a.TokenURL))
	if err != nil {
		return issuer, err
	}
	issuer.ID = cmp.Or(issuer.ID, u.Scheme+"://"+u.Host)
	return issuer, a.checkEndpoints(&issuer)
}

// maxIssuers bounds how many of a server's issuers are tried.
const maxIssuers = 4

// chooseIssuer returns the first acceptable issuer, or nil if none has metadata.
func (a *Agent) chooseIssuer(ctx context.Context, named []string) (*Issuer, error) {
	switch {
	case a.Pin == "":
	case hasIssuer(named, a.Pin):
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
		switch wanted := cmp.Or(a.Pin, id); {
		case issuer == nil:
			firstErr = cmp.Or(firstErr, err)
		case SameIssuer(issuer.ID, wanted):
			issuer.Secondhand = !SameIssuer(issuer.ID, id)
			if issuer.Secondhand && !shareOrigin(issuer.TokenEndpoint, a.Pin) {
				issuer.Elsewhere, issuer.Unconfirmed = true, pinErr
			}
			return issuer, nil
		case id == wanted && a.mayUseName(ctx, issuer, id):
			issuer.ID, issuer.Alias = id, issuer.ID
			if !shareOrigin(issuer.RevocationEndpoint, issuer.TokenEndpoint) {
				issuer.RevocationEndpoint = "" // it would get tokens that the alias has issued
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

// mayUseName reports whether metadata from the issuer id may carry another issuer's name, as
// that of Atlassian, Slack and Entra does. A false name would let its bearer collect the other
// issuer's codes. So the token endpoint must be on that issuer's origin, or in its own metadata.
func (a *Agent) mayUseName(ctx context.Context, claim *Issuer, id string) bool {
	if shareOrigin(claim.TokenEndpoint, claim.ID) {
		return true
	}
	if shareOrigin(claim.TokenEndpoint, id) {
		return false // this is how a forger's metadata looks
	}
	owner, _ := a.findIssuer(ctx, claim.ID)
	return owner != nil && SameIssuer(owner.ID, claim.ID) && owner.TokenEndpoint == claim.TokenEndpoint
}

// SameIssuer overlooks a final slash, on which real servers and their issuers
// often differ: both spellings have their metadata in the same place.
func SameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func hasIssuer(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(other string) bool { return SameIssuer(other, id) })
}

func shareOrigin(a, b string) bool {
	first, firstOK := ParseAddress(a)
	second, secondOK := ParseAddress(b)
	return firstOK && secondOK && SameOrigin(first, second)
}

// findIssuer returns the metadata that is published for id, or nil.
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
	places := []string{origin + oauth + path, origin + openID + path, origin + path + openID, origin + path + oauth}
	issuer, err := firstDocument(ctx, a, places, func(m *Issuer) bool { return m.ID != "" || m.TokenEndpoint != "" })
	if issuer == nil && err == nil && path != "" {
		// Some servers name their issuer with a path that it does not have. The root's
		// metadata may be another tenant's, so it cannot stand in for a pinned issuer.
		issuer, err = firstDocument(ctx, a, []string{origin + oauth, origin + openID}, func(m *Issuer) bool {
			return m.TokenEndpoint != "" && (id != a.Pin || SameIssuer(m.ID, id))
		})
	}
	if issuer != nil {
		issuer.ID = cmp.Or(issuer.ID, id)
	}
	return issuer, err
}

// checkEndpoints refuses a bad endpoint before the user has done anything. A login can do
// without revocation, so a bad endpoint for that is only forgotten.
func (a *Agent) checkEndpoints(issuer *Issuer) error {
	check := func(endpoint string) error {
		u, err := a.parse(endpoint)
		if err != nil {
			return err
		}
		return a.requireTLS(u)
	}
	if check(issuer.RevocationEndpoint) != nil {
		issuer.RevocationEndpoint = ""
	}
	if issuer.TokenEndpoint == "" {
		return fault.New(fault.Authorization, "the metadata of the issuer %s names no token_endpoint", a.show(issuer.ID)).WithHint(tellOperator)
	}
	return check(issuer.TokenEndpoint)
}
