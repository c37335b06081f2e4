package core

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
)

// A server is a config entry as one call has resolved it, for the session's account.
type server struct {
	// err says why the server cannot be used. The other fields are then zero.
	err     error
	client  *upstream.Client
	filters rules.Filters
	// identity changes with each new login.
	identity string
	// token is the stored login's token, or zero. tokenRead is when the store was read.
	token     auth.Token
	tokenRead time.Time
}

// server resolves a server and its credentials, once for the call. It does not connect.
func (c *Call) server(ctx context.Context, name string) *server {
	c.serversMu.Lock()
	defer c.serversMu.Unlock()
	if known := c.servers[name]; known != nil {
		return known
	}
	resolved, err := c.resolveServer(ctx, name)
	if err != nil && ctx.Err() != nil { // it is not remembered, since the guest's other requests may go on
		return &server{err: fault.Interrupted(ctx)}
	} else if err != nil {
		resolved = &server{err: err}
	}
	if c.servers == nil {
		c.servers = map[string]*server{}
	}
	c.servers[name] = resolved
	return resolved
}

func (c *Call) resolveServer(ctx context.Context, name string) (*server, error) {
	s, entry := c.session, c.config.Servers[name]
	switch {
	case s.misuse != nil:
		return nil, s.misuse
	case s.player != nil:
		return c.replayedServer(name, entry)
	case entry == nil:
		return nil, fault.New(fault.NotFound, "no server named %q is configured", name).
			WithFix(s.commandOr(fault.Command{Lead: "to add it, ", Verb: "add", Rest: " NAME URL"}, "add it to Options.Servers"))
	}
	if err := c.configOf(name).lapse.Check(name); err != nil {
		return nil, err
	}
	e, err := c.endpoint(entry)
	if err != nil {
		return nil, err
	}
	if s.workspace.isForOneRequest() { // the daemon routes a server's log lines by this record
		e.announced.Do(func() { s.log.Debug("using", "server", name) })
	}
	resolved := &server{filters: e.Filters, tokenRead: time.Now()}
	user, token, err := c.credentials(ctx, e)
	if errors.Is(err, fault.NotEnabled) {
		s.core.pool.Drop(&e.Endpoint, s.account.Key)
	}
	if err != nil {
		return nil, err
	}
	resolved.client, resolved.identity, resolved.token = s.core.pool.Client(&e.Endpoint, user), user.Identity, token
	s.noteClient(resolved.client)
	return resolved, nil
}

// credentials finds where the account's tokens for an endpoint come from. For a login it
// also returns the token, if that needs no refresh. On an open connection, the call reads
// the store only here.
func (c *Call) credentials(ctx context.Context, e *endpoint) (upstream.User, auth.Token, error) {
	s, oauth := c.session, c.session.core.oauth
	user := upstream.User{Account: s.account, Tokens: e.Tokens, Abilities: s.abilities, Program: s.program}
	if s.account.Key != "" && e.IsLocal() { // a local server takes its roots as the folders that it may open
		user.Abilities.Roots = false
	}
	if e.command != nil {
		status, _ := e.command.Status(ctx, e.Server, s.account) // it never fails
		user.Tokens, user.Identity = e.command, status.Identity
	}
	if !e.MayLogIn {
		return user, auth.Token{}, nil
	}
	status, token, err := oauth.Peek(ctx, e.Server, s.account)
	switch {
	case err == nil:
		user.Tokens, user.Identity = oauth, status.Identity
	case e.NeedsLogin || ctx.Err() != nil:
		return user, token, err
	case !errors.Is(err, fault.NotEnabled):
		// The store has failed, and a login is optional. An account that may be logged in must not go on as
		// nobody. Only the command's own user does, if the file of logins is damaged and no login was seen.
		identity, seenBefore := s.core.pool.Identity(&e.Endpoint, user)
		if identity != "" || s.account.Key != "" || !errors.Is(err, fault.Config) {
			return user, token, err
		} else if !seenBefore {
			c.warnOnce(fault.Wrap(err, fault.Config, "going on without a login"))
		}
	}
	return user, token, nil
}

// An endpoint is a server's entry after its variables were expanded, with those variables.
// To see that the variables are unchanged is far quicker than to resolve the entry again.
type endpoint struct {
	config.Endpoint
	// notEnabled says that the entry is disabled or lacks a variable, or is nil. The Endpoint is then zero.
	notEnabled error
	variables  []variable
	inherited  []string      // the names that inherit_env stood for
	command    *auth.Command // the token_command, or nil
	private    bool          // isolateTokenCommands has changed it, so it must not be resolved again
	announced  sync.Once
}

type variable struct {
	name  string
	value auth.Secret
	isSet bool
}

// endpoint resolves an entry. Unless the endpoint is private, it does so again when a variable changes.
func (c *Call) endpoint(entry *config.Server) (*endpoint, error) {
	env, known := c.session.workspace.env, &c.configOf(entry.Name).endpoints
	lookUp := env.LookupEnv
	hasChanged := func(v variable) bool {
		value, isSet := lookUp(v.name)
		return isSet != v.isSet || value != v.value.Reveal()
	}
	inherited := entry.InheritedNames(env)
	stored, _ := known.Load(entry.Name)
	last, _ := stored.(*endpoint)
	if last != nil && (last.private || !slices.ContainsFunc(last.variables, hasChanged) && slices.Equal(last.inherited, inherited)) {
		if last.notEnabled != nil {
			return nil, last.notEnabled
		}
		return last, nil
	}

	e := &endpoint{inherited: inherited}
	env.LookupEnv = func(name string) (string, bool) {
		value, isSet := lookUp(name)
		e.variables = append(e.variables, variable{name, auth.NewSecret(value), isSet})
		return value, isSet
	}
	var err error
	e.Endpoint, err = entry.Resolve(env)
	if last != nil && last.notEnabled == nil && last.Digest != e.Digest {
		c.session.core.retire(last)
	}
	if errors.Is(err, fault.NotEnabled) {
		e.notEnabled = err
		known.Store(entry.Name, e)
		return nil, err
	} else if err != nil { // a change to a file may mend that
		known.Delete(entry.Name)
		return nil, err
	}
	if len(e.TokenCommand) > 0 {
		e.command = &auth.Command{Args: e.TokenCommand, Dir: e.Dir}
	}
	known.Store(entry.Name, e)
	return e, nil
}

// retire ends every account's connection to an endpoint, once its calls have ended.
func (c *Core) retire(e *endpoint) {
	c.pool.Retire(func(other *config.Endpoint) bool { return other.Digest == e.Digest })
}

// connect starts to connect to the integration's own server, and does not wait.
func (c *Call) connect(ctx context.Context) {
	if s := c.server(ctx, c.integration.name); s.err == nil && c.session.player == nil {
		s.client.Connect()
	}
}
