package gateway

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guard/records"
	statestore "github.com/mcprt/mcprt/state"
)

// A sessionStore keeps older clients' sessions in the database, for all replicas.
type sessionStore struct {
	sessions records.Table[sessionRecord] // by sessionKey.String
	// lists says when each of an owner's sessions expires. A session is listed for as long as it has a record.
	lists records.Table[map[string]time.Time]
	// changes is all that a replica polls, in one query. It has a record for each first letter
	// of an id, so that writers seldom meet.
	changes records.Table[sessionChanges]
	labels  *flow.Store
}

func newSessionStore(in statestore.Store, labels *flow.Store) sessionStore {
	return sessionStore{
		sessions: records.Table[sessionRecord]{Store: in, Name: "sessions", Version: 1},
		lists:    records.Table[map[string]time.Time]{Store: in, Name: "session lists", Version: 1},
		changes:  records.Table[sessionChanges]{Store: in, Name: "session changes", Version: 1},
		labels:   labels,
	}
}

// A sessionKey has its owner in it, so no other caller can find the session.
type sessionKey struct{ owner, id string }

func (k sessionKey) String() string { return k.owner + " " + k.id }

// group and brief are how [sessionChanges] names a session.
func (k sessionKey) group() string { return k.id[:1] }
func (k sessionKey) brief() string { return k.id[1:9] }

type sessionRecord struct {
	Protocol     string                  `json:"protocol"`
	Program      string                  `json:"program"`
	Capabilities *mcp.ClientCapabilities `json:"capabilities"`
	Roots        *mcp.RootCapabilities   `json:"roots"` // Capabilities does not encode this
	AuditID      string                  `json:"audit_id"`
	Timeout      time.Duration           `json:"timeout"`
	Expires      time.Time               `json:"expires"`

	Holders       []string           `json:"holders"` // the tags of its latest copies
	RootChanges   int                `json:"root_changes"`
	Subscriptions []string           `json:"subscriptions"`
	Forwarded     []forwardedMessage `json:"forwarded"`
	LastForwarded int                `json:"last_forwarded"`
}

// A forwardedMessage is a client's answer or cancellation, on its way to the copy that waits for it.
type forwardedMessage struct {
	Number  int       `json:"number"`
	From    string    `json:"from"`
	To      string    `json:"to"` // "" for every other copy
	Message []byte    `json:"message"`
	Expires time.Time `json:"expires"`
}

// sessionChanges counts changes, and names the sessions of the latest.
type sessionChanges struct {
	Count  int      `json:"count"`
	Latest []string `json:"latest"`
}

// concern reports whether the session may have changed since the count was seen.
func (c *sessionChanges) concern(key sessionKey, seen int) bool {
	if c == nil {
		return false
	}
	first := len(c.Latest) - (c.Count - seen)
	return first < 0 || first > len(c.Latest) || slices.Contains(c.Latest[first:], key.brief())
}

var (
	errNoSession    = fault.New(fault.NotFound, "the session has ended, or is not this token's")
	errSessionFull  = fault.New(fault.Capacity, "the session holds as much as max_request_size allows")
	errSessionsBusy = fault.New(fault.Capacity, "this client has all of its max_sessions in use")
)

func (r *sessionRecord) isLive() bool { return r != nil && time.Now().Before(r.Expires) }

// slack is how much longer than it must a session is kept, so that few requests are writes.
func (r *sessionRecord) slack() time.Duration { return r.Timeout / 10 }

// labelsLast is longer than any time that the session may have left.
func (r *sessionRecord) labelsLast() time.Duration { return 2 * r.Timeout }

// size is roughly that of the parts which a client can add to.
func (r *sessionRecord) size() (size int) {
	const each = 128
	for _, l := range r.Forwarded {
		size += len(l.Message) + each
	}
	for _, uri := range r.Subscriptions {
		size += len(uri) + each
	}
	return size
}

func lastOf[T any](n int, items []T) []T { return items[max(0, len(items)-n):] }

