package telemetry

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxSeries bounds the sets of labels in one metric, since servers choose their tools' names.
	maxSeries = 2000
	// maxLabel is the length of the longest name that is a label.
	maxLabel = 128
	// overflow is the label of a server and a tool beyond those bounds.
	overflow = "(other)"
	// activeWindow is how long after a call its user counts as active.
	activeWindow = 5 * time.Minute
)

// bounds holds the upper ends of a histogram's buckets, in seconds.
var bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

// Metrics holds a gateway's counts. The zero value is ready, and is safe for concurrent use.
type Metrics struct {
	calls   family // server, action, tool, outcome
	sent    family // server, method, no tool, outcome
	denials family // server, action
	answers family // no server, status
	running atomic.Int64
	users   users
}

// CountAnswer counts an HTTP response.
func (m *Metrics) CountAnswer(status int) { m.answers.add(labels{1: strconv.Itoa(status)}, 0) }

func (m *Metrics) count(layer Layer, method string, e Event, took time.Duration) {
	switch layer {
	case Call:
		m.calls.add(labels{e.Server, method, e.Tool, e.Outcome}, took)
		m.users.saw(e.Identity, time.Now())
		m.running.Add(-1)
	case Sent:
		m.sent.add(labels{e.Server, method, "", e.Outcome}, took)
	}
}

// labels holds the values of a series' labels. mcprt fixes the values that the second and
// the fourth can have. The first is a server, and the third a tool.
type labels [4]string

// A series is a counter, and a histogram of the same events.
type series struct {
	count   uint64
	seconds float64
	buckets [len(bounds)]uint64 // each counts only the events that no earlier bucket does
}

// A family is the series of one metric.
type family struct {
	mu     sync.Mutex
	series map[labels]series
}

func (f *family) add(key labels, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.series == nil {
		f.series = map[labels]series{}
	}
	if len(key[2]) > maxLabel {
		key[2] = overflow
	}
	s, known := f.series[key]
	if !known && len(f.series) >= maxSeries {
		key[0], key[2] = overflow, overflow
		s = f.series[key]
	}
	s.count++
	s.seconds += took.Seconds()
	if i, _ := slices.BinarySearch(bounds[:], took.Seconds()); i < len(bounds) {
		s.buckets[i]++
	}
	f.series[key] = s
}

// snapshot returns a copy, so that a slow reader holds up no call.
func (f *family) snapshot() map[labels]series {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.series)
}

// users holds the time of each active user's last call.
type users struct {
	mu     sync.Mutex
	last   map[string]time.Time
	pruned time.Time
}

func (u *users) saw(identity string, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.last == nil {
		u.last = map[string]time.Time{}
	}
	u.last[identity] = now
	if now.Sub(u.pruned) > activeWindow { // nobody may be reading the metrics
		u.prune(now)
	}
}

func (u *users) active(now time.Time) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.prune(now)
	return len(u.last)
}

func (u *users) prune(now time.Time) {
	u.pruned = now
	maps.DeleteFunc(u.last, func(_ string, last time.Time) bool { return now.Sub(last) > activeWindow })
}
