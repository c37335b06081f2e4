package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A List is one of the lists that a server has beside its tools. These may be endless, and
// change without notice. So they are fetched a page at a time, whenever they are wanted.
type List struct {
	// Method asks for the list, Member holds it in a result, and Key names each of its items.
	Method, Member, Key string
	// Change is what announces that the list has changed.
	Change Change
}

// The lists.
var (
	Resources = List{"resources/list", "resources", "uri", ResourcesChanged}
	Templates = List{"resources/templates/list", "resourceTemplates", "uriTemplate", ResourcesChanged}
	Prompts   = List{"prompts/list", "prompts", "name", PromptsChanged}
)

// A Page is a part of a [List].
type Page struct {
	Items []Item `json:"items"`
	// Next is the cursor of the next page, or "".
	Next string `json:"next,omitempty"`
}

// repeats reports whether p starts the list over.
func (p Page) repeats(first Page) bool {
	return slices.EqualFunc(p.Items, first.Items, func(a, b Item) bool { return a.Key == b.Key }) && (len(p.Items) > 0 || p.Next == first.Next)
}

// emptyCursor stands for a server's empty cursor in a [Page], where "" is the end.
const emptyCursor = "\x00"

// cursorAfter returns the cursor that follows a page of any list, or nil at the end. Since 2026-07-28,
// whose results have a type, an empty cursor is an ordinary one. A server that still means it as the
// end shows that when it is sent the cursor: it refuses it, or starts the list over.
func cursorAfter(sent *string, resultType string) *string {
	if sent != nil && *sent == "" && resultType == "" {
		return nil
	}
	return sent
}

func refusesEmptyCursor(req request, failed *failure) bool {
	return failed.code == jsonrpc.CodeInvalidParams && req.params.Cursor != nil && *req.params.Cursor == ""
}

// An Item is a resource, a template or a prompt.
type Item struct {
	// Key is its URI, its template or its name.
	Key string `json:"key"`
	// Definition is the item as the server sent it.
	Definition json.RawMessage `json:"definition"`
}

func (a About) has(list List) bool {
	if list == Prompts {
		return a.HasPrompts
	}
	return a.HasResources
}

// List returns the page of a list that starts at the cursor, which is "" for the first page.
func (c *Client) List(ctx context.Context, from *Caller, list List, cursor string) (Page, error) {
	if known := c.LastCatalog(); known != nil && fresh(known.fetched, c.endpoint.CatalogTTL) && !known.About.has(list) {
		return Page{}, nil // the server need not be started to say so again
	}
	if cursor == emptyCursor && c.LastPage(list).Next == "" { // another process has begun the list
		if _, err := c.List(ctx, from, list, ""); err != nil {
			return Page{}, err
		}
	}
	op, failed := c.begin(ctx, from, c.endpoint.DiscoveryTimeout, "discovery_timeout")
	if failed != nil {
		return Page{}, c.report(failed)
	}
	defer op.end()
	about := op.session.about()
	c.catalog.about.Store(&about)
	if !about.has(list) {
		return Page{}, nil
	}
	req := request{method: list.Method, params: params{Meta: from.viaMeta()}}
	if cursor == emptyCursor {
		req.params.Cursor = new("")
	} else if cursor != "" {
		req.params.Cursor = &cursor
	}
	a, failed := op.send(req)
	switch {
	case failed == nil:
	case failed.code == jsonrpc.CodeMethodNotFound: // many servers with resources have no templates
		return Page{}, nil
	case refusesEmptyCursor(req, failed):
		return Page{}, nil
	case failed.Kind == fault.ToolError || failed.Kind == fault.InvalidArguments:
		return Page{}, c.report(&failure{Error: fault.New(fault.Protocol, "%s failed: %s", list.Method, failed.Message)})
	default:
		return Page{}, c.report(failed)
	}
	page := c.readPage(list, a.Result)
	if cursor == emptyCursor && page.repeats(c.LastPage(list)) {
		return Page{}, nil
	}
	if cursor == "" && !reflect.DeepEqual(page, c.LastPage(list)) {
		c.firstPages.Store(list, page)
		diskcache.At[Page](c.pool.opts.CacheDir, cacheKey(c.endpoint, c.abilities)+"."+list.Member).Store(page)
	}
	return page, nil
}

// readPage leaves out an item that has no key.
func (c *Client) readPage(list List, result json.RawMessage) Page {
	members, _ := rawjson.Parse(c.endpoint.Redactor.Result(result))
	var page Page
	var sent *string
	if json.Unmarshal(members.Get("nextCursor"), &sent) == nil {
		if next := cursorAfter(sent, rawjson.Text(members.Get("resultType"))); next != nil {
			page.Next = cmp.Or(*next, emptyCursor)
		}
	}
	for definition := range rawjson.Elements(members.Get(list.Member)) {
		if key := rawjson.Text(rawjson.At(definition, list.Key)); key != "" {
			page.Items = append(page.Items, Item{key, rawjson.Compact(definition)})
		}
	}
	return page
}

// LastPage returns the first page of a list as it was last known, or an empty page. It does not connect.
func (c *Client) LastPage(list List) Page {
	if page, ok := c.firstPages.Load(list); ok {
		return page.(Page)
	}
	page, _ := lastStored[Page](c, "."+list.Member)
	return page
}
