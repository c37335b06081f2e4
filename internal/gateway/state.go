package gateway

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	shared "github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A state is what a 2026-07-28 client carries from one round of a call to the next.
// It is encrypted, since a server's own state may hold what the client must not see.
type state struct {
	Nonce   string    `json:"nonce"`
	Expires time.Time `json:"expires"`
	// Waiting names a call that waits in one process. If it is "", Pause says where to go on.
	Waiting string     `json:"parked,omitempty"`
	Pause   core.Pause `json:"pause"`
}

func (s state) isLate() bool { return time.Now().After(s.Expires) }

var errForeignState = errors.New("the requestState is not one that this gateway gave this client for this tool and these arguments")

func (r *request) seal(s state) (string, error) {
	aead, err := r.client.gateway.folder.cipher()
	if err != nil {
		return "", err
	}
	s.Nonce, s.Expires = rand.Text(), time.Now().Add(answerTimeout)
	plain, err := rawjson.Marshal(s)
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, r.binding())), err
}

func (r *request) unseal(text string) (s state, _ error) {
	aead, err := r.client.gateway.folder.cipher()
	if err != nil {
		return s, err
	}
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil {
		return s, errForeignState
	}
	if plain, err := aead.Open(nil, nil, sealed, r.binding()); err != nil || json.Unmarshal(plain, &s) != nil {
		return s, errForeignState
	}
	if s.isLate() && s.Waiting == "" && (s.Pause.Asked == "" || s.Pause.Rounds > 0) {
		return s, fault.AfterSend(fault.New(fault.Timeout, "the answer came more than %s after the question", answerTimeout))
	}
	return s, nil
}

// binding returns the client, request and arguments that a state is valid for. The
// arguments are normalized, since a client may encode them differently the next time.
func (r *request) binding() []byte {
	canonical := json.RawMessage("{}") // there may be none; what is not an object starts no call
	if rawjson.IsObject(r.asked.Arguments) {
		canonical = rawjson.Canonical(r.asked.Arguments)
	}
	return fmt.Appendf(nil, "%q %q %q %q %x", r.client.name, r.asked.Method, r.asked.Integration, r.asked.Name, sha256.Sum256(canonical))
}

// cipher returns the cipher for states, which all replicas that share the folder have.
func (f *folder) cipher() (cipher.AEAD, error) {
	secret, _, err := f.Secret(context.Background(), shared.Key)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256([]byte(secret))
	block, _ := aes.NewCipher(key[:]) // the size is right
	return cipher.NewGCMWithRandomNonce(block)
}
