package core

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/recording"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

type (
	// A Question is what a server asks during a call.
	Question = upstream.Question
	// An Ask puts a question to a session's user.
	Ask = upstream.Ask
	// A Program is one of the programs that use an account.
	Program = upstream.Program
	// Abilities are what a session's user can do for a server, beyond answering an elicitation.
	Abilities = upstream.Abilities
)

// A Session is one caller's conversation. It holds no connection, and is safe for
// concurrent use. A method that returns a session leaves its receiver as it was.
type Session struct {
	terms
	*offers
}

// offers are what a session has shown a model.
type offers struct {
	offered atomic.Pointer[offer] // what Offer last returned, or nil
	found   sync.Map              // by a model's name, the foundTool of each lookup since then
}

// terms are what a session passes on to the sessions that are derived from it.
type terms struct {
	core      *Core
	workspace *workspace
	tenant    *tenant // or nil
	account   auth.Account
	ask       Ask // nil if the user cannot be asked
	log       *slog.Logger
	isUnheard bool // nobody reads the log
	abilities Abilities
	program   Program

	// conversation is nil if each call is a conversation of its own.
	conversation *Conversation
	client       string // what the calling program calls itself, or ""

	restrictions rules.Restrictions
	// misuse fails every call. It says that the account has no key, or that a pattern is not valid.
	misuse error

	// At most one of these is set, and only for one request.
	recorder *recorder
	player   *recording.Player

	// These say what a model is offered.
	only      []string      // the names of the integrations, or nil for all
	hidesDemo bool          // the demo is out of reach unless the config has an entry for it
	patience  time.Duration // how long a listing waits for a server; 0 waits for every server
	codeMode  bool          // it offers search and run in place of the tools
	outages   *outages
}

// derive returns a new session, with the terms of s after a change.
func (s *Session) derive(change func(*terms)) *Session {
	derived := &Session{s.terms, &offers{}}
	change(&derived.terms)
	return derived
}

// As returns a session of another account. Accounts with different keys share no
// connection, catalogue or login.
func (s *Session) As(account auth.Account) *Session {
	return s.derive(func(t *terms) {
		t.account, t.misuse, t.outages, t.conversation = account, nil, newOutages(), nil
		switch {
		case account.Key == "": // or users without an id would pass for one another
			t.misuse = fault.New(fault.Usage, "the account has no key").WithProgramHint("give Runtime.As a key that is this user's alone")
		case t.tenant != nil:
			t.account.Key = t.tenant.accountKey(account.Key)
		default:
			t.misuse = checkOwnKey(account.Key)
		}
	})
}

// With returns a session for one of the account's programs, which has the abilities.
func (s *Session) With(abilities Abilities, program Program) *Session {
	return s.derive(func(t *terms) { t.abilities, t.program = abilities, program })
}

// ForModel returns a session of the integrations that are neither hidden nor disabled.
func (s *Session) ForModel() *Session {
	return s.derive(func(t *terms) { t.hidesDemo, t.outages = true, newOutages() })
}

// Only returns a session of the named integrations, and of no others.
func (s *Session) Only(integrations ...string) *Session {
	names := append([]string{}, slices.Compact(slices.Sorted(slices.Values(integrations)))...)
	return s.derive(func(t *terms) { t.only, t.outages = names, newOutages() })
}

// WithHidden returns a session of every integration, for a script that the user wrote. Such a
// script may also call the integrations that are hidden from models.
func (s *Session) WithHidden(ctx context.Context) *Session {
	var names []string
	for _, in := range s.Integrations(ctx) {
		names = append(names, in.Name)
	}
	return s.Only(names...)
}

// ForSearch returns a session of the integrations that are ready, or that a model would be offered.
// A server that has no cached catalogue is waited for, but not for long.
func (s *Session) ForSearch(ctx context.Context) *Session {
	const patience = 15 * time.Second
	var names []string
	for _, in := range s.Integrations(ctx) {
		if in.Status == "ready" || !in.Hidden && in.Status != "disabled" {
			names = append(names, in.Name)
		}
	}
	return s.Only(names...).Lenient(patience)
}

// Narrow returns a session that may use only what both s and the restriction allow.
func (s *Session) Narrow(restriction policies.Restriction) *Session {
	return s.derive(func(t *terms) {
		if t.misuse == nil {
			t.restrictions, t.misuse = t.restrictions.With(restriction)
		}
	})
}

// Lenient returns a session in which no integration is required, and whose listings wait
// no longer than patience for any server.
func (s *Session) Lenient(patience time.Duration) *Session {
	return s.derive(func(t *terms) { t.patience = max(patience, 1) })
}

// CodeMode returns a session that offers the tools search and run in place of all others.
func (s *Session) CodeMode() *Session { return s.derive(func(t *terms) { t.codeMode = true }) }

// plain returns the session that the scripts of a session in code mode have.
func (s *Session) plain() *Session { return s.derive(func(t *terms) { t.codeMode = false }) }

// UserName returns who runs the process, whatever the session's account.
func (s *Session) UserName() string { return s.core.opts.Identity }

// callerName is who the audit log says is calling. Cores and memory are shared by that name too.
func (s *Session) callerName() string {
	return cmp.Or(config.IdentityOf(s.account), s.core.opts.Identity)
}

// warn logs problems that stop no call.
func (s *Session) warn(problems ...error) {
	for _, err := range problems {
		e := s.adaptFix(err)
		s.log.Warn(e.Message, "hint", e.Hint())
	}
}

// Format keeps credentials out of anything that prints a Session.
func (s *Session) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "mcprt session") }
