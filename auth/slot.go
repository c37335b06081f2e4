package auth

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/secret"
)

// A slot is one key of a Store. No caller holds the locks of two slots at once, since
// each lock may take a connection from a small pool.
type slot struct {
	store Store
	key   string
}

func (s slot) lock(ctx context.Context) (func(), error) {
	if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	late := lockedBy("another call or process")
	ctx, cancel := awake.WithTimeout(ctx, lockTimeout, late)
	defer cancel()
	unlock, err := s.store.Lock(ctx, s.key)
	if err != nil && ctx.Err() != nil && !errors.Is(err, errLocked) && !errors.Is(err, errRefreshing) {
		return nil, interrupted(ctx, late)
	}
	return unlock, storeFailed(err)
}

// write stores data, which holds the secrets, even if ctx has ended. The key must be locked.
func (s slot) write(ctx context.Context, data []byte, secrets []Secret) error {
	ctx, cancel := awake.WithTimeout(context.WithoutCancel(ctx), saveTimeout, errStoreSilent)
	defer cancel()
	err := s.store.Save(ctx, s.key, data)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return errStoreSilent
	}
	return storeFailed(err, secrets...)
}

// recordVersion is the version of the records that are not logins: registrations and pending logins.
const recordVersion = 1

type record[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// loadRecord returns the zero T if there is no record. A damaged record counts as none, since a new one can be made.
func loadRecord[T any](ctx context.Context, s slot) (none T, _ error) {
	data, err := s.store.Load(ctx, s.key)
	if err != nil {
		return none, storeFailed(err)
	}
	var r record[T]
	damaged := json.Unmarshal(data, &r) != nil
	switch {
	case r.Version > recordVersion:
		return none, fault.New(fault.Config, "the stored record %q has format version %d, and this mcprt knows only %d", s.key, r.Version, recordVersion).
			WithHint("upgrade mcprt")
	case damaged:
		return none, nil
	}
	return r.Value, nil
}

func saveRecord[T any](ctx context.Context, s slot, value T, secrets []Secret) error {
	data, err := json.Marshal(record[T]{recordVersion, value})
	if err != nil {
		return storeFailed(err)
	}
	return s.write(ctx, data, secrets)
}

// storeFailed gives a kind to the error of an application's Store. A database's error
// may quote the value that it refused, so the secrets are removed from it.
func storeFailed(err error, secrets ...Secret) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fault.Error](err); ok && known.Kind != fault.NotEnabled {
		return known
	}
	if errors.Is(err, fault.NotEnabled) { // callers take that kind for "not logged in"
		err = errors.New(err.Error())
	}
	if clean := secret.Scrub(err.Error(), unwrap(secrets)); clean != err.Error() {
		err = errors.New(clean)
	}
	return fault.Withhold(fault.From(err, fault.Transport).Kind, "the credential store failed", err)
}
