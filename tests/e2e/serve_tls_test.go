//go:build unix

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// newCertificate returns a pair in PEM, and a client that trusts only that certificate.
func (u *user) newCertificate() (cert, key string, client *http.Client) {
	public, private, err := ed25519.GenerateKey(nil)
	u.check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	u.check(err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	u.check(err)
	cert, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(cert))
	return cert, key, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}}
}

// A fromOwnPage sends requests as a page of the gateway's own would.
type fromOwnPage struct {
	token string
	http.RoundTripper
}

func (p fromOwnPage) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+p.token)
	req.Header.Set("Origin", "https://"+req.URL.Host)
	return p.RoundTripper.RoundTrip(req)
}

func TestTheGatewayServesTLSAndTakesRenewedFiles(t *testing.T) {
	u := newUser(t)
	u.add("http")
	cert, key, client := u.newCertificate()
	nextCert, nextKey, nextClient := u.newCertificate()
	u.configureMore(patient+"tls_cert = '%s/cert.pem'", u.home)
	u.sees(u.fails("serve", "--http", "0"), "no tls_key")
	u.configureMore("tls_key = '%s/key.pem'", u.home)
	u.sees(u.fails("serve", "--http", "0"), "cannot read tls_cert")
	u.write("cert.pem", cert)
	u.write("key.pem", nextKey)
	u.sees(u.fails("serve", "--http", "0"), "cert.pem and .*key.pem are not a certificate and its key.*does not match")
	u.write("key.pem", key)

	g := u.serveHTTP()
	host := u.sees(g.url, "^https://(.*)/mcp")
	ready := "https://" + host + "/readyz"
	u.sees(u.get(client, ready), "^200 HTTP/2.0 ok")
	for _, era := range []string{oldEra, newEra} {
		a := u.newAgent(&mcp.StreamableClientTransport{Endpoint: g.url, HTTPClient: &http.Client{Transport: fromOwnPage{g.token, client.Transport}}}, era, mcp.ClientOptions{})
		if result, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "acme__echo"}); err != nil || result.IsError {
			t.Fatalf("%s: got %v, %v", era, result, err)
		}
	}
	old := client.Transport.(*http.Transport).TLSClientConfig.Clone()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if _, err := tls.Dial("tcp", host, old); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("TLS 1.1: got %v", err)
	}

	u.write("cert.pem", nextCert)
	u.sees(u.get(&http.Client{Transport: client.Transport.(*http.Transport).Clone()}, ready), "^200")
	u.sees(g.logged(), "keeping the last certificate", "!handshake")
	u.write("key.pem", nextKey)
	u.sees(u.get(nextClient, ready), "^200")
}

func TestAStoppingGatewayIsNotReady(t *testing.T) {
	u := newUser(t)
	u.add("http")
	u.configureMore(patient + "stop_timeout = '1h'")
	g := u.serveHTTP()
	ready := strings.TrimSuffix(g.url, "/mcp") + "/readyz"
	u.sees(u.get(http.DefaultClient, ready), "^200")
	go g.call("acme__slow", `{"ms":600000}`)
	u.awaitJournal("tools/call slow")
	g.terminate()
	u.await("the stop", func() bool { return u.get(http.DefaultClient, ready) == "503 HTTP/1.1 not ready\n" })
}
