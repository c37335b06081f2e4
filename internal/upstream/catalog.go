package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/schema/paramheader"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Tool is one entry of a server's catalogue.
type Tool struct {
	Name        string
	Description string
	InputSchema json.RawMessage
	// ReadOnly and Destructive are true only if the server marks the tool so.
	ReadOnly, Destructive bool
	// Raw is the whole entry, as the server sent it.
	Raw json.RawMessage

	bindings paramheader.Bindings
}

// A Catalog is a server's tools at one time. It is never changed.
type Catalog struct {
	Tools []*Tool

	byName  map[string]*Tool // nil for one that was listed and cannot be used
	fetched time.Time
}

// Find returns the named tool, or nil.
func (c *Catalog) Find(name string) *Tool { return c.byName[name] }

type savedCatalog struct {
	Fetched time.Time         `json:"fetched"`
	Tools   []json.RawMessage `json:"tools"`
}

type catalogCache struct {
	memory  atomic.Pointer[Catalog]
	disk    diskcache.Entry[savedCatalog]
	listing chan struct{}           // a lock that can be waited for with a context
	failed  atomic.Pointer[failure] // the last listing to fail
	changed func()                  // or nil

	mu      sync.Mutex // held to change memory and disk
	changes int        // how often it has been found stale
}

func (c *catalogCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes++
	c.disk.Delete()
	c.memory.Store(nil)
	if c.changed != nil {
		c.changed()
	}
}

// keeper returns a function that caches a catalogue, and saves it unless saved is
// nil. That does nothing if the tools have changed in the meantime.
func (c *catalogCache) keeper() func(catalog *Catalog, saved *savedCatalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	return func(catalog *Catalog, saved *savedCatalog) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.changes != changes {
			return
		}
		if c.memory.Store(catalog); saved != nil {
			c.disk.Store(*saved)
			c.disk.Expire()
		}
	}
}

// Catalog returns the server's tools as they were no longer ago than
// catalog_ttl, and no earlier than notBefore. A caller that finds the cached
// ones wanting passes the time at which it began, so it causes one listing at most.
func (c *Client) Catalog(ctx context.Context, from *Caller, notBefore time.Time) (*Catalog, error) {
	usable := func(fetched time.Time) bool {
		return fresh(fetched, c.endpoint.CatalogTTL) && !fetched.Before(notBefore)
	}
	if cached := c.catalog.memory.Load(); cached != nil && usable(cached.fetched) {
		return cached, nil
	}
	earlier := c.catalog.failed.Load()
	select {
	case c.catalog.listing <- struct{}{}:
		defer func() { <-c.catalog.listing }()
	case <-ctx.Done():
		return nil, fault.Interrupted(ctx)
	}
	if cached := c.catalog.memory.Load(); cached != nil && usable(cached.fetched) {
		return cached, nil
	}
	if failed := c.catalog.failed.Load(); failed != earlier {
		return nil, c.report(failed) // or each who waited would sit out the same timeout in turn
	}

	catalog, keep := &Catalog{byName: map[string]*Tool{}}, c.catalog.keeper()
	if saved, ok := c.catalog.disk.Load(); ok && usable(saved.Fetched) {
		catalog.fetched = saved.Fetched
		c.addTools(catalog, saved.Tools)
		keep(catalog, nil)
		return catalog, nil
	}
	if failed := c.list(ctx, from, catalog); failed != nil {
		if ctx.Err() == nil { // one caller's giving up says nothing to the others
			c.catalog.failed.Store(failed)
		}
		return nil, c.report(failed)
	}
	saved := &savedCatalog{Fetched: catalog.fetched}
	for _, tool := range catalog.Tools {
		saved.Tools = append(saved.Tools, tool.Raw)
	}
	keep(catalog, saved)
	return catalog, nil
}

