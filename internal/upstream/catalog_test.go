package upstream

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// serveListing starts an older server that declares the capabilities, and answers the nth listing with list(n).
func serveListing(t *testing.T, capabilities string, list func(n int64) string) (*fixture, *atomic.Int64) {
	var listings atomic.Int64
	f := serve(t, "http")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		result := `{"protocolVersion":"2025-11-25","serverInfo":{"name":"a","version":"1"},"capabilities":` + capabilities + `}`
		if rawjson.Text(rawjson.At(body, "method")) == methodListTools {
			result = list(listings.Add(1))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, rawjson.At(body, "id"), result)
	}))
	t.Cleanup(server.Close)
	f.endpoint.URL, f.endpoint.Protocol = server.URL, olderProtocol
	return f, &listings
}

func (f *fixture) catalog(c *Client) *Catalog {
	f.Helper()
	catalog, err := c.Catalog(f.Context(), &Caller{}, time.Time{})
	if err != nil {
		f.Fatal(err)
	}
	return catalog
}

func TestAServerThatIsWarmingUpIsAskedAgain(t *testing.T) {
	f, _ := serveListing(t, `{"tools":{}}`, func(n int64) string {
		return map[bool]string{true: `{"tools":[]}`, false: `{"tools":[{"name":"a"}]}`}[n < 2]
	})
	if f.catalog(f.client()).Find("a") == nil {
		t.Error("the empty list was taken")
	}
}

func TestAnEmptyCatalogueIsCachedOnlyIfNoToolsAreDeclared(t *testing.T) {
	for capabilities, cached := range map[string]bool{`{"tools":{}}`: false, `{"resources":{}}`: true} {
		f, listings := serveListing(t, capabilities, func(int64) string { return `{"tools":[]}` })
		f.endpoint.DiscoveryTimeout = 2 * time.Second
		f.catalog(f.client())
		before := listings.Load()
		f.catalog(f.client())
		if (listings.Load() == before) != cached {
			t.Errorf("%s: %d listings, and then %d", capabilities, before, listings.Load())
		}
	}
}

func TestAServersOwnLifetimeForItsCatalogue(t *testing.T) {
	for _, c := range []struct {
		ttl, tools      string
		hasKey, expires bool
	}{
		{ttl: "1", tools: `{"listChanged":true}`, expires: true},
		{ttl: "0", tools: `{}`, expires: true},
		{ttl: "0", tools: `{"listChanged":true}`},
		{ttl: "1", tools: `{}`, hasKey: true},
		{ttl: "1e99", tools: `{}`},
		{ttl: "null", tools: `{}`},
	} {
		f, _ := serveListing(t, `{"tools":`+c.tools+`}`, func(int64) string { return `{"tools":[{"name":"a"}],"ttlMs":` + c.ttl + `}` })
		f.endpoint.HasCatalogTTL = c.hasKey
		listed, fromDisk := f.catalog(f.client()), f.catalog(f.client())
		time.Sleep(2 * time.Millisecond)
		if listed.HasExpired() != c.expires || fromDisk.HasExpired() != c.expires {
			t.Errorf("%+v: expired is %t, and from disk %t", c, listed.HasExpired(), fromDisk.HasExpired())
		}
	}
}

func TestACatalogueThatHasChangedIsStillTheLastKnown(t *testing.T) {
	f, listings := serveListing(t, `{"tools":{}}`, func(n int64) string { return fmt.Sprintf(`{"tools":[{"name":"v%d"}]}`, n) })
	c := f.client()
	f.catalog(c)
	c.catalog.forget()
	if later := f.client(); later.LastCatalog().Find("v1") == nil || listings.Load() != 1 || f.catalog(later).Find("v2") == nil {
		t.Errorf("got %+v", later.LastCatalog())
	}
}

func TestProgressRestartsOnlyADefaultTimeout(t *testing.T) {
	f := serve(t, "http whole=acme")
	for _, isSet := range []bool{true, false} {
		f.endpoint.HasToolTimeout = isSet
		c := f.client()
		from := &Caller{}
		var first, last time.Time
		from.Progress = func(float64, float64, string) {
			for _, x := range c.current.session.pending { // the session's mutex is held
				if x.call != nil {
					first, last = cmp.Or(first, x.call.Due()), x.call.Due()
				}
			}
		}
		if _, err := callFrom(t.Context(), from, c, "plod", `{"Steps":3}`); err != nil || last.After(first) == isSet {
			t.Errorf("with tool_timeout %t, the deadline moved by %s: %v", isSet, last.Sub(first), err)
		}
	}
}
