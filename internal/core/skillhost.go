package core

import (
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/guests/keyvalue"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// A skillHost serves one run of a skill. It answers for the skill's settings and state, and
// sends all other requests to the gate, under the user's name for their server.
type skillHost struct {
	gate     host.Host
	aliases  rules.Aliases
	settings json.RawMessage
	state    host.Host
}

func (h *skillHost) Do(ctx context.Context, req host.Request) (host.Result, error) {
	switch {
	case req.Method == host.GetSettings:
		return host.Result{JSON: h.settings}, nil
	case req.Method.IsLocal():
		return h.state.Do(ctx, req)
	}
	req.Server = h.ServerName(req.Server)
	return h.gate.Do(ctx, req)
}

// ServerName implements [host.Renamer].
func (h *skillHost) ServerName(name string) string { return h.aliases.Server(name) }

// newSkillHost returns the host of the call's skill, or the mistake in the skill's settings.
func (c *Call) newSkillHost(ctx context.Context, limits policies.Limits) (*skillHost, error) {
	s, in := c.session, c.integration
	settings, err := c.settingsForRun()
	if err != nil {
		return nil, err
	}
	state := &keyvalue.State{Store: s.core.state, Owner: keyvalue.OwnerOf(in.folder, in.name), Account: s.account.Key, Limits: limits, Flow: c.flow()}
	if in.loan != nil { // it must not find the state of a shared guest that once had its name
		state.Owner.Source = "tenant"
	}
	if s.restrictions.ReadOnly() && !c.gate.Rights.ReadOnly { // what a read-only operation writes is its own bookkeeping
		state.Frozen = fault.New(fault.Denied, "the caller is read-only, and %s is not, so it may not change its state", policies.ModelName(in.name, c.gate.Rights.Called))
	}
	served, err := s.stateForRun(ctx, state)
	return &skillHost{gate: c.gate, aliases: in.entry.Aliases, settings: settings, state: served}, err
}

// fittedSettings are settings that have been checked, with all that the check rested on.
type fittedSettings struct {
	manifest *guests.Manifest
	expanded config.GuestSettings
	object   json.RawMessage
}

// settings returns the integration's settings as its guest gets them. They are checked again
// only if the config, the manifest or one of their variables has changed.
func (c *Call) settings(m *guests.Manifest) (json.RawMessage, error) {
	in, w, under := c.integration, c.session.workspace, c.configOf(c.integration.name)
	expanded, err := in.entry.Settings.Expand(w.env)
	if err != nil {
		return nil, err
	}
	stored, _ := under.settings.Load(in.name)
	if last, ok := stored.(fittedSettings); ok && last.manifest == m && last.expanded.Equal(expanded) {
		return last.object, nil
	}
	if err := under.CheckSecrets(expanded, w.env); err != nil {
		return nil, err
	}
	object, err := expanded.Fit(m.Settings)
	if err == nil {
		under.settings.Store(in.name, fittedSettings{m, expanded, object})
	}
	return object, err
}

// CheckSettings returns the mistake in the named skill's settings that a call would report, or nil.
func (s *Session) CheckSettings(ctx context.Context, name string) error {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	c.integration = c.find(name)
	if c.integration == nil || c.integration.skill == nil {
		return nil
	}
	defer c.releaseGuest()
	if err := c.loadGuest(ctx); err != nil {
		return err
	}
	_, err = c.settings(c.manifest)
	return err
}
