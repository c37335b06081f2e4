package quota

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const mebibyte = int64(bytesize.MiB)

func newQuota(budget bytesize.Size) *Quota {
	q := New()
	q.SetMemory(budget)
	return q
}

func TestTheDefaultIsAQuarterOfTheLeastBound(t *testing.T) {
	const gibibyte = 1 << 30
	for _, c := range []struct{ system, cgroup, want uint64 }{
		{0, 0, 2 * gibibyte}, {64 * gibibyte, 0, 2 * gibibyte}, {4 * gibibyte, 0, gibibyte}, {64 * gibibyte, gibibyte, gibibyte / 4}, {0, 1 << 20, 16 << 20},
	} {
		if got := budgetWithin(c.system, c.cgroup); uint64(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// A bubble panics if all of its goroutines block, so a deadlock fails this at once.
func TestJobsThatFillTheBudgetAllEnd(t *testing.T) {
	const budget, largestJob = 64 * mebibyte, 48 * mebibyte
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			q := newQuota(bytesize.Size(budget))
			var mu sync.Mutex
			var held, peak int64
			hold := func(size int64) {
				mu.Lock()
				defer mu.Unlock()
				held += size
				peak = max(peak, held)
			}
			var jobs sync.WaitGroup
			for i := range uint64(40) {
				jobs.Go(func() {
					random := rand.New(rand.NewPCG(seed, i))
					lease, err := q.Admit(t.Context(), fmt.Sprint(random.IntN(3)), nil)
					if err != nil {
						t.Errorf("seed %d: %v", seed, err)
						return
					}
					defer lease.Release()
					for range random.IntN(4) {
						part, err := q.Admit(t.Context(), "", lease)
						size := random.Int64N(largestJob/3 - runCost)
						if err = errors.Join(err, part.Grow(t.Context(), size, nil)); err != nil {
							t.Errorf("seed %d: %v", seed, err)
						}
						hold(size)
						defer hold(-size)
						time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
						part.Hand(size)
						part.Release()
					}
				})
			}
			jobs.Wait()
			if m := q.memory; peak > budget+largestJob || m.reserved != 0 || m.overdrawn != nil || len(q.callers) > 0 {
				t.Errorf("seed %d: the peak was %d MiB, and %+v is left", seed, peak/mebibyte, m)
			}
		})
	}
}

func TestACallerThatFillsTheBudgetAloneIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(256 * bytesize.MiB)
		var last *Lease
		for {
			lease, err := q.Admit(t.Context(), "greedy", nil)
			if errors.Is(err, fault.Capacity) {
				break
			}
			last = lease
		}
		other, err := q.Admit(t.Context(), "other", nil)
		if err != nil {
			t.Fatal(err)
		}
		other.Release()

		time.AfterFunc(time.Second, last.Release)
		if _, err := q.Admit(t.Context(), "greedy", nil); err != nil {
			t.Errorf("memory that was freed did not go to the call that waited: %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := q.Admit(ctx, "greedy", nil); !errors.Is(err, fault.Cancelled) || len(q.memory.queue) > 0 {
			t.Errorf("got %v, with %d waiting", err, len(q.memory.queue))
		}
	})
}

func TestCoresAreSharedByCallerAndNotByRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New()
		q.cores.free = 1
		ctx, cancel := context.WithTimeout(t.Context(), 1000*turn)
		defer cancel()
		turns := map[string]int{} // guarded by the one core
		var runs sync.WaitGroup
		for caller, count := range map[string]int{"noisy": 50, "quiet": 2} {
			for range count {
				runs.Go(func() {
					lease, _ := q.Admit(ctx, caller, nil)
					defer lease.Release()
					for computed := time.Duration(0); ctx.Err() == nil && lease.takeTurn(ctx, computed); computed += turn {
						turns[caller]++
						time.Sleep(turn)
						lease.endTurn(turn, true)
					}
				})
			}
		}
		runs.Wait()
		if turns["quiet"] < 490 || turns["noisy"] < 490 || q.cores.free != 1 {
			t.Errorf("the turns were %v, and %d cores are free", turns, q.cores.free)
		}
	})
}

func TestAClockCountsOnlyTheRunsOwnTime(t *testing.T) {
	expired := make(chan struct{})
	clock := StartClock(t.Context(), nil, 50*time.Millisecond, sync.OnceFunc(func() { close(expired) }))
	defer clock.Stop()
	clock.Idle(func() { time.Sleep(100 * time.Millisecond) })
	select {
	case <-expired:
		t.Fatal("a wait was counted")
	default:
	}
	for {
		select {
		case <-expired:
			return
		default:
			clock.Yield()
		}
	}
}

func TestAModestCallerDoesNotWaitForThoseThatHoldTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(2 * bytesize.GiB)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for n := range 60 {
			lease, _ := q.Admit(ctx, fmt.Sprint(n%5), nil)
			go func() { _ = lease.Grow(ctx, 100*mebibyte, nil) }()
		}
		synctest.Wait()
		lease, err := q.Admit(ctx, "modest", nil)
		if err = errors.Join(err, lease.Grow(ctx, 60*mebibyte, nil)); err != nil || !lease.IsWanted() {
			t.Errorf("got %v, with %d waiting", err, len(q.memory.queue))
		}
	})
}
