package sandbox

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/quota"
)

func TestInstancesGoAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := compile(t, native(i32(0)+i32(0)+ask+drop))
		wait := func(ctx context.Context, _ string, _ []byte, _ *quota.Clock) (Reply, error) {
			time.Sleep(time.Second)
			return Reply{[]byte("pong")}, ctx.Err()
		}
		atOnce := func(runs int) {
			var all sync.WaitGroup
			for range runs {
				all.Go(func() {
					if _, err := m.Run(t.Context(), Invocation{Log: io.Discard, Limits: limits, Host: wait}); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
		}
		expect := func(want int) {
			t.Helper()
			p := &m.engine.(*nativeEngine).pool
			p.mu.Lock()
			defer p.mu.Unlock()
			if len(p.idle) != want {
				t.Errorf("%d are idle, want %d", len(p.idle), want)
			}
		}
		atOnce(1)
		atOnce(1) // which takes the snapshot
		atOnce(100)
		expect(100)
		for range 10 {
			time.Sleep(trimAfter / 3)
			atOnce(40)
		}
		expect(40)
		time.Sleep(2 * trimAfter)
		expect(keptIdle)
	})
}
