package deadline

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errLate = errors.New("late")

func late() error { return errLate }

func TestADeadlineStartsAgainEvenWhilePaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(context.Background(), time.Minute, late)
		defer d.Stop()
		began := time.Now()
		time.Sleep(50 * time.Second)
		d.Restart()
		time.Sleep(50 * time.Second)
		resume := d.Pause()
		d.Restart()
		time.Sleep(time.Hour)
		resume()
		<-d.Done()
		if took := time.Since(began); took != time.Hour+160*time.Second || !errors.Is(context.Cause(d), errLate) {
			t.Errorf("it ended after %s, with %v", took, context.Cause(d))
		}
	})
}

func TestPauseAllStopsEveryClockAroundAContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := New(context.Background(), time.Minute, late)
		defer outer.Stop()
		inner := New(context.WithoutCancel(outer), 30*time.Second, late)
		defer inner.Stop()
		ctx, cancel := context.WithCancel(inner)
		defer cancel()
		began, resume := time.Now(), PauseAll(ctx)
		time.Sleep(time.Hour)
		resume()
		<-ctx.Done()
		first := time.Since(began)
		<-outer.Done()
		if second := time.Since(began); first != time.Hour+30*time.Second || second != time.Hour+time.Minute {
			t.Errorf("they ended after %s and %s", first, second)
		}
	})
}
