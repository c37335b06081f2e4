package upstream

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/files/diskcache"
)

// This file keeps what a server has listed. An outdated list is kept too, since it is better
// than none for a caller who cannot wait for the server.

// The endings of the names of a catalogue's two entries on disk.
const currentTools, outdatedTools = ".tools", ".outdated"

// cacheKey names what is cached for a client. A server's own folder does not count, since
// nothing in it belongs to a project.
func cacheKey(e config.Endpoint, abilities Abilities) string {
	if e.Neutral {
		e.Dir = ""
	}
	if abilities != (Abilities{}) {
		e.Name += fmt.Sprint(abilities)
	}
	return e.Key()
}

func newCatalogCache(c *Client) catalogCache {
	dir, plain := c.pool.opts.CacheDir, Abilities{}.towards(&c.endpoint)
	return catalogCache{
		disk:     diskcache.At[savedCatalog](dir, cacheKey(c.endpoint, c.abilities)+currentTools),
		outdated: diskcache.At[savedCatalog](dir, cacheKey(c.endpoint, plain)+outdatedTools),
		isPlain:  c.abilities == plain,
		listing:  make(chan struct{}, 1), changed: func() { c.announce(ToolsChanged) },
	}
}

// lastStored returns the last value that was stored under one of the endings. If the client has
// stored none, a value that a command has stored for the same server will do.
func lastStored[T any](c *Client, endings ...string) (value T, found bool) {
	ofCommands := c.endpoint
	ofCommands.Neutral = true
	plain := Abilities{}.towards(&c.endpoint)
	for _, key := range []string{cacheKey(c.endpoint, c.abilities), cacheKey(c.endpoint, plain), cacheKey(ofCommands, plain)} {
		for _, ending := range endings {
			if value, found := diskcache.At[T](c.pool.opts.CacheDir, key+ending).Load(); found {
				return value, true
			}
		}
	}
	return value, false
}

type savedCatalog struct {
	Fetched time.Time         `json:"fetched"`
	Expires time.Time         `json:"expires,omitzero"`
	About   About             `json:"about"`
	Tools   []json.RawMessage `json:"tools"`
}

func (c *Client) restore(saved savedCatalog) *Catalog {
	catalog := &Catalog{About: saved.About, byName: map[string]*Tool{}, fetched: saved.Fetched}
	if !c.endpoint.HasCatalogTTL {
		catalog.expires = saved.Expires
	}
	c.addTools(catalog, saved.Tools)
	return catalog
}

// LastCatalog returns the last catalogue that is known, however old it is, or nil. It does not connect.
func (c *Client) LastCatalog() *Catalog {
	if last := c.catalog.last.Load(); last != nil {
		return last
	}
	if saved, ok := lastStored[savedCatalog](c, currentTools, outdatedTools); ok {
		c.catalog.last.CompareAndSwap(nil, c.restore(saved))
	}
	return c.catalog.last.Load()
}

// LastAbout returns what the server said of itself when it last listed anything. It does not connect.
func (c *Client) LastAbout() (_ About, known bool) {
	if last := c.LastCatalog(); last != nil {
		return last.About, true
	}
	if about := c.catalog.about.Load(); about != nil {
		return *about, true
	}
	return About{}, false
}

type catalogCache struct {
	about        atomic.Pointer[About]   // from the last listing of anything but tools
	memory, last atomic.Pointer[Catalog] // last is set even if it is outdated
	// Clients that differ only in their abilities share the outdated entry. isPlain is true if this client has none.
	disk, outdated diskcache.Entry[savedCatalog]
	isPlain        bool
	listing        chan struct{}           // a lock that can be waited for with a context
	failed         atomic.Pointer[failure] // why a listing last failed
	changed        func()                  // called when the catalogue is found stale

	verdicts atomic.Value // see [Client.Verdicts]

	mu      sync.Mutex // held to change memory and disk
	changes int        // how often the catalogue has been found stale
}

func (c *catalogCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes++
	c.disk.MoveTo(c.outdated)
	c.memory.Store(nil)
	c.changed()
}

func (c *catalogCache) changeCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changes
}

// keep keeps a catalogue in memory, and on disk if it is new. changes is the changeCount from
// before the catalogue was fetched. If that has grown, the catalogue is outdated already.
func (c *catalogCache) keep(changes int, catalog *Catalog, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last.Store(catalog)
	isCurrent := c.changes == changes
	if isCurrent {
		c.memory.Store(catalog)
	}
	if !isNew {
		return
	}
	saved := savedCatalog{Fetched: catalog.fetched, Expires: catalog.expires, About: catalog.About}
	for _, tool := range catalog.Tools {
		saved.Tools = append(saved.Tools, tool.Raw)
	}
	if isCurrent {
		c.disk.Store(saved)
	}
	if !isCurrent || !c.isPlain {
		c.outdated.Store(saved)
	}
	c.disk.Expire()
}