// list fills catalog from the server, page by page.
func (c *Client) list(ctx context.Context, from *Caller, catalog *Catalog) *failure {
	const maxIdlePages = 20 // in a row, that add no tool
	op, failed := c.begin(ctx, from, c.endpoint.DiscoveryTimeout, "discovery_timeout")
	if failed != nil {
		return failed
	}
	defer op.end()

	req := request{method: methodListTools}
	if from.Via != nil {
		req.params.Meta = mcp.Meta{Via: from.Via}
	}
	cursors, idlePages, size := map[string]bool{}, 0, int64(0)
	for {
		result, failed := op.send(req)
		switch {
		case failed == nil:
		case failed.code == jsonrpc.CodeMethodNotFound && len(cursors) == 0:
			result = json.RawMessage("{}") // a server with only resources
		case failed.code == jsonrpc.CodeInvalidParams && cursors[""] && *req.params.Cursor == "":
			result = json.RawMessage("{}") // it meant the empty cursor as the end
		case failed.Kind == fault.ToolError || failed.Kind == fault.InvalidArguments || failed.Kind == fault.NotFound:
			return &failure{Error: fault.New(fault.Protocol, "cannot list the tools: %s", failed.Message)}
		default:
			return failed
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor *string           `json:"nextCursor"`
			ResultType string            `json:"resultType"` // absent before 2026-07-28
		}
		if json.Unmarshal(result, &page) != nil || page.ResultType != "" && page.ResultType != "complete" {
			return &failure{Error: fault.New(fault.Protocol, "the server's list of tools is malformed")}
		}
		before := len(catalog.byName)
		c.addTools(catalog, page.Tools)
		if idlePages++; len(catalog.byName) > before {
			idlePages = 0
		}

		// Since 2026-07-28 an empty cursor is one like any other. A server that still
		// means it as the end answers it with tools that it has already listed.
		next := page.NextCursor
		last := next == nil || *next == "" && page.ResultType == "" || cursors[""] && cursors[*next] && idlePages > 0

		switch size += int64(len(result)); {
		case len(catalog.byName) > c.endpoint.MaxTools:
			return &failure{Error: fault.New(fault.Limit, "the server lists more than the max_tools of %d", c.endpoint.MaxTools).
				WithHint("raise the server's max_tools")}
		case size > int64(c.endpoint.MaxMessageSize):
			return &failure{Error: fault.New(fault.Limit, "the list of tools is over the max_message_size of %s", c.endpoint.MaxMessageSize).
				WithHint("raise the server's max_message_size")}
		case last:
			catalog.fetched = time.Now()
			return nil
		case cursors[*next] || idlePages > maxIdlePages:
			return &failure{Error: fault.New(fault.Protocol, "the list of tools never ends: the server's cursor does not advance")}
		}
		cursors[*next], req.params.Cursor = true, next
	}
}

func nameOf(entry json.RawMessage) string {
	members, _ := rawjson.Parse(entry)
	return rawjson.Text(members.Get("name"))
}

// addTools skips an entry that cannot be used, so that it costs only itself. One that
// gets a warning counts towards max_tools, which thus bounds the warnings too.
func (c *Client) addTools(catalog *Catalog, entries []json.RawMessage) {
	for _, raw := range entries {
		if len(catalog.byName) > c.endpoint.MaxTools {
			return
		}
		sent := raw
		raw = c.endpoint.Redactor.Definition(sent)
		var entry struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			InputSchema json.RawMessage `json:"inputSchema"`
			Annotations struct {
				ReadOnlyHint    bool `json:"readOnlyHint"`
				DestructiveHint bool `json:"destructiveHint"`
			} `json:"annotations"`
		}
		_ = json.Unmarshal(raw, &entry) // a field of the wrong type counts as absent
		if _, listed := catalog.byName[entry.Name]; listed || entry.Name == "" {
			c.log.Debug("skipped a tool without a name of its own")
			continue
		}
		if !bytes.Equal(raw, sent) && nameOf(sent) != entry.Name {
			c.log.Warn("ignoring a tool", "tool", fault.Excerpt(entry.Name, maxQuoted), "reason", "its name holds a secret",
				"hint", "if the value is no secret, add its name to not_secrets in the server's entry")
			catalog.byName[entry.Name] = nil
			continue
		}
		tool := &Tool{Name: entry.Name, Description: entry.Description, InputSchema: entry.InputSchema, ReadOnly: entry.Annotations.ReadOnlyHint, Raw: raw}
		tool.Destructive = entry.Annotations.DestructiveHint && !tool.ReadOnly // MCP gives it no meaning on a read-only tool
		if c.endpoint.URL != "" {
			var err error
			if tool.bindings, err = paramheader.Find(tool.InputSchema); err != nil {
				c.log.Warn("ignoring a tool", "tool", fault.Excerpt(tool.Name, maxQuoted), "reason", err)
				catalog.byName[tool.Name] = nil
				continue
			}
		}
		catalog.Tools, catalog.byName[tool.Name] = append(catalog.Tools, tool), tool
	}
}
