package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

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

	byName  map[string]*Tool // nil for a tool that was listed but cannot be used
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
	failed  atomic.Pointer[failure] // why a listing last failed
	changed func()                  // unless nil, called when the catalogue is found stale

	mu      sync.Mutex // held to change memory and disk
	changes int        // how often the catalogue has been found stale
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

// beginUpdate returns a function that keeps a catalogue in memory, and on disk unless saved
// is nil. The function does nothing if the tools have changed since beginUpdate was called.
func (c *catalogCache) beginUpdate() func(catalog *Catalog, saved *savedCatalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	return func(catalog *Catalog, saved *savedCatalog) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.changes != changes {
			return
		}
		c.memory.Store(catalog)
		if saved != nil {
			c.disk.Store(*saved)
			c.disk.Expire()
		}
	}
}

// Catalog returns the server's tools. It lists them again if the cached catalogue is older than
// catalog_ttl, or was fetched before notBefore. A caller that suspects a stale catalogue passes
// the time at which its call began, so the call causes one listing at most.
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
		return nil, c.report(failed) // share the failure, or each waiting caller would sit out the same timeout in turn
	}

	catalog, keep := &Catalog{byName: map[string]*Tool{}}, c.catalog.beginUpdate()
	if saved, ok := c.catalog.disk.Load(); ok && usable(saved.Fetched) {
		catalog.fetched = saved.Fetched
		c.addTools(catalog, saved.Tools)
		keep(catalog, nil)
		return catalog, nil
	}
	if failed := c.list(ctx, from, catalog); failed != nil {
		if ctx.Err() == nil { // a caller's own cancellation is not shared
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
		via, _ := json.Marshal(from.Via) // strings always encode
		req.params.Meta = rawjson.Object{{Name: Via, Value: via}}
	}
	cursors, idlePages, size := map[string]bool{}, 0, int64(0)
	for {
		a, failed := op.send(req)
		result := json.RawMessage("{}")
		switch {
		case failed == nil:
			result = a.Result
		case failed.code == jsonrpc.CodeMethodNotFound && len(cursors) == 0: // a server with only resources
		case failed.code == jsonrpc.CodeInvalidParams && cursors[""] && *req.params.Cursor == "": // the server meant the empty cursor as the end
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
		idlePages++
		if len(catalog.byName) > before {
			idlePages = 0
		}

		// Since 2026-07-28 an empty cursor is an ordinary cursor. A server that still
		// means it as the end replies with tools that it has already listed.
		next := page.NextCursor
		last := next == nil || *next == "" && page.ResultType == "" || cursors[""] && cursors[*next] && idlePages > 0

		size += int64(len(result))
		switch {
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

// addTools skips an entry that cannot be used, and keeps the other entries. An entry
// that gets a warning counts towards max_tools, which thus bounds the warnings too.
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
			bindings, err := paramheader.Find(tool.InputSchema)
			if err != nil {
				c.log.Warn("ignoring a tool", "tool", fault.Excerpt(tool.Name, maxQuoted), "reason", err)
				catalog.byName[tool.Name] = nil
				continue
			}
			tool.bindings = bindings
		}
		catalog.Tools, catalog.byName[tool.Name] = append(catalog.Tools, tool), tool
	}
}
