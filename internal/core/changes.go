package core

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A Change is a set of lists that may have changed.
type Change = upstream.Change

// The lists that can change.
const (
	ToolsChanged     = upstream.ToolsChanged
	PromptsChanged   = upstream.PromptsChanged
	ResourcesChanged = upstream.ResourcesChanged
	AllChanged       = ToolsChanged | PromptsChanged | ResourcesChanged
)

// A Watcher learns when some of a session's lists may have changed.
type Watcher struct {
	// C gets a value after a change. It is closed when the watch ends.
	C chan struct{}

	session *Session
	due     chan struct{} // gets a value when its poller has seen a change
	wanted  Change
	changed atomic.Uint32
}

// Take returns the lists that may have changed since Take was last called.
func (w *Watcher) Take() Change { return Change(w.changed.Swap(0)) }

func (w *Watcher) tell(what Change) {
	if what&w.wanted == 0 {
		return
	}
	w.changed.Or(uint32(what))
	select {
	case w.C <- struct{}{}:
	default:
	}
}

// Watch watches the wanted lists until ctx ends or the core is closed. The store of logins is
// not polled: it is read again only when the config or the store's own file has changed.
func (s *Session) Watch(ctx context.Context, wanted Change) *Watcher {
	w := &Watcher{C: make(chan struct{}, 1), session: s, due: make(chan struct{}, 1), wanted: wanted}
	ctx, first, end, err := s.begin(ctx)
	if err != nil {
		close(w.C)
		return w
	}
	s.core.listeners.add(w)
	logins := s.core.loginsStamp()
	last, lastAccept := first.versions(ctx, nil), first.lastAccept(ctx)
	go func() {
		defer end()
		defer close(w.C)
		defer s.core.listeners.remove(w)
		for {
			select {
			case <-w.due:
			case <-ctx.Done():
				return
			}
			known := last
			if stamp := s.core.loginsStamp(); !stamp.Equal(logins) {
				logins, known = stamp, nil
			}
			c := s.newCall()
			now, accept := c.versions(ctx, known), c.lastAccept(ctx)
			if !maps.EqualFunc(now, last, version.equal) {
				w.tell(AllChanged)
			} else if accept != lastAccept {
				w.tell(ToolsChanged)
			}
			last, lastAccept = now, accept
		}
	}()
	return w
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
	module   map[string]files.Stamp // of each file, by path
	endpoint string                 // its digest, or why there is none
	login    string                 // its identity, or why there is none
}

func (v version) equal(w version) bool {
	return v.config == w.config && maps.EqualFunc(v.module, w.module, files.Stamp.Equal) && v.endpoint == w.endpoint && v.login == w.login
}

// versions returns the version of each integration. known holds earlier versions whose logins still hold.
func (c *Call) versions(ctx context.Context, known map[string]version) map[string]version {
	all := map[string]version{"": {config: c.config}}
	for _, name := range c.names() {
		all[name] = c.version(ctx, c.find(name), known)
	}
	return all
}

// sharedVersion returns the part of the version of in, which may be nil, that is the same for every account.
func (c *Call) sharedVersion(in *integration) (v version, hasEndpoint bool) {
	v.config = c.config
	if in != nil && in.skill != nil && in.skill.Read == nil {
		v.module = in.skill.Stamps()
	}
	if in == nil || in.server == nil {
		return v, false
	}
	e, err := c.endpoint(in.server)
	if err != nil {
		v.endpoint = err.Error()
		return v, false
	}
	v.endpoint = e.Digest
	return v, true
}

// version returns the version of in, which may be nil.
func (c *Call) version(ctx context.Context, in *integration, known map[string]version) version {
	v, hasEndpoint := c.sharedVersion(in)
	if !hasEndpoint {
		return v
	}
	if earlier := known[in.name]; earlier.config == v.config && earlier.endpoint == v.endpoint {
		v.login = earlier.login
	} else if server := c.server(ctx, in.name); server.err != nil {
		v.login = server.err.Error()
	} else {
		v.login = server.identity
	}
	return v
}

// announce tells every watcher of the session's account.
func (s *Session) announce(what Change) { s.core.listeners.tell(s.account.Key, what) }
