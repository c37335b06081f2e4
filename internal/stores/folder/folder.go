// Package folder keeps what a gateway's replicas share besides records: their secrets, the
// nonces that are spent, and full results.
package folder

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"time"
)

// A Store is a folder, or a database. Any number of processes may share it. A client is a name
// with any bytes, or "" for the gateway's own user.
type Store interface {
	// Secret returns a secret, and where it is kept. The first process that asks makes it, with [NewSecret].
	Secret(ctx context.Context, name string) (text, place string, _ error)
	// ReplaceToken gives the secret [Token] a new text.
	ReplaceToken(ctx context.Context) error
	// Spend marks a nonce as used, and reports whether it was unused.
	Spend(ctx context.Context, nonce string) (unused bool, _ error)
	// Save stores a client's result under an id from [NewID]. It removes that client's oldest
	// other results, until all fit in room and there are at most [MaxResults].
	Save(ctx context.Context, client, id string, content []byte, room int64) error
	// Open returns a result that is younger than ttl, or else fs.ErrNotExist. ctx is for its reads too.
	Open(ctx context.Context, client, id string, ttl time.Duration) (Result, error)
	// Sweep removes the nonces and the results that are older than their TTLs, as far as it can.
	Sweep(ctx context.Context, nonceTTL, resultTTL time.Duration)
}

// A Result is an open result. A read costs only what it reads. It is for one goroutine, which must close it.
type Result interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// MaxResults bounds each client's results, and so the work of removing old results.
const MaxResults = 1000

// IDLength is short enough for the marker that names a result to fit in the smallest max_text_chars.
const IDLength = 16

// NewID returns the id for a result.
func NewID() string { return rand.Text()[:IDLength] }

// NewSecret returns the text for a secret.
func NewSecret() string { return rand.Text() + rand.Text() }

// IsID reports whether text may be from [NewID].
func IsID(text string) bool { return len(text) == IDLength && isRandom(text) }

// isRandom reports whether text may be from [rand.Text], and so is a name that the gateway made.
func isRandom(text string) bool {
	return len(text) >= IDLength && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// The names of the secrets: the default token, and the key that seals a requestState.
const (
	Token = "token"
	Key   = "key"
)
