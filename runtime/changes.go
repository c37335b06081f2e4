package runtime

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/files"
)

// pollInterval is how often Changes looks at the files and the logins. Polling was
// chosen over the system's file events, which miss network disks, the targets of
// links, and any [Options.Store].
const pollInterval = 500 * time.Millisecond

// Changes returns a channel that gets a value when the account's tools may have
// changed: with the config, a skill or a login, on a listed server's notice, or when
// a tool set would try a failed server again. List them again to see. Values do not
// pile up. The channel is closed when ctx ends or the runtime is closed.
//
// Calls need none of this, since each uses the files as they are.
func (r *Runtime) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		close(changes)
		return changes
	}
	r.listeners.add(changes, r.account.Key)
	last := r.versions()
	go func() {
		defer leave()
		defer close(changes)
		defer r.listeners.remove(changes)
		for {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				return
			}
			if now := r.versions(); !maps.EqualFunc(now, last, version.equal) {
				last = now
				signal(changes)
			}
		}
	}()
	return changes
}

// A version is all on this machine that an integration's tools depend on.
type version struct {
	setup       *setup
	module      files.Stamp
	credentials string // the endpoint and the identity, or why there are none
}

func (v version) equal(w version) bool {
	return v.setup == w.setup && v.module.Equal(w.module) && v.credentials == w.credentials
}

func (r *Runtime) versions() map[string]version {
	r = r.now()
	all := map[string]version{"": {setup: r.setup}}
	for _, name := range r.names() {
		all[name] = r.version(r.find(name))
	}
	return all
}

// version takes nil for an integration that does not exist.
func (r *Runtime) version(in *integration) version {
	v := version{setup: r.setup}
	if in != nil && in.skill != nil && in.skill.Read == nil {
		v.module = files.StampOf(in.skill.Path)
	}
	if in != nil && in.server != nil {
		if endpoint, user, err := r.reach(in.server); err != nil {
			v.credentials = err.Error()
		} else {
			v.credentials = endpoint.Digest + user.Identity
		}
	}
	return v
}

// listeners holds the channels of Changes, with the key of each one's account.
type listeners struct {
	mu  sync.Mutex
	all map[chan struct{}]string
}

func (l *listeners) add(changes chan struct{}, account string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all == nil {
		l.all = map[chan struct{}]string{}
	}
	l.all[changes] = account
}

func (l *listeners) remove(changes chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.all, changes)
}

func (l *listeners) tell(account string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for changes, key := range l.all {
		if key == account {
			signal(changes)
		}
	}
}

func signal(changes chan struct{}) {
	select {
	case changes <- struct{}{}:
	default:
	}
}
