package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

type requestKey struct{}

// A countingStore counts its reads, and those that lack the request's context.
type countingStore struct {
	auth.Store
	reads, detached atomic.Int32
}

func (s *countingStore) Load(ctx context.Context, key string) ([]byte, error) {
	s.reads.Add(1)
	if ctx.Value(requestKey{}) == nil {
		s.detached.Add(1)
	}
	return s.Store.Load(ctx, key)
}

func TestAWarmCallReadsTheStoreOnceUnderItsOwnContext(t *testing.T) {
	store := &countingStore{Store: auth.NewFileStore(t.TempDir())}
	_, config := protected(t)
	rt := open(t, config, &runtime.Options{Store: store})
	_, err := rt.Login(t.Context(), "acme", approve)
	check(t, err, echo(t.Context(), rt))
	set := rt.ToolSetOf("acme")
	_, err = set.Tools(t.Context())
	check(t, err)

	ctx := context.WithValue(t.Context(), requestKey{}, true)
	for name, use := range map[string]func() error{
		"Runtime.Call":  func() error { return echo(ctx, rt) },
		"ToolSet.Call":  func() error { _, err := set.Call(ctx, "acme__echo", json.RawMessage(`{}`)); return err },
		"ToolSet.Tools": func() error { _, err := set.Tools(ctx); return err },
	} {
		var reads, detached int32
		// The listing has opened a subscription, which reads the store and has the tools listed again.
		for try := 0; try < 50 && (reads != 1 || detached != 0); try++ {
			time.Sleep(10 * time.Millisecond)
			store.reads.Store(0)
			store.detached.Store(0)
			check(t, use())
			reads, detached = store.reads.Load(), store.detached.Load()
		}
		if reads != 1 || detached != 0 {
			t.Errorf("%s read the store %d times, %d of them without its context", name, reads, detached)
		}
	}
}

func TestTheStoreIsNotPolled(t *testing.T) {
	t.Parallel()
	store := &countingStore{Store: auth.NewFileStore(t.TempDir())}
	_, config := protected(t)
	rt := open(t, config, &runtime.Options{Store: store})
	changes := rt.Changes(t.Context())
	store.reads.Store(0)
	time.Sleep(1200 * time.Millisecond)
	if reads := store.reads.Load(); reads > 0 || len(changes) > 0 {
		t.Errorf("an idle runtime read the store %d times, and announced %d changes", reads, len(changes))
	}
	_, err := rt.Login(t.Context(), "acme", approve)
	if check(t, err); len(changes) != 1 {
		t.Error("the runtime's own login was not announced")
	}
}

// A stuckStore answers a read only when its context ends.
type stuckStore struct{ auth.Store }

func (stuckStore) Load(ctx context.Context, _ string) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestACallEndsWhileTheStoreIsStuck(t *testing.T) {
	_, config := protected(t)
	rt := open(t, config, &runtime.Options{Store: stuckStore{}})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := echo(ctx, rt); !errors.Is(err, runtime.Timeout) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsOfPackageAuthAreThoseOfPackageRuntime(t *testing.T) {
	_, err := new(auth.OAuth).Token(t.Context(), auth.Server{Name: "acme", URL: "https://acme.invalid"}, auth.Account{})
	e, ok := errors.AsType[*runtime.Error](err)
	if !ok || e.Kind != runtime.NotEnabled || e.Hint == "" || !errors.Is(err, runtime.NotEnabled) || errors.Is(err, runtime.Denied) {
		t.Errorf("got %#v", err)
	}
}
