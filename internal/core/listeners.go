package core

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/files"
)

// pollInterval is how often a poller looks at the files. The system's file events would
// miss network disks and the targets of links.
const pollInterval = 500 * time.Millisecond

// listeners holds the watchers of all accounts.
type listeners struct {
	mu        sync.Mutex
	byAccount map[string][]*Watcher
	pollers   map[origin]*poller
}

// An origin is where sessions get their config.
type origin struct {
	workspace *workspace
	tenant    *tenant
}

// A poller looks for changes on behalf of all the watchers of one origin.
type poller struct {
	watchers map[*Watcher]bool
	stop     context.CancelFunc
}

func (l *listeners) add(w *Watcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pollers == nil {
		l.byAccount, l.pollers = map[string][]*Watcher{}, map[origin]*poller{}
	}
	s := w.session
	l.byAccount[s.account.Key] = append(l.byAccount[s.account.Key], w)
	from := origin{s.workspace, s.tenant}
	p := l.pollers[from]
	if p == nil {
		ctx, stop := context.WithCancel(s.core.ctx)
		p = &poller{map[*Watcher]bool{}, stop}
		l.pollers[from] = p
		s.core.calls.Go(func() { s.poll(ctx, func() { l.wake(p) }) }) // Close is still waiting for the watcher
	}
	p.watchers[w] = true
}

func (l *listeners) remove(w *Watcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	account, from := w.session.account.Key, origin{w.session.workspace, w.session.tenant}
	l.byAccount[account] = slices.DeleteFunc(l.byAccount[account], func(other *Watcher) bool { return other == w })
	if len(l.byAccount[account]) == 0 {
		delete(l.byAccount, account)
	}
	p := l.pollers[from]
	if delete(p.watchers, w); len(p.watchers) == 0 {
		p.stop()
		delete(l.pollers, from)
	}
}

func (l *listeners) tell(account string, what Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.byAccount[account] {
		w.tell(what)
	}
}

func (l *listeners) wake(p *poller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range p.watchers {
		select {
		case w.due <- struct{}{}:
		default:
		}
	}
}

// poll calls changed after its first look, and then whenever something has changed that all accounts share.
func (s *Session) poll(ctx context.Context, changed func()) {
	var last map[string]version
	var lastLogins files.Stamp
	var lastAccept int64
	for {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return
		}
		logins, c := s.core.loginsStamp(), s.newCall()
		now, accept := map[string]version{"": {config: c.config}}, c.lastAccept(ctx)
		for _, name := range c.names() {
			now[name], _ = c.sharedVersion(c.find(name))
		}
		if !maps.EqualFunc(now, last, version.equal) || !logins.Equal(lastLogins) || accept != lastAccept {
			changed()
		}
		last, lastLogins, lastAccept = now, logins, accept
	}
}
