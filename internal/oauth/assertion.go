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
	"github.com/mcprt/mcprt/internal/secret"
)

const assertionLifetime = 5 * time.Minute

// assertion signs the JWT of private_key_jwt (RFC 7523). Its audience is the
// issuer: a token endpoint's URL could be claimed by another issuer's metadata.
func (p Party) assertion() (string, error) {
	now := time.Now()
	signed, ok := sign(p.Key, p.KeyID, new(jose.SignerOptions).WithType("JWT"), map[string]any{
		"iss": p.ID, "sub": p.ID, "aud": p.ownName(), "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionLifetime).Unix(),
	})
	if !ok {
		return "", fault.New(fault.Config, "the client's private key cannot be used").
			WithHint("give an unencrypted RSA, P-256, P-384 or Ed25519 key in PEM")
	}
	return signed, nil
}

// sign makes a JWT with a private key in PEM. It gives no reason for a failure, which could quote the key.
func sign(text secret.Text, keyID string, options *jose.SignerOptions, claims map[string]any) (signed string, ok bool) {
	key := parseKey(text.Reveal())
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithmFor(key), Key: jose.JSONWebKey{Key: key, KeyID: keyID}}, options)
	if err == nil {
		signed, err = jwt.Signed(signer).Claims(claims).Serialize()
	}
	return signed, err == nil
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
