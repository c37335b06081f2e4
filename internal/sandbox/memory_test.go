package sandbox

import (
	"context"
	"testing"
)

// Touching new pages is slow, and a guest may ask for thousands between two checks.
func TestAStoppedRunGetsNoMorePages(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	budget := &memoryBudget{ctx: ctx, left: 2 * lazyBytes, reserve: func(uint64) []byte { return nil }}
	memory := budget.Allocate(0, maxMemory)
	if memory.Reallocate(lazyBytes+wasmPage) == nil {
		t.Fatal("a running guest could not grow")
	}
	if stop(); memory.Reallocate(lazyBytes+2*wasmPage) != nil || budget.exceeded {
		t.Errorf("it grew, or was blamed: exceeded = %v", budget.exceeded)
	}
}
