package recording

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/guests/keyvalue"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// This file records and replays what a guest gets from the host itself: its settings, its state and the time.

// NoteSettings notes an integration's settings, but for those that have the default of their declared schema.
func (r *Recorder) NoteSettings(integration string, settings json.RawMessage, declared map[string]json.RawMessage) {
	given, _ := rawjson.Parse(settings) // the host has made the object
	if len(given) == 0 {
		return
	}
	given = slices.DeleteFunc(given, func(m rawjson.Member) bool { return bytes.Equal(m.Value, rawjson.At(declared[m.Name], "default")) })
	r.mu.Lock()
	defer r.mu.Unlock()
	entry(&r.guests, integration).Settings = given.JSON()
}

// Settings returns an integration's recorded settings, with the declared defaults. It returns nil if none were recorded.
func (p *Player) Settings(integration string, declared map[string]json.RawMessage) (json.RawMessage, error) {
	g := p.file.Guests[integration]
	if g == nil || !rawjson.IsObject(g.Settings) {
		return nil, nil
	} else if declared == nil {
		return g.Settings, nil
	}
	var settings rawjson.Object
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		value := rawjson.At(g.Settings, name)
		if value == nil {
			value = rawjson.At(declared[name], "default")
		}
		if value == nil {
			return nil, missing("the recording has no value for the setting %q", name)
		}
		settings = append(settings, rawjson.Member{Name: name, Value: value})
	}
	return settings.JSON(), nil
}

// State returns live, and notes the values that an integration finds there. Other values are not noted.
func (r *Recorder) State(integration string, live host.Host) host.Host {
	return stateTap{r, integration, live}
}

type stateTap struct {
	*Recorder
	integration string
	live        host.Host
}

func (t stateTap) Do(ctx context.Context, req host.Request) (host.Result, error) {
	t.usingState.Lock() // what is noted must be in the order of what happened
	defer t.usingState.Unlock()
	result, err := t.live.Do(ctx, req)
	if err != nil {
		return result, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	g := entry(&t.guests, t.integration)
	switch req.Method {
	case host.GetState:
		g.found(req.Name, result.JSON)
	case host.ListState:
		for key := range rawjson.Elements(result.JSON) {
			if name := rawjson.Text(key); g.State[name] == nil {
				g.found(name, json.RawMessage("null")) // only the key has been seen
			}
		}
	case host.SwapState:
		if string(result.JSON) == "true" {
			g.found(req.Name, req.Old)
			*entry(&g.changed, req.Name) = true
		}
	default:
		*entry(&g.changed, req.Name) = true
	}
	return result, nil
}

// found notes a value of the state, unless the key is not set or the run itself has set it.
func (g *guest) found(key string, value json.RawMessage) {
	if value == nil || g.changed[key] != nil {
		return
	}
	if g.State == nil {
		g.State = map[string]json.RawMessage{}
	}
	g.State[key] = bytes.Clone(value)
}

// State moves s to a store in memory, which starts with the integration's recorded values and ends with the player.
func (p *Player) State(ctx context.Context, s *keyvalue.State) error {
	s.Store = p.store
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.file.Guests[s.Owner.Integration]
	if g == nil {
		return nil
	}
	unlimited := &keyvalue.State{Store: s.Store, Owner: s.Owner, Account: s.Account, Limits: policies.Limits{Calls: len(g.State), StateSize: math.MaxInt64}}
	for key, value := range g.State {
		if _, err := unlimited.Do(ctx, host.Request{Method: host.SetState, Name: key, Arguments: value}); err != nil {
			return err
		}
	}
	g.State = nil // a later run of the guest finds what this run leaves
	return nil
}

// Clock returns the time of day for an integration, to the millisecond, with each reading noted.
func (r *Recorder) Clock(integration string) func() time.Time {
	return func() time.Time {
		r.mu.Lock()
		defer r.mu.Unlock()
		g, now := entry(&r.guests, integration), time.Now().UTC().Truncate(time.Millisecond)
		if last := len(g.Clock) - 1; last >= 0 && g.Clock[last].Time.Equal(now) {
			g.Clock[last].Again++
		} else {
			g.Clock = append(g.Clock, reading{Time: now})
		}
		return now
	}
}

// Clock returns the time of day for an integration: the recorded readings in turn. After those, each
// reading is a millisecond later than the last, so that a wait ends. It is nil if no reading was recorded.
func (p *Player) Clock(integration string) func() time.Time {
	g := p.file.Guests[integration]
	if g == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(g.Clock) == 0 {
		return nil
	}
	return func() time.Time {
		p.mu.Lock()
		defer p.mu.Unlock()
		next := &g.Clock[0]
		now := next.Time
		switch {
		case next.Again > 0:
			next.Again--
		case len(g.Clock) > 1:
			g.Clock = g.Clock[1:]
		default:
			next.Time = now.Add(time.Millisecond)
		}
		return now
	}
}
