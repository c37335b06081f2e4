package core

import (
	"errors"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// forever is the patience of a caller who wants one integration, however slow it is.
const forever = time.Duration(1<<63 - 1)

// outages remembers the optional members that have failed or are slow, so that a dead
// server does not hold up every turn. Both maps are by the member's outageKey.
type outages struct {
	mu       sync.Mutex
	failed   map[string]outage
	underWay map[string]*listings
}

// An outage is a member's last failure. It says nothing of another version of the member.
type outage struct {
	err     error
	version version
	pause   time.Duration // it doubles with each failure
	until   time.Time     // when to try again
}

// listings counts the listings of one member that are under way.
type listings struct {
	count int
	since time.Time // when the wait for them began
}

func newOutages() *outages {
	return &outages{failed: map[string]outage{}, underWay: map[string]*listings{}}
}

// last returns the outage of this version of a member, or the zero outage. o.mu is held.
func (o *outages) last(m *member) outage {
	if last := o.failed[m.outageKey()]; last.version.equal(m.version) {
		return last
	}
	return outage{}
}

// current returns a member's last failure, or nil if it is time to try again.
func (o *outages) current(m *member) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := o.last(m); time.Now().Before(last.until) {
		return last.err
	}
	return nil
}

// note records how a member's listing has ended, and reports whether that is a new failure.
// If the failure may pass by itself, due is called when it is time for the next try.
func (o *outages) note(m *member, due func()) (isNew bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.last(m)
	switch {
	case m.err == nil:
		delete(o.failed, m.outageKey())
		return false
	case time.Now().Before(last.until): // another caller's listing has just failed too
		return false
	}
	pause := min(max(2*last.pause, time.Second), 30*time.Second)
	o.failed[m.outageKey()] = outage{m.err, m.version, pause, time.Now().Add(pause)}
	if m.request.Method == ListTools && !errors.Is(m.err, fault.NotEnabled) && !errors.Is(m.err, fault.Config) {
		time.AfterFunc(pause, due)
	}
	return last.err == nil || last.err.Error() != m.err.Error()
}

// begin counts a listing, and returns how long to wait for it. Time that has been spent
// waiting for the member's other listings is taken off. A member that has timed out gets
// only the time that a cached catalogue takes.
func (o *outages) begin(m *member, patience time.Duration) time.Duration {
	brief := min(patience, 50*time.Millisecond)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.underWay[m.outageKey()] == nil {
		o.underWay[m.outageKey()] = &listings{since: time.Now()}
	}
	l := o.underWay[m.outageKey()]
	l.count++
	switch {
	case patience == forever:
		return forever
	case errors.Is(o.last(m).err, fault.Timeout):
		return brief
	}
	return max(patience-time.Since(l.since), brief)
}

// end notes that a listing is over. The wait for the member's other listings starts anew.
func (o *outages) end(m *member) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.underWay[m.outageKey()]
	l.count, l.since = l.count-1, time.Now()
	if l.count == 0 {
		delete(o.underWay, m.outageKey())
	}
}

// warnOfOutage logs that a member is left out. Every session meets the same outage, and a network's
// errors differ in their words. So those that share a log report each kind of failure once a minute.
func (s *Session) warnOfOutage(m *member, what string) {
	e := fault.Wrap(m.err, fault.Transport, "leaving out "+what)
	subject := e.Message
	if e.Kind.Retryable() {
		subject = m.outageKey() + " " + string(e.Kind)
	}
	if s.isTenants(m.name) {
		subject = s.tenant.key + " " + subject
	}
	if s.workspace.isForOneRequest() || s.core.logged.isNew(subject) {
		s.warn(e)
	}
}

// recentMessages keeps a failure that every caller meets from filling the log.
type recentMessages struct {
	mu    sync.Mutex
	seen  map[string]bool
	since time.Time
}

// isNew is true of a message once a minute.
func (r *recentMessages) isNew(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.seen, r.since = map[string]bool{}, time.Now()
	}
	seen := r.seen[message]
	r.seen[message] = true
	return !seen
}
