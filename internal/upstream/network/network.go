// Package network reaches servers and issuers from a company's network, through the proxy and
// with the certificate authorities that the environment names.
package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"
)

// Lists of variables, with spaces between the names.
const (
	// ProxyVariables choose a proxy. Each is read in lower case too.
	ProxyVariables = "HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY"
	// AuthorityVariables name files and folders of trusted certificates.
	AuthorityVariables = "NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE"
)

// A Transport is an [http.Transport] that reads the certificates when a request first needs them.
type Transport struct {
	*http.Transport
	loading sync.Once
	// unusable says which of the AuthorityVariables gave no certificate, or is nil.
	unusable error
}

// NewTransport returns a Transport that goes by this process's environment.
func NewTransport() *Transport {
	return &Transport{Transport: &http.Transport{
		Proxy:                  func(req *http.Request) (*url.URL, error) { return proxyFor(req.URL, os.Getenv) },
		OnProxyConnectResponse: checkTunnel,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{},
		TLSHandshakeTimeout:    30 * time.Second,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        90 * time.Second,
		// Without pings, every later call would wait on a connection that has died.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && IsLoopback(req.URL.Hostname()) { // not even a proxy needs TLS
		return t.Transport.RoundTrip(req)
	}
	t.loading.Do(func() {
		if t.TLSClientConfig.RootCAs == nil {
			t.TLSClientConfig.RootCAs, t.unusable = authorities(os.Getenv)
		}
	})
	resp, err := t.Transport.RoundTrip(req)
	if t.unusable != nil && isUntrusted(err) {
		err = fmt.Errorf("%w; %w", err, t.unusable)
	}
	return resp, err
}

// A proxyError says that a proxy cannot be used. It never holds the proxy's password.
type proxyError struct{ problem, hint string }

func (e *proxyError) Error() string { return e.problem }

// ProxyLoginHint is the fix for HTTP 407.
const ProxyLoginHint = "put the proxy's user and password in its variable, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT"

const proxyHint = "check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY; to reach the server directly, add its host to NO_PROXY"

func checkTunnel(_ context.Context, proxy *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	refusal := &proxyError{fmt.Sprintf("the proxy %s answered HTTP %d %s", proxy.Host, resp.StatusCode, http.StatusText(resp.StatusCode)), proxyHint}
	if resp.StatusCode == http.StatusProxyAuthRequired {
		refusal.hint = ProxyLoginHint
	}
	return refusal
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// Hint returns the fix for a request's error if a proxy, a certificate or a [Public] caused it, or else "".
func Hint(err error) string {
	if refusal, ok := errors.AsType[*proxyError](err); ok {
		return refusal.hint
	}
	if errors.Is(err, ErrRefused) {
		return "use an address on the public internet, or ask the service's operator to allow this one"
	}
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return "use a host that the certificate lists among its alternative names, or have the certificate made for this host"
	}
	if isUntrusted(err) {
		return "if its certificate is from a private authority, set NODE_EXTRA_CA_CERTS to that authority's PEM file"
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "proxyconnect" || failed.Op == "socks connect") {
		return proxyHint
	}
	return ""
}
