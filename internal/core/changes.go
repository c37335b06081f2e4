package core

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/files"
)

// pollInterval is how often Changes looks at the files. The system's file events would
// miss network disks and the targets of links.
const pollInterval = 500 * time.Millisecond

// Changes returns a channel that gets a value when the session's tools may have changed.
// The channel is closed when ctx ends or the core is closed. The store of logins is not
// polled: it is read again only when the config or the store's own file has changed.
func (s *Session) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	ctx, first, end, err := s.begin(ctx)
	if err != nil {
		close(changes)
		return changes
	}
	s.core.listeners.add(changes, s.account.Key)
	logins := s.core.loginsStamp()
	last := first.versions(ctx, nil)
	go func() {
		defer end()
		defer close(changes)
		defer s.core.listeners.remove(changes)
		for {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				return
			}
			known := last
			if stamp := s.core.loginsStamp(); !stamp.Equal(logins) {
				logins, known = stamp, nil
			}
			now := s.newCall().versions(ctx, known)
			if !maps.EqualFunc(now, last, version.equal) {
				signal(changes)
			}
			last = now
		}
	}()
	return changes
}

// loginsStamp returns the stamp of the store's file. It never changes if the store has no file.
func (c *Core) loginsStamp() files.Stamp {
	if store, ok := c.oauth.Store.(interface{ File() string }); ok {
		return files.StampOf(store.File())
	}
	return files.Stamp{}
}

// A version is everything on this machine that an integration's tools depend on.
type version struct {
	config   *snapshot
	module   files.Stamp
	endpoint string // its digest, or why there is none
	login    string // its identity, or why there is none
}

func (v version) equal(w version) bool {
	return v.config == w.config && v.module.Equal(w.module) && v.endpoint == w.endpoint && v.login == w.login
}

// versions returns the version of each integration. known holds earlier versions whose logins still hold.
func (c *Call) versions(ctx context.Context, known map[string]version) map[string]version {
	all := map[string]version{"": {config: c.config}}
	for _, name := range c.names() {
		all[name] = c.version(ctx, c.find(name), known)
	}
	return all
}

// version returns the version of in, which may be nil.
func (c *Call) version(ctx context.Context, in *integration, known map[string]version) version {
	v := version{config: c.config}
	if in != nil && in.skill != nil && in.skill.Read == nil {
		v.module = files.StampOf(in.skill.Path)
	}
	if in == nil || in.server == nil {
		return v
	}
	e, err := c.endpoint(in.server)
	if err != nil {
		v.endpoint = err.Error()
		return v
	}
	v.endpoint = e.Digest
	if earlier := known[in.name]; earlier.config == v.config && earlier.endpoint == v.endpoint {
		v.login = earlier.login
	} else if server := c.server(ctx, in.name); server.err != nil {
		v.login = server.err.Error()
	} else {
		v.login = server.identity
	}
	return v
}

// announceChange signals every channel from [Session.Changes] that is for the session's account.
func (s *Session) announceChange() { s.core.listeners.tell(s.account.Key) }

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
