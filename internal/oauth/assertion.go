package oauth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/mcprt/mcprt/internal/fault"
)

const assertionLifetime = 5 * time.Minute

// assertion signs the JWT of private_key_jwt (RFC 7523). Its audience is the
// issuer: a token endpoint's URL could be claimed by another issuer's metadata.
func (p Party) assertion() (string, error) {
	unusable := fault.New(fault.Config, "the client's private key cannot be used").
		WithHint("give an unencrypted RSA, P-256, P-384 or Ed25519 key in PEM")
	key := parseKey(p.Key.Reveal())
	signingKey := jose.SigningKey{Algorithm: algorithmFor(key), Key: jose.JSONWebKey{Key: key, KeyID: p.KeyID}}
	signer, err := jose.NewSigner(signingKey, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", unusable
	}
	now := time.Now()
	signed, err := jwt.Signed(signer).Claims(map[string]any{
		"iss": p.ID, "sub": p.ID, "aud": p.Issuer, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionLifetime).Unix(),
	}).Serialize()
	if err != nil {
		return "", unusable
	}
	return signed, nil
}

// parseKey returns the first private key in text, or nil.
func parseKey(text string) any {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
			return key
		}
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key
		}
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key
		}
	}
	return nil
}

// algorithmFor returns the JWS algorithm for key, or "" if mcprt has none.
func algorithmFor(key any) jose.SignatureAlgorithm {
	switch key := key.(type) {
	case ed25519.PrivateKey:
		return jose.EdDSA
	case *rsa.PrivateKey:
		return jose.RS256
	case *ecdsa.PrivateKey:
		return map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384}[key.Params().BitSize]
	}
	return ""
}
