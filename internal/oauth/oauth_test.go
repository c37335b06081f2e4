package oauth

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// A paperNetwork answers every request itself, and dials nothing.
type paperNetwork struct {
	serve http.HandlerFunc
	hosts []string
}

func (n *paperNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.hosts = append(n.hosts, r.URL.Host)
	w := httptest.NewRecorder()
	n.serve(w, r)
	return w.Result(), nil
}

func onPaper(server string, serve http.HandlerFunc) (*Agent, *paperNetwork) {
	names := map[string]string{
		"public.test": "203.0.113.1", "issuer.test": "203.0.113.2", "intranet.test": "10.0.0.1",
		"sso.test": "192.168.0.1", "both.test": "203.0.113.3 10.0.0.3", "vpn.test": "100.100.0.1",
	}
	network := &paperNetwork{serve: serve}
	u, _ := url.Parse(server)
	return &Agent{Transport: network, Server: u, Lookup: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
		for addr := range strings.FieldsSeq(names[host]) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}}, network
}

func TestGuard(t *testing.T) {
	for _, c := range []struct{ server, pin, allowed, refused string }{
		{
			server: "https://public.test", allowed: "https://issuer.test https://known-to-a-proxy.test https://public.test:8443",
			refused: "https://sso.test https://both.test https://vpn.test https://10.0.0.1 https://[::ffff:10.0.0.1] https://[fd00::1] https://0.0.0.0 " +
				"http://127.0.0.1:9 http://localhost https://a.localhost https://169.254.0.9 http://issuer.test http://public.test file:///x https://u:p@issuer.test",
		},
		{server: "https://public.test", pin: "https://sso.test/realm", allowed: "https://sso.test", refused: "https://intranet.test"},
		{server: "https://intranet.test", allowed: "https://sso.test https://issuer.test", refused: "https://169.254.0.9 http://sso.test http://127.0.0.1:9"},
		{server: "http://localhost:8", allowed: "http://127.0.0.1:9 https://sso.test", refused: "https://[fe80::1]"},
		{server: "https://both.test", refused: "https://sso.test"},
		{server: "https://known-to-a-proxy.test", refused: "https://sso.test"},
	} {
		for target := range strings.FieldsSeq(c.allowed + " " + c.refused) {
			for _, first := range []string{target, c.server + "/redirect"} {
				agent, network := onPaper(c.server, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/redirect" {
						http.Redirect(w, r, target, http.StatusFound)
					}
				})
				agent.Pin = c.pin
				_, err := agent.send(t.Context(), request{method: http.MethodGet, url: first})
				reached := len(network.hosts) > strings.Count(first, "/redirect")
				if want := slices.Contains(strings.Fields(c.allowed), target); reached != want || errors.Is(err, fault.Authorization) == want {
					t.Errorf("from %s to %s by %s: reached %t, %v", c.server, target, first, reached, err)
				}
			}
		}
	}
}