// create stores a new session. At the limit it ends the one that expires first, of those that are not busy.
func (t *sessionStore) create(ctx context.Context, key sessionKey, record *sessionRecord, limit int, isBusy func(id string) bool) error {
	for {
		var idlest string
		err := t.relist(ctx, key.owner, func(list map[string]time.Time) error {
			if idlest = ""; len(list) < limit {
				list[key.id] = record.Expires
				return nil
			}
			for id, expires := range list {
				if (idlest == "" || expires.Before(list[idlest])) && !isBusy(id) {
					idlest = id
				}
			}
			if idlest == "" {
				return errSessionsBusy
			}
			return nil
		})
		if err != nil {
			return err
		} else if idlest == "" {
			return t.sessions.Update(ctx, key.String(), func(*sessionRecord) (*sessionRecord, error) { return record, nil })
		} else if err := t.end(ctx, sessionKey{key.owner, idlest}); err != nil {
			return err
		}
	}
}

func (t *sessionStore) relist(ctx context.Context, owner string, change func(map[string]time.Time) error) error {
	return t.lists.Update(ctx, owner, func(old *map[string]time.Time) (*map[string]time.Time, error) {
		list := map[string]time.Time{}
		if old != nil {
			maps.Copy(list, *old)
		}
		if err := change(list); err != nil || len(list) == 0 {
			return nil, err
		}
		return &list, nil
	})
}

// update changes a session that has not ended, and returns the result. If nothing changes, it costs one query.
func (t *sessionStore) update(ctx context.Context, key sessionKey, change func(*sessionRecord) error) (record *sessionRecord, _ error) {
	err := t.sessions.Update(ctx, key.String(), func(found *sessionRecord) (*sessionRecord, error) {
		if record = found; !found.isLive() {
			return nil, errNoSession
		}
		return found, change(found)
	})
	return record, err
}

// publish is update for a change that the other replicas must act on.
func (t *sessionStore) publish(ctx context.Context, key sessionKey, change func(*sessionRecord) error) error {
	ctx = context.WithoutCancel(ctx) // both writes, even if the client goes
	if _, err := t.update(ctx, key, change); err != nil {
		return err
	}
	return t.announce(ctx, key)
}

func (t *sessionStore) announce(ctx context.Context, key sessionKey) error {
	return t.changes.Update(ctx, key.group(), func(old *sessionChanges) (*sessionChanges, error) {
		if old == nil {
			old = &sessionChanges{}
		}
		return &sessionChanges{old.Count + 1, lastOf(32, append(old.Latest, key.brief()))}, nil
	})
}

// renew keeps a session until then. Its labels come first, since it must never outlast them.
func (t *sessionStore) renew(ctx context.Context, key sessionKey, record *sessionRecord, until time.Time) error {
	if _, err := t.labels.SharedSession(key.String(), record.labelsLast()).Labels(ctx); err != nil {
		return err
	}
	_, err := t.update(ctx, key, func(r *sessionRecord) error {
		if until.After(r.Expires) {
			r.Expires = until
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.relist(ctx, key.owner, func(list map[string]time.Time) error {
		if _, ok := list[key.id]; ok {
			list[key.id] = until
		}
		return nil
	})
}

// end leaves the labels to expire, since another replica may be about to read them for a call.
func (t *sessionStore) end(ctx context.Context, key sessionKey) error {
	ctx = context.WithoutCancel(ctx)
	if err := t.sessions.Update(ctx, key.String(), func(*sessionRecord) (*sessionRecord, error) { return nil, nil }); err != nil {
		return err
	} else if err := t.announce(ctx, key); err != nil {
		return err
	}
	return t.relist(ctx, key.owner, func(list map[string]time.Time) error {
		delete(list, key.id)
		return nil
	})
}

// sweep removes the sessions that have expired. A later sweep removes any that this one fails to.
func (t *sessionStore) sweep(ctx context.Context) {
	lists, _ := t.lists.All(ctx)
	for owner, list := range lists {
		for id, expires := range *list {
			if key := (sessionKey{owner, id}); time.Now().After(expires) {
				if record, err := t.sessions.Load(ctx, key.String()); err == nil && !record.isLive() {
					_ = t.end(ctx, key)
				}
			}
		}
	}
}
