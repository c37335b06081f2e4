package auth

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/secret"
)

const (
	// lockTimeout is shorter than a server's default timeouts, so that the lock is what
	// a caller hears of.
	lockTimeout = 20 * time.Second
	saveTimeout = 15 * time.Second
)

var (
	errDamagedEntry = errors.New("its stored login is damaged")
	errLocked       = errors.New("its login is locked")
	errRefreshing   = fault.New(fault.Timeout, "the time ran out while its login was being refreshed").WithHint("try again")
	errStoreSilent  = fault.New(fault.Timeout, "the credential store did not answer within %s", saveTimeout).WithHint("check the store, and try again")
)

// lockedBy is the error for a wait for a lock that took too long.
func lockedBy(holder string) error {
	return fault.New(fault.Timeout, "%w by %s, which has not finished with it", errLocked, holder).
		WithHint("if that process is suspended, resume it with fg or kill -CONT, since ending it can lose the login; then try again")
}

// A slot is one key of a Store, and what this process alone knows about it.
type slot struct {
	store     Store
	key, name string
	users     atomic.Int32 // who hold it, and so keep it in its table
	recent    bool         // it has been held since the last sweep; the table's mutex guards this

	mu      sync.Mutex
	parsed  version // spares each call a parse
	unsaved version // stands in for the stored text, which could not be replaced
	// rejected is the access token that the server turned away.
	rejected Secret
	// failure is how the last renewal ended, and tried when that was.
	failure error
	tried   time.Time
}

// A version is the entry that a stored text stands for.
type version struct {
	text  Secret
	entry *entry
}

// load returns the entry, or nil.
func (sl *slot) load(ctx context.Context) (*entry, error) {
	v, err := sl.read(ctx)
	return v.entry, err
}

func (sl *slot) read(ctx context.Context) (version, error) {
	data, err := sl.store.Load(ctx, sl.key)
	if err != nil {
		return version{}, storeFailed(err)
	}
	sl.mu.Lock()
	defer sl.mu.Unlock()
	switch {
	case sl.unsaved.entry != nil && sl.unsaved.text.Reveal() == string(data):
		return sl.unsaved, nil
	case len(data) == 0:
		sl.parsed = version{}
	case sl.parsed.text.Reveal() != string(data):
		e, ok := parseEntry(data)
		if !ok {
			return version{}, fault.New(fault.Config, "%w, and was left as it is", errDamagedEntry).
				WithCommand("to remove it, ", "logout", sl.name)
		}
		sl.parsed = version{NewSecret(string(data)), e}
	}
	return sl.parsed, nil
}

func (sl *slot) lock(ctx context.Context) (func(), error) {
	if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	late := lockedBy("another call or process")
	ctx, cancel := awake.WithTimeout(ctx, lockTimeout, late)
	defer cancel()
	unlock, err := sl.store.Lock(ctx, sl.key)
	if err != nil && ctx.Err() != nil && !errors.Is(err, errLocked) && !errors.Is(err, errRefreshing) {
		return nil, interrupted(ctx, late)
	}
	return unlock, storeFailed(err)
}

// save stores e, or removes the entry if e is nil, even if ctx has ended. The key
// must be locked.
func (sl *slot) save(ctx context.Context, e *entry) error {
	ctx, cancel := awake.WithTimeout(context.WithoutCancel(ctx), saveTimeout, errStoreSilent)
	defer cancel()
	var data []byte
	var err error
	if e != nil {
		data, err = e.encode()
	}
	if err == nil {
		err = sl.store.Save(ctx, sl.key, data)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return errStoreSilent
	}
	if err != nil {
		return storeFailed(err, e.secrets(Server{})...)
	}
	sl.remember(version{})
	return nil
}

func (sl *slot) remember(unsaved version) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	sl.unsaved = unsaved
}

func (sl *slot) hasUnsaved() bool {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	return sl.unsaved.entry != nil
}

// update saves what change does to the entry, if there is one and it returns true.
func (sl *slot) update(ctx context.Context, change func(*entry) bool) error {
	unlock, err := sl.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := sl.load(ctx)
	if e == nil {
		return err
	}
	if changed := *e; change(&changed) {
		return sl.save(ctx, &changed)
	}
	return nil
}

// flush saves the unsaved entry, unless a login or a logout has overtaken it.
func (sl *slot) flush(ctx context.Context) error {
	if !sl.hasUnsaved() {
		return nil
	}
	unlock, err := sl.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := sl.load(ctx)
	if err != nil {
		return err
	}
	sl.mu.Lock()
	if sl.unsaved.entry != e {
		sl.unsaved, e = version{}, nil
	}
	sl.mu.Unlock()
	if e == nil {
		return nil
	}
	return sl.save(ctx, e)
}

func (sl *slot) reject(token Secret) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	sl.rejected = token
}

// storeFailed gives a kind to the error of an application's Store. A database's
// error may quote the value that it refused, and is then not kept.
func storeFailed(err error, secrets ...Secret) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if clean := secret.Scrub(err.Error(), unwrap(secrets)); clean != err.Error() {
		err = errors.New(clean)
	}
	return fault.Withhold(fault.From(err, fault.Transport).Kind, "the credential store failed", err)
}
