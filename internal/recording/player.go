package recording

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/state"
)

// A Player answers one run from a recording. Each exchange is used once, and equal requests
// get their answers in the recorded order. It is safe for concurrent use.
type Player struct {
	file     *file
	catalogs map[string]*upstream.Catalog
	store    state.Store
	scrubbed []string // the keys that had a secret, in order

	mu        sync.Mutex
	unused    map[string][]exchange // by key; a key stays once its exchanges are used
	firstMiss *fault.Error
}

// Read returns a player of a file's content.
func Read(data []byte) (*Player, error) {
	f, err := decode(data)
	if err != nil {
		return nil, err
	}
	p := &Player{file: f, store: state.NewMemoryStore(), catalogs: map[string]*upstream.Catalog{}, unused: map[string][]exchange{}}
	for name, s := range f.Servers {
		p.catalogs[name] = upstream.CatalogOf(s.About, s.Tools)
	}
	for _, e := range f.Exchanges {
		key := e.key()
		if p.unused[key] == nil && strings.Contains(key, redacted) {
			p.scrubbed = append(p.scrubbed, key)
		}
		p.unused[key] = append(p.unused[key], e)
	}
	slices.Sort(p.scrubbed)
	return p, nil
}

// Servers returns the names of the recorded servers.
func (p *Player) Servers() []string { return slices.Sorted(maps.Keys(p.catalogs)) }

// Catalog returns a server's recorded tools, or nil.
func (p *Player) Catalog(server string) *upstream.Catalog { return p.catalogs[server] }

// Upstream returns live with the recording in place of its servers. Only the filters are still live's.
func (p *Player) Upstream(live hostfuncs.Upstream) hostfuncs.Upstream { return playback{live, p} }

type playback struct {
	hostfuncs.Upstream
	player *Player
}

func (b playback) Catalog(_ context.Context, req host.Request) (*upstream.Catalog, error) {
	p := b.player
	if s := p.file.Servers[req.Server]; s != nil && (s.Tools != nil || s.Error != nil) {
		return p.catalogs[req.Server], s.Error.err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return nil, p.miss(unrecorded(exchangeFor(req), p.file.Exchanges))
}

func (b playback) List(_ context.Context, req host.Request, _ upstream.List) (page upstream.Page, _ error) {
	e, err := b.player.take(exchangeFor(req))
	if err == nil && json.Unmarshal(e.Result, &page) != nil {
		err = fault.New(fault.Usage, "the recording is damaged: the result of %s is not a page", &e)
	}
	return page, err
}

func (b playback) Send(_ context.Context, req host.Request, _ *upstream.Tool) (upstream.Result, error) {
	e, err := b.player.take(exchangeFor(req))
	return upstream.Result{JSON: e.Result, IsError: string(rawjson.At(e.Result, "isError")) == "true", Scrubbed: e.Scrubbed}, err
}

// take returns the next exchange with an equal request, and its error.
func (p *Player) take(asked exchange) (exchange, error) {
	key := asked.key()
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.unused[key]; !known {
		for _, recorded := range p.scrubbed {
			if hasTextOf(recorded, key) && matchesScrubbed(recorded, key) {
				key = recorded
				break
			}
		}
	}
	left, known := p.unused[key]
	switch s := p.file.Servers[asked.Server]; {
	case !known && s != nil && s.Error != nil:
		return exchange{}, s.Error.err()
	case !known:
		return exchange{}, p.miss(unrecorded(asked, p.file.Exchanges))
	case len(left) == 0:
		return exchange{}, p.miss(missing("this request is made more often than in the recording\nasked: %s", &asked))
	}
	p.unused[key] = left[1:]
	return left[0], left[0].Error.err()
}

// hasTextOf reports whether key has all the text around a recorded key's secrets. That is far quicker than a match.
func hasTextOf(recorded, key string) bool {
	for text := range strings.SplitSeq(recorded, redacted) {
		if !strings.Contains(key, text) {
			return false
		}
	}
	return true
}

func (p *Player) miss(err *fault.Error) error {
	if p.firstMiss == nil {
		p.firstMiss = err
	}
	return err
}

// Miss returns the error of the first request that the recording could not answer, or nil.
func (p *Player) Miss() *fault.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.firstMiss
}

// Unused describes each recorded request that has not been made.
func (p *Player) Unused() (requests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(p.unused)) {
		for _, e := range p.unused[key] {
			requests = append(requests, e.String())
		}
	}
	return requests
}
