package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/rules"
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

	// AppOnly is true if the tool is for the server's own MCP App, and not for a model.
	AppOnly bool

	needsTask bool
	bindings  paramheader.Bindings

	// Only a guarded call needs these, so they are parsed on first use.
	parsed        sync.Once
	parameters    rules.Parameters
	isClosedWorld bool
}

func (t *Tool) parse() {
	t.parameters = rules.ParametersOf(t.InputSchema)
	t.isClosedWorld = string(rawjson.At(t.Raw, "annotations", "openWorldHint")) == "false"
}

// Parameters returns the names that the tool's schema declares.
func (t *Tool) Parameters() rules.Parameters {
	t.parsed.Do(t.parse)
	return t.parameters
}

// IsClosedWorld reports whether the server marks the tool openWorldHint: false.
func (t *Tool) IsClosedWorld() bool {
	t.parsed.Do(t.parse)
	return t.isClosedWorld
}

// A Catalog is a server's tools at one time. It is never changed.
type Catalog struct {
	Tools []*Tool
	About About
	// Withheld names the tools that [Catalog.Without] has left out.
	Withheld []string

	byName  map[string]*Tool // nil for a tool that was listed but cannot be used
	fetched time.Time
	expires time.Time // when the server has said that it does, or zero
}

// About is what a server says of itself in its handshake.
type About struct {
	// Instructions are bounded, and hold no secret.
	Instructions string `json:"instructions,omitempty"`
	HasResources bool   `json:"resources,omitempty"`
	HasPrompts   bool   `json:"prompts,omitempty"`
}

// maxInstructions bounds the characters of a server's instructions.
const maxInstructions = 8000

func (s *session) about() About {
	clean := rawjson.Text(s.client.endpoint.Redactor.Result(rawjson.String(s.greeting().Instructions)))
	return About{fault.Excerpt(strings.TrimSpace(clean), maxInstructions), s.offers().Resources != nil, s.offers().Prompts != nil}
}

// HasExpired reports whether the server's own ttlMs for the catalogue has passed.
func (c *Catalog) HasExpired() bool { return !c.expires.IsZero() && time.Now().After(c.expires) }

// Fetched returns when the server listed the catalogue. It is zero if the server was still warming up.
func (c *Catalog) Fetched() time.Time { return c.fetched }

// Without returns a copy of the catalogue that lacks some tools, and the instructions if those are withheld too.
func (c *Catalog) Without(isWithheld func(tool string) bool, instructions bool) *Catalog {
	rest := &Catalog{About: c.About, byName: map[string]*Tool{}, fetched: c.fetched, expires: c.expires}
	if instructions {
		rest.About.Instructions = ""
	}
	for _, tool := range c.Tools {
		if isWithheld(tool.Name) {
			rest.Withheld = append(rest.Withheld, tool.Name)
		} else {
			rest.Tools, rest.byName[tool.Name] = append(rest.Tools, tool), tool
		}
	}
	return rest
}

// Find returns the named tool, or nil.
func (c *Catalog) Find(name string) *Tool { return c.byName[name] }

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

	changes := c.catalog.changeCount()
	if saved, ok := c.catalog.disk.Load(); ok && usable(saved.Fetched) {
		catalog := c.restore(saved)
		c.catalog.keep(changes, catalog, false)
		return catalog, nil
	}
	catalog, failed := c.list(ctx, from)
	if failed != nil {
		if ctx.Err() == nil { // a caller's own cancellation is not shared
			c.catalog.failed.Store(failed)
		}
		return nil, c.report(failed)
	}
	if catalog.fetched.IsZero() {
		c.catalog.last.Store(catalog)
	} else {
		c.catalog.keep(changes, catalog, true)
	}
	return catalog, nil
}

// warmUp is how long a new connection's server may take to find its tools.
const warmUp = 2 * time.Second

