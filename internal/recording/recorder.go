package recording

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A Recorder notes what passes between one run and its servers. It changes nothing that
// passes. The zero Recorder is ready, and is safe for concurrent use.
type Recorder struct {
	usingState sync.Mutex

	mu        sync.Mutex
	exchanges []*exchange // in the order in which they began
	servers   map[string]*noted
	guests    map[string]*guest
}

// noted is what is known of a server.
type noted struct {
	catalogs []*upstream.Catalog
	err      error
}

// Upstream returns live, with each answer noted.
func (r *Recorder) Upstream(live hostfuncs.Upstream) hostfuncs.Upstream { return tap{r, live} }

type tap struct {
	*Recorder
	live hostfuncs.Upstream
}

func (t tap) Filters(ctx context.Context, req host.Request) (rules.Filters, error) {
	filters, err := t.live.Filters(ctx, req)
	if err != nil {
		t.noteServer(req.Server, nil, err)
	}
	return filters, err
}

func (t tap) Catalog(ctx context.Context, req host.Request) (*upstream.Catalog, error) {
	catalog, err := t.live.Catalog(ctx, req)
	t.noteServer(req.Server, catalog, err)
	return catalog, err
}

func (t tap) List(ctx context.Context, req host.Request, list upstream.List) (upstream.Page, error) {
	finish := t.begin(req)
	page, err := t.live.List(ctx, req, list)
	encoded, _ := rawjson.Marshal(page) // its items are valid JSON
	finish(upstream.Result{JSON: encoded}, err)
	return page, err
}

func (t tap) Send(ctx context.Context, req host.Request, tool *upstream.Tool) (upstream.Result, error) {
	finish := t.begin(req)
	result, err := t.live.Send(ctx, req, tool)
	finish(result, err)
	return result, err
}

func (r *Recorder) noteServer(name string, catalog *upstream.Catalog, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := entry(&r.servers, name)
	if err != nil {
		s.err = err
	} else if catalog != nil && !slices.Contains(s.catalogs, catalog) {
		s.catalogs = append(s.catalogs, catalog)
	}
}

// begin notes a request, and returns the function that notes its outcome.
func (r *Recorder) begin(req host.Request) func(upstream.Result, error) {
	e := exchangeFor(req)
	e.Error = failureOf(fault.AfterSend(fault.New(fault.Cancelled, "the run ended before the answer came")))
	r.mu.Lock()
	defer r.mu.Unlock()
	entry(&r.servers, req.Server)
	r.exchanges = append(r.exchanges, &e)
	return func(result upstream.Result, err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		e.Error = failureOf(err)
		if err == nil {
			e.Result, e.Scrubbed = bytes.Clone(result.JSON), result.Scrubbed
		}
	}
}

// entry returns a map's value for a name, and makes the map and the value if they are missing.
func entry[T any](in *map[string]*T, name string) *T {
	if *in == nil {
		*in = map[string]*T{}
	}
	if (*in)[name] == nil {
		(*in)[name] = new(T)
	}
	return (*in)[name]
}

// IsEmpty reports whether no request has been sent.
func (r *Recorder) IsEmpty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.exchanges) == 0
}

// Encode returns the file. scrub removes the secrets from JSON. Each server's answers have been
// scrubbed of its own secrets already, but a request has not, and may carry them to another server.
func (r *Recorder) Encode(scrub func([]byte) []byte) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clean := func(data json.RawMessage) json.RawMessage {
		if data == nil {
			return nil
		}
		return scrub(data)
	}
	cleanText := func(text string) string { return rawjson.Text(scrub(rawjson.String(text))) }
	cleanFailure := func(f *failure) *failure {
		if f == nil {
			return nil
		}
		return &failure{f.Kind, cleanText(f.Message), f.MayHaveRun, clean(f.Result)}
	}
	f := file{Format: formatName, Version: version, Exchanges: []exchange{}, Guests: map[string]*guest{}, Servers: map[string]*server{}}
	for name, s := range r.servers {
		f.Servers[name] = s.merged()
		f.Servers[name].Error = cleanFailure(f.Servers[name].Error)
	}
	for name, g := range r.guests {
		if g.Settings == nil && g.State == nil && g.Clock == nil && g.Seed == "" {
			continue
		}
		f.Guests[name] = &guest{Settings: clean(g.Settings), State: map[string]json.RawMessage{}, Clock: g.Clock, Seed: g.Seed}
		for key, value := range g.State {
			f.Guests[name].State[cleanText(key)] = clean(value)
		}
	}

	// Calls that are made at once begin in any order. Only equal requests need to keep theirs.
	byKey := map[string][]exchange{}
	for _, e := range r.exchanges {
		kept := *e
		kept.Name, kept.Arguments, kept.Result, kept.Error = cleanText(e.Name), clean(e.Arguments), clean(e.Result), cleanFailure(e.Error)
		byKey[kept.key()] = append(byKey[kept.key()], kept)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		f.Exchanges = append(f.Exchanges, byKey[key]...)
	}
	data, err := rawjson.Marshal(f)
	if err != nil {
		return nil, err
	}
	return append(rawjson.Indent(data), '\n'), nil
}

// merged returns one catalogue with every tool that the run was shown, each as it was last defined.
func (s *noted) merged() *server {
	if len(s.catalogs) == 0 {
		return &server{Error: failureOf(s.err)}
	}
	all, seen := &server{About: s.catalogs[len(s.catalogs)-1].About, Tools: []json.RawMessage{}}, map[string]bool{}
	for _, catalog := range slices.Backward(s.catalogs) {
		for _, tool := range catalog.Tools {
			if !seen[tool.Name] {
				all.Tools, seen[tool.Name] = append(all.Tools, tool.Raw), true
			}
		}
	}
	return all
}
