package sandbox

import (
	"context"
	"errors"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcprt/mcprt/internal/quota"
)

const (
	wasmPage = 64 << 10
	// maxMemory is a page short of all that 32 bits address, so that a memory's
	// size fits in them.
	maxMemory = 1<<32 - wasmPage

	smallestPage = 4096
	// lazyBytes is how much of a memory is left for the guest to touch first.
	lazyBytes = 16 << 20
)

var errNoMemory = errors.New("out of memory")

// A memoryBudget is shared by all the memories of one run, so that an Extism
// guest and its kernel have one limit between them.
type memoryBudget struct {
	ctx      context.Context // the run's
	left     uint64
	exceeded bool
	refused  func() // unless nil, it is called when a memory may not grow
	reserve  func(size uint64) []byte
	memories []*linearMemory // the guest's own is the last

	lease     *quota.Lease // or nil
	clock     *quota.Clock
	uncharged uint64 // what may yet be spent before the lease is charged
}

// Allocate implements [experimental.MemoryAllocator].
func (b *memoryBudget) Allocate(_, most uint64) experimental.LinearMemory {
	m := &linearMemory{budget: b, room: b.left, reserved: b.reserve(min(b.left, most))}
	b.memories = append(b.memories, m)
	return m
}

// spend waits while other runs have all the memory, and fails past this run's own limit.
func (b *memoryBudget) spend(bytes uint64) bool {
	if bytes > b.left {
		b.exceeded = true
		return false
	}
	free := min(bytes, b.uncharged)
	_ = b.lease.Grow(b.ctx, int64(bytes-free), b.clock.Idle) // a run that was stopped meanwhile ends at its next check
	b.left, b.uncharged = b.left-bytes, b.uncharged-free
	return true
}

// adopt takes over a memory from an earlier run, which may exceed the budget.
func (b *memoryBudget) adopt(m *linearMemory) {
	m.budget, b.memories = b, append(b.memories, m)
	b.spend(uint64(len(m.data)))
}

// release frees the memories. Nothing may use them any more.
func (b *memoryBudget) release() {
	for _, m := range b.memories {
		m.release()
	}
	b.lease.Release()
}

// A linearMemory grows in place within reserved addresses, which costs no copy and is
// freed at once. If no addresses can be reserved, it is on the Go heap.
type linearMemory struct {
	budget   *memoryBudget
	room     uint64 // the largest limit that it can serve
	reserved []byte
	data     []byte
}

// Reallocate grows the memory to size, or returns nil to make memory.grow fail.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if !m.budget.spend(size - uint64(len(m.data))) {
		return m.refuse()
	}
	grown := m.data
	switch {
	case m.reserved != nil:
		grown = m.reserved
		if !commit(grown[len(m.data):size]) {
			return m.refuse()
		}
	case m.data == nil || size > uint64(cap(m.data)):
		grown = append(make([]byte, 0, size+min(size, m.budget.left)), m.data...)
	}
	grown = grown[:size]
	// The first touch of a page takes microseconds, which the guest's counter knows
	// nothing of. So pages past lazyBytes are touched here, where the run can be stopped.
	for at := max(len(m.data), lazyBytes); at < len(grown); at += smallestPage {
		if at%wasmPage == 0 && m.budget.ctx.Err() != nil {
			if m.data != nil {
				return nil // or the guest could touch them itself, before it is next checked
			}
			break
		}
		grown[at] = 0
	}
	m.data = grown
	return grown[:size:size]
}

func (m *linearMemory) refuse() []byte {
	m.budget.exceeded = true
	if m.budget.refused != nil {
		m.budget.refused()
	}
	if m.data == nil {
		panic(errNoMemory) // only a panic can fail an instantiation
	}
	return nil
}

// Free does nothing, because wazero may call it while the guest still runs.
func (m *linearMemory) Free() {}

func (m *linearMemory) release() {
	if m.reserved != nil && len(m.data) > lazyBytes {
		go unreserve(m.reserved) // it takes tens of milliseconds
	} else if m.reserved != nil {
		unreserve(m.reserved)
	}
	m.reserved, m.data = nil, nil
}
