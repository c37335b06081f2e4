package sandbox

import (
	"errors"
	"time"

	"github.com/tetratelabs/wazero/experimental"
)

// A computeClock counts down a guest's own time. Only the run's goroutine uses it.
type computeClock struct {
	timer    *time.Timer
	deadline time.Time
}

func startClock(budget time.Duration, expired func()) *computeClock {
	return &computeClock{time.AfterFunc(budget, expired), time.Now().Add(budget)}
}

// idle stops the clock while wait runs.
func (c *computeClock) idle(wait func()) {
	c.timer.Stop()
	left := time.Until(c.deadline)
	wait()
	c.deadline = time.Now().Add(left)
	c.timer.Reset(left)
}

func (c *computeClock) stop() { c.timer.Stop() }

var errNoMemory = errors.New("out of memory")

// A memoryBudget is shared by all the memories of one run, so that an Extism
// guest and its kernel have one limit between them.
type memoryBudget struct {
	left     uint64
	exceeded bool
}

// Allocate implements [experimental.MemoryAllocator].
func (b *memoryBudget) Allocate(_, _ uint64) experimental.LinearMemory {
	return &linearMemory{budget: b}
}

type linearMemory struct {
	budget *memoryBudget
	data   []byte
}

// Reallocate grows the memory to size, or returns nil to make memory.grow fail.
func (m *linearMemory) Reallocate(size uint64) []byte {
	growth := size - uint64(len(m.data))
	if growth > m.budget.left {
		m.budget.exceeded = true
		if m.data == nil {
			panic(errNoMemory)
		}
		return nil
	}
	m.budget.left -= growth
	if m.data == nil || size > uint64(cap(m.data)) {
		m.data = append(make([]byte, 0, size+min(size, m.budget.left)), m.data...)
	}
	m.data = m.data[:size]
	return m.data[:size:size]
}

// Free leaves the memory to the garbage collector.
func (m *linearMemory) Free() {}
