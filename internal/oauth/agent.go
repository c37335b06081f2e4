// Package oauth speaks to the issuer of one MCP server: discovery, client
// registration, the authorization request, and the token and revocation
// endpoints. It stores nothing and opens no browser.
//
// It makes its own requests. Package oauthex refuses an intranet issuer, drops its
// address check under a custom transport, and wants the resource spelled exactly as
// the server's URL. Package x/oauth2 omits the resource on a refresh. The errors of
// both quote response bodies, which may hold secrets.
package oauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

const (
	requestTimeout = 30 * time.Second
	maxBody        = bytesize.MiB
	maxRedirects   = 5
	maxQuoted      = 300
)

// An Agent makes the requests for one server. It is for one goroutine, and for
// one task: it collects the secrets that it sends, to keep them out of errors.
type Agent struct {
	Transport http.RoundTripper
	// Server is the MCP endpoint that the user configured.
	Server *url.URL
	// Keyed is the whole address if Server lacks a key that it holds, or else zero. Only the probe goes there.
	Keyed secret.Text
	// Header goes to the server's origin and nowhere else.
	Header map[string]secret.Text
	// Pin is the only issuer to accept, or "" for the issuer that the server names.
	Pin string
	// AuthorizationURL and TokenURL are the endpoints that the user has named, or "".
	AuthorizationURL, TokenURL string
	// REST is true if the server speaks no MCP.
	REST bool
	// NoResource leaves the resource parameter out, so that the resource in the server's metadata does not matter.
	NoResource bool
	// Secrets are removed from whatever an error quotes.
	Secrets []secret.Text
	// Lookup resolves a host name. Nil means the system's resolver.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)

	timeout time.Duration // of one request, or 0 for requestTimeout
	nonce   Nonce         // the issuer's
}

type request struct {
	method, url string
	header      http.Header
	body        string
	proofKey    secret.Text // the key for a DPoP proof, or zero
	headOnly    bool        // the response's body is not wanted, and may never end
}

type response struct {
	status int
	header http.Header
	body   []byte
}

func (r *response) ok() bool { return r.status/100 == 2 }

func (r *response) isBadRequest() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
}

// temporary reports whether the status means an outage or overload, and not a bad request.
func (r *response) temporary() bool {
	return r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// send makes a request. A GET may be redirected to any address that passes the guard.
// A body may hold secrets, so any other request is redirected only within its origin.
func (a *Agent) send(ctx context.Context, r request) (*response, error) {
	address := r.url
	for range maxRedirects + 1 {
		target, err := a.parse(address)
		if err != nil {
			return nil, err
		}
		if err := a.guard(ctx, target); err != nil {
			return nil, err
		}
		resp, err := a.roundTrip(ctx, target, r)
		if err != nil {
			return nil, err
		}
		location := resp.header.Get("Location")
		if resp.status/100 != 3 || location == "" {
			return resp, nil
		}
		next, err := target.Parse(location)
		keepsBody := resp.status == http.StatusTemporaryRedirect || resp.status == http.StatusPermanentRedirect
		if err != nil || r.method != http.MethodGet && (!keepsBody || !SameOrigin(next, target)) {
			return resp, nil
		}
		address = next.String()
	}
	return nil, fault.New(fault.Protocol, "%s redirects more than %d times", a.show(r.url), maxRedirects).WithHint(tellOperator)
}

const tellOperator = "tell the server's operator; meanwhile, a token in bearer_token_env may work"

func (a *Agent) roundTrip(ctx context.Context, target *url.URL, r request) (*response, error) {
	ctx, cancel := awake.WithTimeout(ctx, cmp.Or(a.timeout, requestTimeout), a.timedOut(target))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), strings.NewReader(r.body))
	if err != nil {
		return nil, a.unreachable(ctx, target, err)
	}
	req.Header.Set("User-Agent", "mcprt/"+version.String())
	if SameOrigin(target, a.Server) {
		for name, value := range a.Header {
			req.Header.Set(name, value.Reveal())
		}
		req.Header.Del("Authorization")
	}
	req.Header.Set("Accept", "application/json")
	maps.Copy(req.Header, r.header)
	if !r.proofKey.IsZero() {
		if err := Prove(req, r.proofKey, secret.Text{}, &a.nonce); err != nil {
			return nil, err
		}
	}

	resp, err := a.Transport.RoundTrip(req)
	if err != nil {
		return nil, a.unreachable(ctx, target, err)
	}
	defer resp.Body.Close()
	result := &response{status: resp.StatusCode, header: resp.Header}
	if r.headOnly {
		return result, nil
	}
	result.body, err = io.ReadAll(io.LimitReader(resp.Body, int64(maxBody)+1))
	if err != nil {
		return nil, a.unreachable(ctx, target, err)
	}
	if len(result.body) > int(maxBody) {
		return nil, fault.New(fault.Protocol, "%s answered with more than %s", a.show(target.String()), maxBody).WithHint(tellOperator)
	}
	result.body = bytes.TrimPrefix(result.body, []byte("\uFEFF"))
	return result, nil
}

func (a *Agent) timedOut(target *url.URL) error {
	return fault.New(fault.Timeout, "%s did not answer in time", a.quote(target.Host)).WithHint("check the network, and try again")
}

// unreachable scrubs err and does not wrap it, since err may quote a malformed response.
func (a *Agent) unreachable(ctx context.Context, target *url.URL, err error) error {
	switch {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return a.timedOut(target)
	}
	failed := fault.New(fault.Transport, "the connection to %s failed: %s", a.quote(target.Host), a.quote(err.Error()))
	if hint := network.Hint(err); hint != "" {
		return failed.WithHint("%s", hint)
	}
	return failed.WithHint("check the network and HTTPS_PROXY, and try again")
}

// unavailable explains a response whose status is temporary.
func (a *Agent) unavailable(address string, resp *response) *fault.Error {
	kind := fault.Transport
	if resp.status == http.StatusTooManyRequests {
		kind = fault.Capacity
	}
	return fault.New(kind, "%s answered HTTP %d", a.show(address), resp.status).WithHint("try again later")
}

func (a *Agent) parse(address string) (*url.URL, error) {
	u, ok := ParseAddress(address)
	if !ok {
		return nil, fault.New(fault.Authorization, "the server's OAuth set-up names %q, which is not a plain HTTP address", a.show(address)).
			WithHint(tellOperator)
	}
	return u, nil
}

// quote makes untrusted text fit for a message. Secrets are removed before the last
// cut, which could leave too little of a secret to match.
func (a *Agent) quote(text string) string {
	text = secret.Scrub(fault.Excerpt(text, 16*maxQuoted), a.Secrets)
	return terminal.Line(fault.Excerpt(strings.TrimSpace(text), maxQuoted))
}

// show is quote for an address, whose query may hold anything.
func (a *Agent) show(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return a.quote(address)
}

// ParseAddress accepts an HTTP or HTTPS address that has a host and no user name.
func ParseAddress(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Hostname() != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http")
}

// SameOrigin reports whether two addresses have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		return strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	// ToLower would take İ for i, though it makes another domain name.
	return a.Scheme == b.Scheme && strings.EqualFold(host(a), host(b))
}
