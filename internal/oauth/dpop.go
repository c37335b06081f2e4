package oauth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

// NewProofKey returns a private key in PEM for DPoP (RFC 9449). Its algorithm is in each of
// the lists that is not empty. If no algorithm of mcprt's is, the key is for ES256.
func NewProofKey(lists ...[]string) secret.Text {
	taken := func(algorithm string) bool {
		return !slices.ContainsFunc(lists, func(list []string) bool { return len(list) > 0 && !slices.Contains(list, algorithm) })
	}
	// With the system's random numbers and these sizes, neither generating nor encoding can fail.
	var key any
	switch {
	case !taken("ES256") && taken("EdDSA"):
		_, key, _ = ed25519.GenerateKey(rand.Reader)
	case !taken("ES256") && taken("ES384"):
		key, _ = ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	case !taken("ES256") && taken("RS256"):
		key, _ = rsa.GenerateKey(rand.Reader, 2048)
	default:
		key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return secret.New(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}

// A Nonce is the value that one issuer or server last asked to see in DPoP proofs. The zero
// Nonce has no value. Any number of goroutines may use a Nonce.
type Nonce struct{ latest atomic.Pointer[string] }

// Take remembers the nonce in a response's header, and reports whether there is one.
func (n *Nonce) Take(header http.Header) bool {
	value := header.Get("DPoP-Nonce")
	if value != "" {
		n.latest.Store(&value)
	}
	return value != ""
}

// Prove adds a DPoP proof to req, which can then be sent once. token is the access token that
// req carries, and is zero in a request to an issuer.
func Prove(req *http.Request, key, token secret.Text, nonce *Nonce) error {
	claims := map[string]any{
		"jti": rand.Text(), "iat": time.Now().Unix(), "htm": req.Method,
		"htu": req.URL.Scheme + "://" + req.URL.Host + cmp.Or(req.URL.EscapedPath(), "/"),
	}
	if !token.IsZero() {
		sum := sha256.Sum256([]byte(token.Reveal()))
		claims["ath"] = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	if value := nonce.latest.Load(); value != nil {
		claims["nonce"] = *value
	}
	proof, ok := sign(key, "", (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"), claims)
	if !ok {
		return fault.New(fault.Authorization, "the DPoP key of the stored login is damaged").WithHint("log in again")
	}
	req.Header.Set("DPoP", proof)
	return nil
}
