package oauth

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcprt/mcprt/internal/secret"
)

// post sends a form with the client's authentication. Issuers list methods that they do not
// honour, so a refused client tries its other methods at the same endpoint. An issuer does not
// redeem a code or a refresh token for a client that it refuses. p is left with the method that worked.
func (a *Agent) post(ctx context.Context, p *Party, endpoint string, form url.Values) (*response, error) {
	first, err := a.postWithProof(ctx, p, endpoint, form)
	if err != nil || !first.blamesClient() {
		return first, err
	}
	for _, method := range p.otherMethods(form.Has("code") || form.Has("refresh_token")) {
		other := *p
		other.Method = method
		resp, err := a.postWithProof(ctx, &other, endpoint, form)
		if err != nil {
			return nil, err
		}
		// Other refusals say nothing new. An issuer that misreads the method may even blame the grant, which must not end a login.
		if meaning := resp.complaint().meaning(); resp.succeeded() || meaning == InvalidTarget || meaning == InvalidScope {
			*p = other
			return resp, nil
		}
	}
	return first, nil
}

// otherMethods returns the ways to use c's secret, other than c.Method.
func (c Client) otherMethods(mayBePublic bool) []string {
	if c.Secret.IsZero() {
		return nil
	}
	methods := []string{methodPost, methodBasic, methodBasicWithID}
	if pair := c.ID + c.Secret.Reveal(); url.QueryEscape(pair) != pair {
		methods = append(methods, methodBasicUnescaped)
	}
	if mayBePublic {
		methods = append(methods, methodNone)
	}
	return slices.DeleteFunc(methods, func(method string) bool { return method == c.Method })
}

// postWithProof meets the issuer's demands for DPoP: a key, which p then keeps, and a nonce.
func (a *Agent) postWithProof(ctx context.Context, p *Party, endpoint string, form url.Values) (*response, error) {
	for nonces := 0; ; {
		resp, err := a.postOnce(ctx, p, endpoint, form)
		if err != nil {
			return nil, err
		}
		hasNonce, said := a.nonce.Take(resp.header), resp.complaint()
		switch {
		case resp.ok() || resp.temporary():
			return resp, nil
		case p.ProofKey.IsZero() && mentions(said.code+said.description, "dpop") && said.meaning() != InvalidGrant:
			p.ProofKey = NewProofKey()
		case said.code == "use_dpop_nonce" && hasNonce && nonces < MaxNonces:
			nonces++
		default:
			return resp, nil
		}
	}
}

// MaxNonces is how often one request is sent again for a DPoP nonce. A nonce may end just as it is used.
const MaxNonces = 2

func (a *Agent) postOnce(ctx context.Context, p *Party, endpoint string, form url.Values) (*response, error) {
	form, header := maps.Clone(form), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	a.Secrets = append(a.Secrets, p.Secret)
	if p.ID != "" && p.Method != methodBasic && p.Method != methodBasicUnescaped {
		form.Set("client_id", p.ID)
	}
	switch p.Method {
	case methodBasic, methodBasicWithID, methodBasicUnescaped:
		pair := url.QueryEscape(p.ID) + ":" + url.QueryEscape(p.Secret.Reveal())
		if p.Method == methodBasicUnescaped {
			pair = p.ID + ":" + p.Secret.Reveal()
		}
		pair = base64.StdEncoding.EncodeToString([]byte(pair))
		a.Secrets = append(a.Secrets, secret.New(pair))
		header.Set("Authorization", "Basic "+pair)
	case methodPost:
		form.Set("client_secret", p.Secret.Reveal())
	case methodJWT:
		assertion, err := p.assertion()
		if err != nil {
			return nil, err
		}
		a.Secrets = append(a.Secrets, secret.New(assertion))
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	return a.send(ctx, request{method: http.MethodPost, url: endpoint, header: header, body: form.Encode(), proofKey: p.ProofKey})
}