// list asks the server for its tools. A server that declares tools and lists none may be warming
// up. On a new connection it is asked again for a while. If it still has none, the
// catalogue's time is zero, and it must not be cached.
func (c *Client) list(ctx context.Context, from *Caller) (*Catalog, *failure) {
	op, failed := c.begin(ctx, from, c.endpoint.DiscoveryTimeout, "discovery_timeout")
	if failed != nil {
		return nil, failed
	}
	defer op.end()
	s := op.session
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		catalog := &Catalog{About: s.about(), byName: map[string]*Tool{}}
		if failed := c.listPages(op, catalog, s.offers().Tools); failed != nil {
			return nil, failed
		}
		if len(catalog.byName) > 0 || s.offers().Tools == nil {
			catalog.fetched = time.Now()
			return catalog, nil
		}
		if left := min(warmUp, c.endpoint.DiscoveryTimeout/4) - time.Since(s.inbox.opened); left <= 0 || !deadline.Sleep(op, min(pause, left)) {
			return catalog, nil
		}
	}
}

// listPages fills catalog from the server. offered is the server's capability, or nil.
func (c *Client) listPages(op *operation, catalog *Catalog, offered *mcp.ToolCapabilities) *failure {
	const maxIdlePages = 20 // in a row, that add no tool
	req := request{method: methodListTools, params: params{Meta: op.from.viaMeta()}}
	cursors, idlePages, size := map[string]bool{}, 0, int64(0)
	for {
		a, failed := op.send(req)
		result := json.RawMessage("{}")
		switch {
		case failed == nil:
			result = a.Result
		case failed.code == jsonrpc.CodeMethodNotFound && len(cursors) == 0: // a server with only resources
		case refusesEmptyCursor(req, failed):
		case failed.Kind == fault.ToolError || failed.Kind == fault.InvalidArguments || failed.Kind == fault.NotFound:
			return &failure{Error: fault.New(fault.Protocol, "cannot list the tools: %s", failed.Message)}
		default:
			return failed
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor *string           `json:"nextCursor"`
			ResultType string            `json:"resultType"` // absent before 2026-07-28
			TTL        json.RawMessage   `json:"ttlMs"`
		}
		if json.Unmarshal(result, &page) != nil || page.ResultType != "" && page.ResultType != "complete" {
			return &failure{Error: fault.New(fault.Protocol, "the server's list of tools is malformed")}
		}
		c.noteLifetime(catalog, page.TTL, offered != nil && offered.ListChanged)
		before := len(catalog.byName)
		c.addTools(catalog, page.Tools)
		idlePages++
		if len(catalog.byName) > before {
			idlePages = 0
		}

		next := cursorAfter(page.NextCursor, page.ResultType)
		last := next == nil || cursors[""] && cursors[*next] && idlePages > 0 // it has started over

		size += int64(len(result))
		switch {
		case len(catalog.byName) > c.endpoint.MaxTools:
			return &failure{Error: fault.New(fault.Limit, "the server lists more than the max_tools of %d", c.endpoint.MaxTools).
				WithHint("raise the server's max_tools")}
		case size > int64(c.endpoint.MaxMessageSize):
			return &failure{Error: fault.New(fault.Limit, "the list of tools is over the max_message_size of %s", c.endpoint.MaxMessageSize).
				WithHint("raise the server's max_message_size")}
		case last:
			return nil
		case cursors[*next] || idlePages > maxIdlePages:
			return &failure{Error: fault.New(fault.Protocol, "the list of tools never ends: the server's cursor does not advance")}
		}
		cursors[*next], req.params.Cursor = true, next
	}
}

// noteLifetime applies a page's ttlMs, unless the entry has a catalog_ttl. A ttlMs of 0 is what SDKs
// send by default, so it counts only if the server has no other way to tell of a change.
func (c *Client) noteLifetime(catalog *Catalog, ttl json.RawMessage, announcesChanges bool) {
	ms, err := strconv.ParseFloat(string(ttl), 64)
	if err != nil || c.endpoint.HasCatalogTTL || ms <= 0 && announcesChanges || ms > float64(c.endpoint.CatalogTTL.Milliseconds()) {
		return
	}
	expires := time.Now().Add(time.Duration(max(ms, 0)) * time.Millisecond)
	if catalog.expires.IsZero() || expires.Before(catalog.expires) {
		catalog.expires = expires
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
			Execution struct{ TaskSupport string }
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
		tool.needsTask = entry.Execution.TaskSupport == "required"
		tool.AppOnly = !IsFor(raw, "model")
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
