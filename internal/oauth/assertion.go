package oauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

const assertionLifetime = 5 * time.Minute

// assertion signs the JWT of private_key_jwt (RFC 7523). Its audience is the
// issuer: a token endpoint's URL could be claimed by another issuer's metadata.
func (p Party) assertion() (string, error) {
	unusable := fault.New(fault.Config, "the client's private key cannot be used").
		WithHint("give an unencrypted RSA, P-256, P-384 or Ed25519 key in PEM")
	algorithm, sign := signer(parseKey(p.Key.Reveal()))
	if sign == nil {
		return "", unusable
	}
	header := map[string]any{"alg": algorithm, "typ": "JWT"}
	if p.KeyID != "" {
		header["kid"] = p.KeyID
	}
	now := time.Now()
	signed := segment(header) + "." + segment(map[string]any{
		"iss": p.ID, "sub": p.ID, "aud": p.Issuer, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionLifetime).Unix(),
	})
	signature, err := sign([]byte(signed))
	if err != nil {
		return "", unusable
	}
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature), nil
}

func segment(fields map[string]any) string {
	data, _ := json.Marshal(fields) // only strings and numbers
	return base64.RawURLEncoding.EncodeToString(data)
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

// signer returns the JWS algorithm for key and its signing function, or nil.
func signer(key any) (string, func([]byte) ([]byte, error)) {
	digest := func(hash crypto.Hash, data []byte) []byte {
		h := hash.New()
		h.Write(data)
		return h.Sum(nil)
	}
	switch key := key.(type) {
	case ed25519.PrivateKey:
		return "EdDSA", func(data []byte) ([]byte, error) { return ed25519.Sign(key, data), nil }
	case *rsa.PrivateKey:
		return "RS256", func(data []byte) ([]byte, error) {
			return rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest(crypto.SHA256, data))
		}
	case *ecdsa.PrivateKey:
		algorithm, hash := "ES256", crypto.SHA256
		if bits := key.Params().BitSize; bits == 384 {
			algorithm, hash = "ES384", crypto.SHA384
		} else if bits != 256 {
			break
		}
		return algorithm, func(data []byte) ([]byte, error) {
			r, s, err := ecdsa.Sign(rand.Reader, key, digest(hash, data))
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, hash.Size())), s.FillBytes(make([]byte, hash.Size()))...), nil
		}
	}
	return "", nil
}