func TestPublicMetadataCannotSteerToAPrivateAddress(t *testing.T) {
	for _, steered := range []string{"", "resource_metadata", "issuer", "authorize", "token", "register"} {
		at := func(name, usual string) string {
			if name == steered {
				return "https://sso.test"
			}
			return usual
		}
		agent, network := onPaper("https://public.test/mcp", func(w http.ResponseWriter, r *http.Request) {
			const issuer = "https://issuer.test"
			switch r.URL.Path {
			case "/mcp":
				w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+at("resource_metadata", "https://public.test")+`/doc"`)
				w.WriteHeader(http.StatusUnauthorized)
			case "/doc":
				fmt.Fprintf(w, `{"resource":"https://public.test","authorization_servers":[%q]}`, at("issuer", issuer+"/"))
			default:
				fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":%q,"token_endpoint":%q,"registration_endpoint":%q,
					"code_challenge_methods_supported":["S256"],"client_id":"c"}`, issuer, at("authorize", issuer), at("token", issuer), at("register", issuer))
			}
		})
		found, err := agent.Discover(t.Context())
		if err == nil {
			err = agent.CheckInteractive(t.Context(), &found.Issuer)
		}
		if err == nil {
			_, err = agent.Register(t.Context(), &found.Issuer, "http://127.0.0.1/", nil)
		}
		if steered == "" && (err != nil || found.Resource != "https://public.test") {
			t.Errorf("unsteered: %+v, %v", found, err)
		}
		if steered != "" && (!strings.Contains(fmt.Sprint(err), "private address") || slices.Contains(network.hosts, "sso.test")) {
			t.Errorf("%s: %v after %v", steered, err, network.hosts)
		}
	}
}

func TestRedirectsEndAndKeepABodyInItsOrigin(t *testing.T) {
	agent, network := onPaper("https://public.test", func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/loop": "/loop", "/near": "/end", "/far": "https://issuer.test/end"}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		} else {
			_, _ = io.Copy(w, r.Body)
		}
	})
	post := func(path string) (*response, error) {
		return agent.send(t.Context(), request{method: http.MethodPost, url: "https://public.test" + path, body: "form"})
	}
	if _, err := post("/loop"); !errors.Is(err, fault.Protocol) {
		t.Errorf("a loop: %v", err)
	}
	if resp, err := post("/near"); err != nil || string(resp.body) != "form" {
		t.Errorf("within the origin: %v", err)
	}
	if _, _ = post("/far"); slices.Contains(network.hosts, "issuer.test") {
		t.Error("the body left its origin")
	}
}

func TestCovers(t *testing.T) {
	server, _ := url.Parse("https://a.test/v1/mcp?x=1")
	for resource, want := range map[string]bool{
		"https://a.test/v1/mcp": true, "https://A.test:443/v1/mcp/": true, "https://a.test": true, "https://a.test/v1/mcp?x=1": true,
		"https://a.test/v1/m": false, "https://a.test/v1/mcp/x": false, "http://a.test": false, "https://a.test:8": false,
		"https://a.test.b.test": false, "https://a.test/v1/mcp?x=2": true, "https://a.test#f": false, "a.test": false,
	} {
		if covers(resource, server) != want {
			t.Errorf("%s: want %t", resource, want)
		}
	}
}

func TestTheRegistrationDecidesTheMethod(t *testing.T) {
	for _, c := range []struct{ supported, answer, want string }{
		{"none client_secret_post", `"client_secret":"s","token_endpoint_auth_method":"client_secret_post"`, methodPost},
		{"none client_secret_basic", `"client_secret":"s"`, methodNone},
		{"client_secret_post", `"client_secret":"s"`, methodPost},
		{"client_secret_basic", `"client_secret":""`, methodNone},
		{"", `"client_secret":"s"`, methodBasic},
		{"none", `"token_endpoint_auth_method":"private_key_jwt"`, ""},
	} {
		agent, _ := onPaper("https://public.test", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"client_id":"c",%s}`, c.answer) })
		issuer := &Issuer{RegistrationEndpoint: "https://issuer.test", AuthMethods: strings.Fields(c.supported)}
		if client, err := agent.Register(t.Context(), issuer, "http://127.0.0.1/", nil); client.Method != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, client.Method, err)
		}
	}
}

func TestPrivateKeyJWT(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p384, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 1024)
	edPublic, edKey, _ := ed25519.GenerateKey(rand.Reader)
	verifyEC := func(key *ecdsa.PrivateKey, sum, sig []byte) bool {
		return len(sig) == 2*len(sum) && ecdsa.Verify(&key.PublicKey, sum, new(big.Int).SetBytes(sig[:len(sum)]), new(big.Int).SetBytes(sig[len(sum):]))
	}
	for algorithm, key := range map[string]any{"ES256": p256, "ES384": p384, "RS256": rsaKey, "EdDSA": edKey} {
		var form url.Values
		agent, _ := onPaper("https://public.test", func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm()
			form = r.PostForm
			fmt.Fprint(w, `{"access_token":"t"}`)
		})
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		client := Client{ID: "job", KeyID: "k1", Key: secret.New(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))}
		client.Method = client.MethodAmong([]string{methodBasic, methodJWT})
		party := Party{Client: client, Issuer: "https://issuer.test", TokenEndpoint: "https://issuer.test/token"}
		if _, err := agent.ClientCredentials(t.Context(), party); err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(form.Get("client_assertion"), ".")
		var got struct{ Alg, Kid, Iss, Sub, Aud string }
		for _, part := range parts[:2] {
			data, _ := base64.RawURLEncoding.DecodeString(part)
			_ = json.Unmarshal(data, &got)
		}
		signed := []byte(parts[0] + "." + parts[1])
		sig, _ := base64.RawURLEncoding.DecodeString(parts[2])
		short, long := sha256.Sum256(signed), sha512.Sum384(signed)
		valid := map[string]bool{
			"ES256": verifyEC(p256, short[:], sig), "ES384": verifyEC(p384, long[:], sig), "EdDSA": ed25519.Verify(edPublic, signed, sig),
			"RS256": rsa.VerifyPKCS1v15(&rsaKey.PublicKey, crypto.SHA256, short[:], sig) == nil,
		}
		if !valid[algorithm] || fmt.Sprint(got) != "{"+algorithm+" k1 job job https://issuer.test}" {
			t.Errorf("%s: %+v, valid %t", algorithm, got, valid[algorithm])
		}
		party.Key = secret.New("not a key")
		if _, err := agent.ClientCredentials(t.Context(), party); !errors.Is(err, fault.Config) {
			t.Errorf("a bad key: %v", err)
		}
	}
}

