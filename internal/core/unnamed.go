package core

import (
	"context"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/flow"
)

// This file serves a command that gives a URL in place of an integration's name.

// ForURL returns a session for one request, which also has the server at req.Integration, and the request
// under that server's name. If req.Integration is no URL, it returns s and req as they are.
// A URL without its scheme is an error.
func (s *Session) ForURL(ctx context.Context, req Request) (*Session, Request, error) {
	address := req.Integration
	if !config.IsURL(address) {
		return s, req, config.CheckScheme(address)
	}
	c := s.newCall()
	now := c.config
	extended, err := now.WithURL(address)
	if err != nil {
		return nil, req, err
	}
	req.Integration = config.Origin(address)
	w := &workspace{places: s.workspace.places, configFile: s.workspace.configFile, env: s.workspace.env}
	w.latest.Store(&snapshot{Config: extended, folders: now.folders, lapse: now.lapse, audit: now.audit, auditsArguments: now.auditsArguments, checksFlow: now.checksFlow})
	with := s.derive(func(t *terms) { t.workspace = w })

	refusal := c.checkEntriesAt(address)
	if refusal == nil && s.player == nil { // a replay sends nothing
		refusal = c.checkFlowTo(ctx, req.Integration)
	}
	if refusal != nil {
		return nil, req, with.newCall().refuse(ctx, req, refusal)
	}
	return with, req, nil
}

// checkEntriesAt refuses a URL that would reach a configured server without that server's filters and guard.
func (c *Call) checkEntriesAt(address string) error {
	lapse := c.config.lapse
	for _, name := range lapse.Servers {
		if c.config.Servers[name] == nil { // its address went with the project
			return fault.Wrap(lapse.Check(name), fault.Denied, "the URL may be that of "+name)
		}
	}
	for _, entry := range c.config.ServersAt(address, c.session.workspace.env) {
		if entry.IsRestricted() || slices.Contains(lapse.Servers, entry.Name) {
			return fault.New(fault.Denied, "the URL is refused, because it has the host and port of %s, whose entry restricts its use", entry.Name).
				WithRule("the entry of "+entry.Name).WithHint("use the name %s in place of the URL", entry.Name)
		}
	}
	return nil
}

// checkFlowTo does not leave the check of data flow to the gate. The URL itself can carry data, and it
// is sent as soon as the tools are listed. That listing is also a stranger's text.
func (c *Call) checkFlowTo(ctx context.Context, origin string) error {
	session := c.flow()
	if session == nil {
		return nil
	}
	read, err := session.Labels(ctx)
	if err != nil {
		return err
	} else if read.Private != "" {
		return fault.New(fault.Denied, "a URL is refused, because it could send data out, and the session has read private data from %s", read.Private).
			WithRule("data flow").WithHint("the user can add the server to the config, if they trust it")
	}
	_, err = session.Add(ctx, flow.Labels{Untrusted: origin + " (call " + c.id + ")"})
	return err
}

// withoutEntry returns the error of a server that was given by its URL, with a fix that assumes no name and no entry.
func withoutEntry(e *fault.Error) *fault.Error {
	switch fix := e.Fix; {
	case e.Kind == fault.NotEnabled || e.Kind == fault.Authorization:
		return e.WithHint("a URL gets no stored credential; to log in, run: mcprt add NAME URL, and then: mcprt login NAME; " +
			"for a token, give add --bearer-token-env VARIABLE")
	case e.Kind == fault.Limit:
		return e.WithHint("ask for less; or to get an entry whose limits can be raised, run: mcprt add NAME URL")
	case config.IsURL(fix.Command.Name):
		fix.Command.Name = "URL"
		return e.WithFix(fix)
	}
	return e
}
