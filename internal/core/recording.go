package core

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/guests/keyvalue"
	"github.com/mcprt/mcprt/internal/recording"
	"github.com/mcprt/mcprt/internal/upstream"
)

// This file has the sessions that record one request, or replay one. Guests, the gate and
// grants work as always. Only the servers, the settings, the state, the time and the randomness are recorded.

type recorder struct {
	recording.Recorder
	clients sync.Map // each *upstream.Client that was resolved; they know the secrets
}

// A Recording is the outcome of [Session.Record].
type Recording struct {
	File []byte
	// IsEmpty is true if no request was sent.
	IsEmpty bool
}

// Record gives use a session that works as s does, and returns what that session was told, without secrets.
func (s *Session) Record(ctx context.Context, use func(*Session)) (Recording, error) {
	r := &recorder{}
	recorded := s.derive(func(t *terms) { t.recorder = r })
	use(recorded)
	c := recorded.newCall()
	for name := range c.config.Servers { // a request may hold the secret of a server that it has not used
		c.server(ctx, name)
	}
	file, err := r.Encode(func(data []byte) []byte {
		for client := range r.clients.Range {
			data = client.(*upstream.Client).Scrub(data)
		}
		return data
	})
	return Recording{file, r.IsEmpty()}, err
}

// Replay returns a session that the player answers. It reaches no server and reads no credential.
// It leaves the stored state and the audit log alone. A recorded server needs no entry in the
// config, but an entry's filters apply.
func (s *Session) Replay(player *recording.Player) *Session {
	now := s.currentConfig()
	replayed := &snapshot{Config: new(*now.Config), folders: now.folders}
	replayed.audit = audit.Discard
	replayed.Servers = maps.Clone(now.Servers)
	for _, name := range player.Servers() {
		entry := config.Server{Name: name, Scope: config.Extra}
		if configured := now.Servers[name]; configured != nil {
			entry = *configured
			entry.Disabled = false
		}
		if config.CheckName(name) == nil {
			replayed.Servers[name] = &entry
		}
	}
	w := &workspace{places: s.workspace.places, configFile: s.workspace.configFile, env: s.workspace.env}
	w.latest.Store(replayed)
	return s.derive(func(t *terms) { t.workspace, t.player = w, player })
}

// replayedServer is resolveServer in a replay. entry is nil if the server is neither recorded nor configured.
func (c *Call) replayedServer(name string, entry *config.Server) (*server, error) {
	replayed := &server{client: upstream.Offline(c.session.player.Catalog(name))}
	if entry == nil && c.integration != nil && name == c.integration.name { // most skills have none, and a mistyped operation leads here
		return nil, fault.New(fault.NotFound, "the recording has no server named %q", name)
	} else if entry == nil {
		return replayed, nil // the player says what it lacks
	}
	replayed.filters = entry.FiltersIn(c.session.workspace.env)
	return replayed, entry.Err
}

// noteClient has a recording scrubbed of a server's secrets.
func (s *Session) noteClient(client *upstream.Client) {
	if s.recorder != nil {
		s.recorder.clients.Store(client, true)
	}
}

// clock returns the time of day for an integration or for [recording.Script], or nil for the system's.
func (s *Session) clock(integration string) func() time.Time {
	switch {
	case s.player != nil:
		return s.player.Clock(integration)
	case s.recorder != nil:
		return s.recorder.Clock(integration)
	}
	return nil
}

// random returns the randomness for one run of an integration or of [recording.Script], or nil for the system's.
func (c *Call) random(integration string, asked host.Request) func([]byte) {
	if c.parent == nil { // there is only this run, and a replay may give it other arguments
		asked = host.Request{}
	}
	switch s := c.session; {
	case s.player != nil:
		return s.player.Random(integration, asked)
	case s.recorder != nil:
		return s.recorder.Random(integration, asked)
	}
	return nil
}

// settingsForRun returns the settings of the call's skill. Recorded settings take the place of the config's.
func (c *Call) settingsForRun() (json.RawMessage, error) {
	s, name := c.session, c.integration.name
	if s.player != nil {
		if recorded, err := s.player.Settings(name, c.manifest.Settings); recorded != nil || err != nil {
			return recorded, err
		}
	}
	settings, err := c.settings(c.manifest)
	if err == nil && s.recorder != nil {
		s.recorder.NoteSettings(name, settings, c.manifest.Settings)
	}
	return settings, err
}

// stateForRun returns what serves a skill's state. In a replay that is a copy in memory.
func (s *Session) stateForRun(ctx context.Context, state *keyvalue.State) (host.Host, error) {
	switch {
	case s.player != nil:
		if err := s.player.State(ctx, state); err != nil {
			return nil, fault.Wrap(err, fault.Usage, "the recording's state")
		}
	case s.recorder != nil:
		return s.recorder.State(state.Owner.Integration, state), nil
	}
	return state, nil
}
