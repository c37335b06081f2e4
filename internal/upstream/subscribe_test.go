package upstream

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
)

func (f *fixture) grow(c *Client, name string) {
	f.Helper()
	if _, err := c.CallTool(f.Context(), &Caller{}, &Tool{Name: "grow"}, []byte(`{"name":"`+name+`"}`)); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) lists(c *Client, name string) bool {
	f.Helper()
	catalog, err := c.Catalog(f.Context(), &Caller{}, time.Time{})
	if err != nil {
		f.Fatal(err)
	}
	return catalog.Find(name) != nil
}

func (f *fixture) learns(c *Client, name string) {
	f.Helper()
	f.eventually(name+" is listed", func() bool { return f.lists(c, name) })
}

func TestANoticeRefreshesTheCatalogue(t *testing.T) {
	each(t, []string{"http growing", "stdio growing", "http growing legacy side", "http growing legacy sse", "stdio growing legacy"}, func(f *fixture) {
		protocol := modernProtocol
		if strings.Contains(f.Name(), "legacy") {
			protocol = olderProtocol
		}
		c := f.pool(protocol, policies.Pool{})("ann")
		if protocol == modernProtocol {
			c.Watch()
		}
		for _, name := range []string{"first", "second"} {
			f.works(c)
			f.grow(c, name)
			f.learns(c, name)
		}
	})
}

func TestOnlyAWatchedClientSubscribes(t *testing.T) {
	each(t, []string{"http growing", "stdio growing"}, func(f *fixture) {
		c := f.pool(modernProtocol, policies.Pool{})("ann")
		f.works(c)
		f.grow(c, "unseen")
		time.Sleep(100 * time.Millisecond) // for the notice to go to nobody
		if f.saw(0, methodListen); f.lists(c, "unseen") {
			f.Error("the catalogue was not cached")
		}
		c.Watch()
		f.learns(c, "unseen")
		f.saw(1, methodListen)
	})
}

func TestACutStreamIsReopenedAndItsGapMadeUpFor(t *testing.T) {
	for words, era := range map[string]struct{ protocol, stream string }{
		"http growing": {modernProtocol, methodListen}, "http growing legacy side": {olderProtocol, "GET "},
	} {
		each(t, []string{words}, func(f *fixture) {
			first, cut := context.WithCancel(f.Context())
			defer cut()
			var streams atomic.Int32
			reopen, next := make(chan struct{}), f.http.Config.Handler
			f.intercept(era.stream, func(w http.ResponseWriter, r *http.Request) {
				if streams.Add(1) == 1 {
					ctx, cancel := context.WithCancel(r.Context())
					defer context.AfterFunc(first, cancel)()
					next.ServeHTTP(w, r.WithContext(ctx))
					panic(http.ErrAbortHandler)
				}
				select {
				case <-reopen:
					next.ServeHTTP(w, r)
				case <-f.Context().Done():
				}
			})
			c := f.pool(era.protocol, policies.Pool{})("ann")
			c.Watch()
			f.works(c)
			cut()
			f.eventually("the stream is asked for again", func() bool { return streams.Load() > 1 })
			f.grow(c, "in-the-gap")
			time.Sleep(100 * time.Millisecond) // for the notice to go to nobody
			close(reopen)
			f.learns(c, "in-the-gap")
			f.grow(c, "afterwards")
			f.learns(c, "afterwards")
		})
	}
}

func TestAChangeDuringAListingIsNotLost(t *testing.T) {
	f := serve(t, "http growing")
	var held atomic.Bool
	answered, deliver, next := make(chan struct{}), make(chan struct{}), f.http.Config.Handler
	f.intercept(`"cursor"`, func(w http.ResponseWriter, r *http.Request) {
		page := httptest.NewRecorder()
		if next.ServeHTTP(page, r); !held.Swap(true) {
			close(answered)
			select {
			case <-deliver:
			case <-r.Context().Done():
			}
		}
		w.Header().Set("Content-Type", page.Header().Get("Content-Type"))
		_, _ = page.Body.WriteTo(w)
	})
	c := f.pool(modernProtocol, policies.Pool{})("ann")
	c.Watch()
	listed := make(chan error, 1)
	go func() {
		_, err := c.Catalog(t.Context(), &Caller{}, time.Time{})
		listed <- err
	}()
	<-answered
	f.grow(c, "added")
	f.eventually("the notice comes", func() bool {
		c.catalog.mu.Lock()
		defer c.catalog.mu.Unlock()
		return c.catalog.changes > 0
	})
	close(deliver)
	if err := <-listed; err != nil || !f.lists(c, "added") {
		t.Errorf("after %d listings the change is lost: %v", mcptest.Count(f.journal, "tools/list first"), err)
	}
}
