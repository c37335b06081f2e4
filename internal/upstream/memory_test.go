package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func TestAResultThatWaitsForMemoryDoesNotHoldUpItsServer(t *testing.T) {
	f := serve(t, "http")
	var serving sync.Mutex
	handler := mcptest.Handler(nil)
	oneAtATime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serving.Lock()
		defer serving.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(oneAtATime.Close)
	f.endpoint.URL, f.endpoint.MaxMessageSize = oneAtATime.URL, 32*bytesize.MiB
	c, q := f.client(), quota.New()
	q.SetMemory(quota.MinMemory)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	overdrawn, _ := q.Admit(ctx, "", nil)
	waiting, _ := q.Admit(ctx, "", nil)
	if err := overdrawn.Grow(ctx, int64(bytesize.GiB), nil); err != nil {
		t.Fatal(err)
	}

	var large sync.WaitGroup
	defer large.Wait()
	defer overdrawn.Release()
	large.Go(func() { // more than the sockets hold
		if result, err := callFrom(ctx, &Caller{Lease: waiting}, c, "big", `{"bytes":16000000}`); err != nil || len(result) < 16e6 {
			t.Errorf("got %d bytes, %v", len(result), err)
		}
	})
	f.eventually("the large result waits", waiting.IsWanted)
	if _, err := callFrom(ctx, &Caller{Lease: overdrawn}, c, "echo", `{}`); err != nil {
		t.Errorf("the call that holds the memory: %v", err)
	}
}

func TestASpoolGivesWhatItsSourceDoes(t *testing.T) {
	text := strings.Repeat("0123456789", 10_000)
	for _, limit := range []int64{1, 50_000, 200_000} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", dir)
		s := newSpool(io.NopCloser(io.MultiReader(iotest.HalfReader(strings.NewReader(text)), iotest.ErrReader(io.ErrUnexpectedEOF))), limit)
		got, err := io.ReadAll(s)
		if !bytes.Equal(got, []byte(text)) || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with a limit of %d: %d bytes, %v", limit, len(got), err)
		}
		if stored, _ := io.ReadAll(io.NewSectionReader(s.(*spool).file, 0, limit)); len(stored) == 0 || bytes.Contains(stored, []byte(text[:10])) {
			t.Errorf("the file holds %.20q", stored)
		}
		s.Close()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}
