package files

import (
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Stamp tells one version of a file from another, without reading it.
type Stamp struct{ info fs.FileInfo }

// StampOf returns the stamp of what is now at path: the zero Stamp if nothing is.
func StampOf(path string) Stamp {
	info, _ := os.Stat(path) // nil with an error
	os.SameFile(info, info)  // Windows reads a file's identity at the first comparison, from what is at the path by then
	return Stamp{info}
}

// Equal reports whether both stamps are of the same version of the same file.
func (s Stamp) Equal(t Stamp) bool {
	if s.info == nil || t.info == nil {
		return s.info == t.info
	}
	return os.SameFile(s.info, t.info) && s.info.Size() == t.info.Size() &&
		s.info.ModTime().Equal(t.info.ModTime()) && s.info.Mode() == t.info.Mode()
}

// A Watch follows files that are read together. It is safe for concurrent use.
type Watch struct {
	paths func() []string

	reading sync.Mutex
	applied atomic.Pointer[[]Stamp]
}

// NewWatch records the files' present stamps, so the caller must read the files afterwards.
// paths may return different files each time, and the files need not exist.
func NewWatch(paths func() []string) *Watch {
	w := &Watch{paths: paths}
	w.applied.Store(new(w.stamps()))
	return w
}

func (w *Watch) stamps() []Stamp {
	paths := w.paths()
	stamps := make([]Stamp, len(paths))
	for i, path := range paths {
		stamps[i] = StampOf(path)
	}
	return stamps
}

func sameStamps(a, b []Stamp) bool { return slices.EqualFunc(a, b, Stamp.Equal) }

// Refresh returns once any change to the files has been applied, by this caller or another.
// It calls read, and then calls apply only if the files did not change meanwhile, since a
// program that saves a file in place empties it first. Files that keep changing are left
// to the next Refresh.
func (w *Watch) Refresh(read func() (apply func())) {
	const pause, tries = 40 * time.Millisecond, 10
	if sameStamps(w.stamps(), *w.applied.Load()) {
		return
	}
	w.reading.Lock()
	defer w.reading.Unlock()
	for range tries {
		stamps := w.stamps()
		if sameStamps(stamps, *w.applied.Load()) {
			return
		}
		time.Sleep(pause)
		if apply := read(); sameStamps(w.stamps(), stamps) {
			apply()
			w.applied.Store(&stamps)
			return
		}
	}
}
