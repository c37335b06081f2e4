//go:build unix

package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"io/fs"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

const networkSecret = "open-sesame-4711"

// shows runs a command, and checks that it prints the text and not the networkSecret.
func (u *user) shows(text string, args ...string) {
	u.Helper()
	output, _ := u.command(args...).CombinedOutput()
	if !bytes.Contains(output, []byte(text)) || bytes.Contains(output, []byte(networkSecret)) {
		u.Errorf("mcprt %v: want %q and no secret:\n%s", args, text, output)
	}
}

func (u *user) checkHomeLacksNetworkSecret() {
	u.Helper()
	u.check(filepath.WalkDir(u.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(networkSecret)) {
				u.Errorf("%s holds the secret", path)
			}
		}
		return err
	}))
}

// behindCompanyProxy adds a server called acme that only a proxy can reach, and returns the
// proxy's address. The server's certificate, in ca.pem, has a negative serial number.
func (u *user) behindCompanyProxy() string {
	public, private, err := ed25519.GenerateKey(nil)
	u.check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7a7a7a7a), DNSNames: []string{"mcp.acme.example"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	u.check(err)
	der = bytes.Replace(der, []byte("zzzz"), []byte("\xfazzz"), 1) // nobody checks the signature of a trusted certificate
	u.check(os.WriteFile(filepath.Join(u.dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))

	handler := mcptest.Handler(nil)
	server := httptest.NewUnstartedServer(handler)
	server.Listener = tls.NewListener(server.Listener, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	u.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:#"+networkSecret)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	u.Cleanup(proxy.Close)
	u.run("add", "acme", "https://mcp.acme.example/mcp")
	return "ada:#" + networkSecret + "@" + proxy.Listener.Addr().String()
}

func TestACompanysNetwork(t *testing.T) {
	u := newUser(t)
	proxy := u.behindCompanyProxy()
	for variables, want := range map[string]string{
		"ALL_PROXY=" + proxy + " NODE_EXTRA_CA_CERTS=ca.pem":                    `{"id":1}`,
		"https_proxy=http://" + proxy + " REQUESTS_CA_BUNDLE=.":                 `{"id":1}`,
		"HTTPS_PROXY=" + proxy + " NODE_EXTRA_CA_CERTS=x CURL_CA_BUNDLE=ca.pem": `{"id":1}`,
		"HTTPS_PROXY=" + proxy: "set NODE_EXTRA_CA_CERTS",
		"HTTPS_PROXY=" + proxy + " NODE_EXTRA_CA_CERTS=missing.pem": "NODE_EXTRA_CA_CERTS names missing.pem",
		"HTTPS_PROXY=eve" + proxy:                                   "put the proxy's user and password",
	} {
		u.env = strings.Fields(variables)
		u.shows(want, "call", "acme", "echo", "id=1", "--verbose")
	}

	u.env = []string{"https_proxy=" + proxy, "NODE_EXTRA_CA_CERTS=ca.pem", "AWS_PROFILE=prod", "AWS_SESSION_TOKEN=" + networkSecret + "-aws"}
	u.run("add", "local", "--project", "--inherit-env", "AWS_*,KUBECONFIG", "--", "mcptest")
	u.shows("with your variables that match 'AWS_*' KUBECONFIG", "trust", "--yes")
	for _, variable := range []string{"https_proxy=ada:[REDACTED]@", "/ca.pem\n", "AWS_PROFILE=prod", "AWS_SESSION_TOKEN=[REDACTED]"} {
		u.shows(variable, "call", "local", "whoami")
	}
	u.checkHomeLacksNetworkSecret()
}

func TestAKeyInTheURL(t *testing.T) {
	u := newUser(t)
	u.env = []string{"KEY=" + networkSecret}
	handler := mcptest.Handler(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if r.URL.Query().Get("exaApiKey") == networkSecret || r.URL.Path == "/s/"+networkSecret+"/mcp" || password == networkSecret {
			handler.ServeHTTP(w, r)
		} else {
			http.Error(w, "no access to "+r.URL.String()+password, http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	for name, address := range map[string]string{
		"query": server.URL + "/mcp?exaApiKey=${KEY}", "path": server.URL + "/s/${KEY}/mcp", "user": strings.Replace(server.URL, "://", "://ada:${KEY}@", 1),
	} {
		u.shows("Added", "add", name, address)
		u.shows(`{"title":"[REDACTED]"}`, "call", name, "echo", "title="+networkSecret, "--verbose")
		u.run("add", "wrong-"+name, strings.Replace(address, "${KEY}", "x${KEY}", 1))
		u.shows("in its url is right", "call", "wrong-"+name, "echo", "--verbose")
	}
	u.shows("single quotes", "add", "written", server.URL+"?exaApiKey="+networkSecret)
	u.shows("wrong-user", "doctor", "--verbose")
	u.shows("wrong-user", "list", "--json")
	u.shows("echo", "audit", "--json")
	u.checkHomeLacksNetworkSecret()
}

func TestALoginDoesNotStoreTheKeyInTheURL(t *testing.T) {
	u := newUser(t)
	u.env = []string{"BROWSER=browse", "KEY=" + networkSecret}
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	u.run("add", "acme", issuer.Resource+"?apiKey=${KEY}", "--oauth")
	u.shows("Logged in", "login", "acme", "--verbose")
	u.shows(`{"id":1}`, "call", "acme", "echo", "id=1")
	u.checkHomeLacksNetworkSecret()
}

// Only the address with the key leads to the server's metadata, and the metadata repeats that address.
func TestALoginToAServerWithAKeyInItsPath(t *testing.T) {
	u := newUser(t)
	u.env = []string{"BROWSER=browse", "KEY=" + networkSecret}
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := "http://" + r.Host + "/s/" + networkSecret
		switch r.URL.Path {
		case "/s/" + networkSecret + "/mcp":
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+address+`/metadata"`)
			w.WriteHeader(http.StatusUnauthorized)
		case "/s/" + networkSecret + "/metadata":
			_, _ = io.WriteString(w, `{"resource":"`+address+`/mcp","authorization_servers":["`+issuer.ID+`"]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	issuer.SetResource(server.URL + "/s/")
	u.run("add", "acme", server.URL+"/s/${KEY}/mcp", "--oauth")
	u.shows("Logged in", "login", "acme", "--verbose")
	u.checkHomeLacksNetworkSecret()
}
