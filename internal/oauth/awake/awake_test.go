package awake

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestATimeoutPassesInAProcessThatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, late := time.Now(), errors.New("late")
		ctx, cancel := WithTimeout(t.Context(), time.Minute, late)
		defer cancel()
		<-ctx.Done()
		if took := time.Since(began); took != time.Minute || !errors.Is(context.Cause(ctx), late) {
			t.Errorf("it ended after %s with %v", took, context.Cause(ctx))
		}
	})
}