func TestAnIssuerWithAPrivateAuthority(t *testing.T) {
	issuer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token":"t"}`) }))
	issuer.Config.ErrorLog = log.New(io.Discard, "", 0)
	issuer.StartTLS()
	defer issuer.Close()
	u, _ := url.Parse(issuer.URL)
	agent, party := &Agent{Transport: &http.Transport{}, Server: u}, Party{TokenEndpoint: issuer.URL}
	if _, err := agent.ClientCredentials(t.Context(), party); err == nil || !strings.Contains(fault.From(err, "").Hint(), "private authority") {
		t.Errorf("untrusted: %#v", err)
	}
	agent.Transport = issuer.Client().Transport
	if _, err := agent.ClientCredentials(t.Context(), party); err != nil {
		t.Errorf("trusted: %v", err)
	}
}

func TestNamesAreCaseSensitive(t *testing.T) {
	var got Issuer
	if !decode([]byte(`{"\u0069ssuer":"a","Issuer":"b","iſſuer":"c","TOKEN_ENDPOINT":"d"}`), &got) || got.ID != "a" || got.TokenEndpoint != "" {
		t.Errorf("got %+v", got)
	}
}

func TestWhereResourceMetadataIsSought(t *testing.T) {
	for server, want := range map[string]string{
		"": "@", "/": "@", "/?x=1": "@?x=1 @", "/a/mcp": "@/a/mcp @", "/mcp?x=1": "@/mcp?x=1 @/mcp @",
		"/mcp/": "@/mcp/ @/mcp @", "/mcp/?x=1": "@/mcp/?x=1 @/mcp/ @/mcp?x=1 @/mcp @",
	} {
		var asked []string
		agent, _ := onPaper("https://public.test"+server, func(_ http.ResponseWriter, r *http.Request) {
			asked = append(asked, strings.Replace(r.URL.RequestURI(), "/.well-known/oauth-protected-resource", "@", 1))
		})
		if _, err := agent.findResource(t.Context(), ""); err != nil || strings.Join(asked, " ") != want {
			t.Errorf("%q: asked for %s, %v", server, asked, err)
		}
	}
}

func TestAnIssuerWithTheDefaultGrantsRegisters(t *testing.T) {
	agent, _ := onPaper("https://public.test", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "refresh_token") || !strings.Contains(string(body), methodBasic) {
			http.Error(w, `{"error":"invalid_client_metadata"}`, http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `{"client_id":"c","client_secret":"s","client_secret_expires_at":2.8932768e9}`)
	})
	client, err := agent.Register(t.Context(), &Issuer{RegistrationEndpoint: "https://issuer.test"}, "http://127.0.0.1/", nil)
	if err != nil || client.Method != methodBasic || client.SecretExpiry.Unix() != 2893276800 {
		t.Errorf("got %+v, %v", client, err)
	}
}

func TestTheAuthorizationRequest(t *testing.T) {
	issuer := &Issuer{AuthorizationEndpoint: "https://issuer.test/a?p=1;2&flag&st%61te=old&prompt=login#f"}
	z := Authorize(issuer, Party{Asked: []string{OfflineAccess}}, "http://127.0.0.1/")
	u, _ := url.Parse(z.URL)
	if query := u.Query(); !strings.HasPrefix(u.RawQuery, "p=1;2&flag&prompt=login&") || u.Fragment != "" ||
		!slices.Equal(query["state"], []string{z.State}) || len(query["prompt"]) != 1 {
		t.Errorf("got %s", z.URL)
	}
	if random, _ := base64.RawURLEncoding.DecodeString(z.State); 8*len(random) < 160 { // RFC 6749, section 10.10
		t.Errorf("the state %s is short", z.State)
	}
}
