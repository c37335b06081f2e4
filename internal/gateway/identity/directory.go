package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/records"
	"github.com/mcprt/mcprt/state"
)

const (
	// trustStored is how long a stored token is taken from memory, should word of a change be lost.
	trustStored = time.Minute
	// A generation of remembered tokens ends at this size or age. Two generations are kept.
	generationSize, generationAge = 1 << 15, 2 * time.Minute
	keptChanges                   = 256
	storeTimeout                  = 5 * time.Second
)

// A Directory knows a gateway's callers. Replicas that share its store agree. It is safe for concurrent use.
type Directory struct {
	clients records.Table[clientRecord]
	people  records.Table[personRecord]
	changes records.Table[changeLog]
	rates   records.Table[usage]

	transport http.RoundTripper
	warn      func(error)
	issuer    atomic.Pointer[issuer] // nil without [gateway.oidc]

	mu           sync.Mutex
	newer, older map[[sha256.Size]byte]known
	turned       time.Time
	epoch        int   // grows whenever a stored token may have changed
	seenChanges  int64 // the log's Count at the last poll
}

// A known is a token that has been checked.
type known struct {
	caller *Caller
	issuer *issuer
	keys   *keySet // those that checked an access token
	epoch  int
	at     time.Time
}

// A changeLog lets a replica learn of every revocation by reading one record.
type changeLog struct {
	Count    int64    `json:"count"`
	Accounts []string `json:"accounts"` // of the latest changes, oldest first
}

// New returns a directory without an issuer. It does no I/O. warn is told when the issuer fails.
func New(store state.Store, transport http.RoundTripper, warn func(error)) *Directory {
	return &Directory{
		clients:   records.Table[clientRecord]{Store: store, Name: "clients", Version: 1},
		people:    records.Table[personRecord]{Store: store, Name: "people", Version: 1},
		changes:   records.Table[changeLog]{Store: store, Name: "revocations", Version: 1},
		rates:     records.Table[usage]{Store: store, Name: "rates", Version: 1},
		transport: transport, warn: warn, newer: map[[sha256.Size]byte]known{},
	}
}

// Configure sets the issuer, or none for nil. It reports whether that voids the tokens of an earlier one.
func (d *Directory) Configure(oidc *config.OIDC, clientID string) (voided bool) {
	old := d.issuer.Load()
	if oidc == nil {
		d.issuer.Store(nil)
		return old != nil
	}
	if old != nil && old.clientID == clientID && reflect.DeepEqual(old.OIDC, oidc) {
		return false
	}
	next := &issuer{OIDC: oidc, clientID: clientID, source: newKeySource(oidc.Issuer, d.transport, d.warn)}
	if old != nil && old.Issuer == oidc.Issuer {
		next.source = old.source // the issuer may be down
	}
	d.issuer.Store(next)
	return old != nil && (old.Issuer != oidc.Issuer || old.Audience != oidc.Audience || old.GroupsClaim != oidc.GroupsClaim)
}

// Identify returns the holder of a bearer token. For a token in use it checks no signature, and reads no record.
func (d *Directory) Identify(ctx context.Context, token string) (*Caller, error) {
	digest, from := sha256.Sum256([]byte(token)), d.issuer.Load()
	k, epoch := d.recall(digest)
	switch {
	case k.caller == nil, k.issuer != from, !k.caller.Expires.IsZero() && time.Now().After(k.caller.Expires):
	case k.keys == nil && k.epoch == epoch && time.Since(k.at) < trustStored:
		return k.caller, nil
	case k.keys != nil:
		if keys, _ := from.source.current(ctx); keys == k.keys { // a failure is met again below
			return k.caller, nil
		}
	}

	k = known{issuer: from, epoch: epoch, at: time.Now()}
	var err error
	switch client, person := ownerOf(token, clientPrefix), ownerOf(token, personalPrefix); {
	case client != "":
		k.caller, err = d.findClient(ctx, client, hashOf(token))
	case from == nil:
		err = errUnknown
	case person != "":
		k.caller, err = d.findPersonal(ctx, person, hashOf(token))
	default:
		var said claims
		if said, k.keys, err = from.verifyAccess(ctx, token); err == nil {
			k.caller, err = d.personOf(ctx, from, said, false)
		}
	}
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keep(digest, k)
	return k.caller, nil
}

func (d *Directory) recall(digest [sha256.Size]byte) (_ known, epoch int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	k, ok := d.newer[digest]
	if !ok {
		if k, ok = d.older[digest]; ok {
			d.keep(digest, k)
		}
	}
	return k, d.epoch
}

// keep remembers a token. d.mu is held.
func (d *Directory) keep(digest [sha256.Size]byte, k known) {
	if len(d.newer) >= generationSize {
		d.nextGeneration()
	}
	d.newer[digest] = k
}

// nextGeneration forgets the tokens that have not been used for a generation. d.mu is held.
func (d *Directory) nextGeneration() {
	d.newer, d.older, d.turned = map[[sha256.Size]byte]known{}, d.newer, time.Now()
}

// IsRevoked reports whether the store says that a caller's token is gone, or now has other groups.
func (d *Directory) IsRevoked(ctx context.Context, c *Caller) bool {
	var now *Caller
	var err error
	switch {
	case c.hash == "":
		return false
	case c.IsPerson:
		now, err = d.findPersonal(ctx, c.ID, c.hash)
	default:
		now, err = d.findClient(ctx, c.Name, c.hash)
	}
	return errors.Is(err, fault.Authorization) || err == nil && now.key != c.key
}

// Poll returns the accounts whose stored tokens or logins have changed since the last poll, in any process.
// While it cannot read the store, no stored token is taken from memory.
func (d *Directory) Poll(ctx context.Context) (accounts []string) {
	log, err := load(ctx, d.changes, "log")
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.turned) > generationAge {
		d.nextGeneration()
	}
	if err != nil {
		d.epoch++
	} else if log != nil && log.Count != d.seenChanges {
		accounts = log.Accounts
		if n := log.Count - d.seenChanges; 0 < n && n < int64(len(accounts)) {
			accounts = accounts[len(accounts)-int(n):]
		}
		d.epoch, d.seenChanges = d.epoch+1, log.Count
	}
	return accounts
}

// Announce tells every replica that an account's stored tokens or logins have changed.
func (d *Directory) Announce(ctx context.Context, account string) error {
	d.mu.Lock()
	d.epoch++
	d.mu.Unlock()
	return update(context.WithoutCancel(ctx), d.changes, "log", func(log *changeLog) (*changeLog, error) {
		if log == nil {
			log = &changeLog{}
		}
		return &changeLog{log.Count + 1, append(log.Accounts[max(len(log.Accounts)-keptChanges+1, 0):], account)}, nil
	})
}

// load and update do not wait long for a store that has stopped answering.
func load[T any](ctx context.Context, table records.Table[T], key string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, err := table.Load(ctx, key)
	if errors.Is(err, fault.Authorization) { // the store's own login has failed, and not the caller's
		err = fault.New(fault.Config, "%s", err.Error())
	}
	return record, err
}

func update[T any](ctx context.Context, table records.Table[T], key string, change func(*T) (*T, error)) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return table.Update(ctx, key, change)
}
