package sandbox

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tetratelabs/wazero/api"
)

const (
	// maxSnapshot bounds the memory of a guest that gets a snapshot.
	maxSnapshot = 32 << 20
	// maxIdle and maxIdleBytes bound the instances that wait for a run.
	maxIdle      = 512
	maxIdleBytes = 256 << 20
)

// An instance is a native guest that has been instantiated.
type instance struct {
	module  api.Module
	exports map[string]api.Function // the exports that have been used
	globals []api.MutableGlobal
	memory  *linearMemory
	// origin is the snapshot that it can go back to, or nil.
	origin *snapshot
	js     jsHandles
}

// export returns an exported function, which must not be called within itself. Each
// function has its own stack, so it is kept for the next run.
func (in *instance) export(name string) api.Function {
	if in.exports[name] == nil {
		in.exports[name] = in.module.ExportedFunction(name)
	}
	return in.exports[name]
}

// A snapshot is a guest's state just after it initialized: all of it, if the
// module is restorable.
type snapshot struct {
	globals []uint64
	memory  []byte
	shared  *sharedPages // or nil
	js      jsHandles
}

func takeSnapshot(in *instance) *snapshot {
	s := &snapshot{js: in.js}
	for _, global := range in.globals {
		s.globals = append(s.globals, global.Get())
	}
	if in.memory.reserved != nil {
		s.shared = sharePages(in.memory.data)
	}
	if s.shared != nil {
		s.memory = s.shared.data
	} else {
		s.memory = bytes.Clone(in.memory.data)
	}
	return s
}

func (s *snapshot) sharedWith(in *instance) bool { return s.shared != nil && in.memory.reserved != nil }

// loadSnapshot gives an instance, whose memory is no larger, the snapshot's state.
func (in *instance) loadSnapshot(s *snapshot) error {
	if _, ok := in.module.Memory().Grow(uint32((len(s.memory) - len(in.memory.data)) / wasmPage)); !ok {
		return errNoMemory
	}
	if s.sharedWith(in) {
		if err := s.shared.mapOver(in.memory.data); err != nil {
			return err
		}
	}
	in.origin, in.js = s, s.js
	in.restore()
	return nil
}

// restore undoes a run that did not grow the memory.
func (in *instance) restore() {
	s := in.origin
	if !s.sharedWith(in) || !s.shared.restore(in.memory.data) {
		copy(in.memory.data, s.memory)
	}
	for i, global := range in.globals {
		global.Set(s.globals[i])
	}
}

// A pool holds a module's snapshot, and clean instances of it.
type pool struct {
	mu       sync.Mutex
	seen     bool // an instance has initialized
	snapshot *snapshot
	idle     []*instance
	trimmer  *time.Timer // or nil
	unneeded int         // how many instances have been idle ever since trimmer was set
}

// take returns a clean instance that can grow to limit. If there is none, it returns
// the snapshot to make an instance from, or nil.
func (p *pool) take(limit uint64) (*instance, *snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		in := p.idle[len(p.idle)-1] // the most recent is the likeliest to be in a cache
		p.idle[len(p.idle)-1], p.idle = nil, p.idle[:len(p.idle)-1]
		p.unneeded = min(p.unneeded, len(p.idle))
		if in.memory.room >= limit {
			return in, nil
		}
		in.discard()
	}
	return nil, p.snapshot
}

// offer returns a snapshot of an instance that has just initialized, or nil. The first
// instance gets no snapshot, because a process that makes one call would pay for a
// snapshot and never use it.
func (p *pool) offer(in *instance) *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size := len(in.memory.data); !p.seen || p.snapshot != nil || size == 0 || size > maxSnapshot {
		p.seen = true
		return nil
	}
	p.snapshot = takeSnapshot(in)
	return p.snapshot
}

// put cleans an instance and keeps it, or reports that it cannot. A memory cannot
// shrink, so an instance that has grown is not kept.
func (p *pool) put(in *instance) bool {
	if in.origin == nil || len(in.memory.data) != len(in.origin.memory) {
		return false
	}
	in.restore()
	most := maxIdleBytes / len(in.memory.data)
	if in.origin.sharedWith(in) {
		most *= 8 // it holds only the pages that runs write to
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= min(maxIdle, most) {
		return false
	}
	in.memory.budget, p.idle = nil, append(p.idle, in)
	p.trimLater()
	return true
}

func (in *instance) discard() {
	_ = in.module.Close(context.Background()) // it has no files
	in.memory.release()
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trimmer != nil {
		p.trimmer.Stop()
	}
	for _, in := range p.idle {
		in.discard()
	}
	if p.snapshot != nil && p.snapshot.shared != nil {
		p.snapshot.shared.close()
	}
	p.idle, p.snapshot = nil, nil
}

// keptIdle instances are always kept. Further instances are freed once idle for trimAfter.
const (
	keptIdle  = 16
	trimAfter = time.Minute
)

// trimLater needs the pool's lock.
func (p *pool) trimLater() {
	if p.trimmer == nil && len(p.idle) > keptIdle {
		p.unneeded, p.trimmer = len(p.idle), time.AfterFunc(trimAfter, p.trim)
	}
}

func (p *pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := max(0, min(p.unneeded, len(p.idle)-keptIdle))
	for _, in := range p.idle[:n] {
		in.discard()
	}
	p.idle, p.trimmer = slices.Delete(p.idle, 0, n), nil
	p.trimLater()
}
