package runtime

import (
	"errors"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// outages remembers the optional members that have failed or are slow, so that a dead
// server does not hold up every turn.
type outages struct {
	mu      sync.Mutex
	byName  map[string]outage
	listing map[string]*listings
}

type outage struct {
	err     error
	version version // it says nothing of any other
	pause   time.Duration
	until   time.Time
}

// listings are those of one member that are under way.
type listings struct {
	count int
	since time.Time
}

// current returns a member's last failure, unless it is time to try again.
func (o *outages) current(m *member) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := o.byName[m.name]; time.Now().Before(last.until) && last.version.equal(m.version) {
		return last.err
	}
	return nil
}

// note records how a try has ended, and reports whether that is a new failure. After
// one that may pass by itself, due is called when it is time for the next try.
func (o *outages) note(m *member, err error, due func()) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.byName[m.name]
	if !last.version.equal(m.version) {
		last = outage{}
	}
	switch {
	case err == nil:
		delete(o.byName, m.name)
		return false
	case time.Now().Before(last.until): // another caller's try has ended the same way
		return false
	}
	pause := min(max(2*last.pause, time.Second), 30*time.Second)
	o.byName[m.name] = outage{err, m.version, pause, time.Now().Add(pause)}
	if !errors.Is(err, fault.NotEnabled) && !errors.Is(err, fault.Config) {
		time.AfterFunc(pause, due)
	}
	return last.err == nil || last.err.Error() != err.Error()
}

// begin notes a listing, and returns how long to wait for it. A member that has been
// waited for in vain gets only the time that a cached catalogue takes.
func (o *outages) begin(m *member, patience time.Duration) time.Duration {
	const brief = 50 * time.Millisecond
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.listing[m.name] == nil {
		o.listing[m.name] = &listings{since: time.Now()}
	}
	l, last := o.listing[m.name], o.byName[m.name]
	if l.count++; patience == forever {
		return forever
	} else if errors.Is(last.err, fault.Timeout) && last.version.equal(m.version) {
		return min(patience, brief)
	}
	return max(patience-time.Since(l.since), min(patience, brief))
}

// end notes that a listing is over, so any others are not waiting for the same thing.
func (o *outages) end(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.listing[name]
	if l.count, l.since = l.count-1, time.Now(); l.count == 0 {
		delete(o.listing, name)
	}
}

// forever is the patience of a caller who wants one member, however slow.
const forever = time.Duration(1<<63 - 1)
