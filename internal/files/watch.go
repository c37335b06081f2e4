package files

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Watch follows files that are read together. It is safe for concurrent use.
type Watch struct {
	paths func() []string

	reading sync.Mutex
	applied atomic.Pointer[[]Stamp]
}

// NewWatch takes the files as they now are, so the caller must read them afterwards.
// paths may return other ones each time, and they need not exist.
func NewWatch(paths func() []string) *Watch {
	w := &Watch{paths: paths}
	w.applied.Store(new(w.look()))
	return w
}

func (w *Watch) look() []Stamp {
	paths := w.paths()
	stamps := make([]Stamp, len(paths))
	for i, path := range paths {
		stamps[i] = StampOf(path)
	}
	return stamps
}

func sameStamps(a, b []Stamp) bool { return slices.EqualFunc(a, b, Stamp.Equal) }

// Refresh returns once any change to the files has been applied, whoever saw it first.
// It calls read, and then what that returns if the files were still meanwhile: a program
// that saves a file in place empties it first. Files that go on changing are left to
// the next Refresh.
func (w *Watch) Refresh(read func() (apply func())) {
	const pause, tries = 40 * time.Millisecond, 10
	if sameStamps(w.look(), *w.applied.Load()) {
		return
	}
	w.reading.Lock()
	defer w.reading.Unlock()
	for range tries {
		stamps := w.look()
		if sameStamps(stamps, *w.applied.Load()) {
			return
		}
		time.Sleep(pause)
		if apply := read(); sameStamps(w.look(), stamps) {
			apply()
			w.applied.Store(&stamps)
			return
		}
	}
}
