package oauthtest

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// ChangeNonces makes the issuer and the resource each demand a new DPoP nonce.
func (s *Issuer) ChangeNonces() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nonce = rand.Text()
}

// checkProof returns the thumbprint of the key in r's DPoP proof, or else an error code.
// token is the access token that r carries, or "". The mutex must be held.
func (s *Issuer) checkProof(w http.ResponseWriter, r *http.Request, token string) (thumbprint, code string) {
	const invalid = "invalid_dpop_proof"
	algorithms := []jose.SignatureAlgorithm{jose.ES256}
	if listed := s.listed("dpop_signing_alg_values_supported"); listed != nil {
		algorithms = []jose.SignatureAlgorithm{jose.SignatureAlgorithm(listed[0])}
	}
	proof, err := jose.ParseSignedCompact(r.Header.Get("DPoP"), algorithms)
	if err != nil {
		return "", invalid
	}
	header := proof.Signatures[0].Protected
	key := header.JSONWebKey
	if key == nil || !key.IsPublic() || header.ExtraHeaders["typ"] != "dpop+jwt" {
		return "", invalid
	}
	var claims struct {
		Jti, Htm, Htu, Ath, Nonce string
		Iat                       int64
	}
	var hash string
	if sum := sha256.Sum256([]byte(token)); token != "" {
		hash = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	payload, err := proof.Verify(key)
	if err != nil || json.Unmarshal(payload, &claims) != nil || s.proofs[claims.Jti] || claims.Ath != hash ||
		claims.Htm != r.Method || claims.Htu != "http://"+r.Host+r.URL.Path || time.Since(time.Unix(claims.Iat, 0)).Abs() > time.Minute {
		return "", invalid
	}
	s.proofs[claims.Jti] = true
	if want := s.nonce + r.URL.Path; s.nonce != "" && claims.Nonce != want {
		s.counts["use_dpop_nonce"]++
		w.Header().Set("DPoP-Nonce", want)
		return "", "use_dpop_nonce"
	}
	sum, _ := key.Thumbprint(crypto.SHA256) // the key has verified a signature
	return string(sum), ""
}
