package sandbox

import (
	"slices"
	"time"
)

// After a burst, the idle instances beyond keptIdle go once none has been needed for trimAfter.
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
