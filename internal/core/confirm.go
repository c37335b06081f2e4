package core

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/approvals"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// This file gets a person's answer to a call: from an approval that they gave earlier, or by
// asking them now. If no one can be asked, the call is denied and waits for an approval.

// MethodConfirm is that of a [Question] of mcprt's own. An error that is not of the kind Denied means that no one answered.
const MethodConfirm = upstream.MethodConfirm

// An Approval is a call that waits for a person's answer.
type Approval = approvals.Request

var (
	// ErrPending is in the chain of a denial that a later yes can lift.
	ErrPending = errors.New("the user has yet to approve it")
	// ErrUnasked is the ErrPending of a call that the program's own hooks did not put off.
	ErrUnasked = fmt.Errorf("%w", ErrPending)
)

// caller gives a gate the session of one call.
type caller struct{ *Call }

// Scrub removes the secrets of every configured server, since an argument may hold any of them.
func (c caller) Scrub(data []byte) []byte {
	for _, entry := range c.config.Servers {
		if e, err := c.endpoint(entry); err == nil {
			data = e.Redactor.JSON(data)
		}
	}
	c.serversMu.Lock()
	defer c.serversMu.Unlock()
	for _, s := range c.servers { // these know their logins' tokens too
		if s.err == nil && c.session.player == nil {
			data = s.client.Scrub(data)
		}
	}
	return data
}

func (c caller) Confirm(ctx context.Context, call policies.Call, reasons []string) (hostfuncs.Answer, error) {
	s := c.session
	if s.player != nil { // a replay reaches no server
		return hostfuncs.Answer{}, nil
	}
	book, digest := s.core.approvals, c.digestOf(call)
	if id, by, err := book.Use(ctx, s.account.Key, digest); id != "" || err != nil {
		return hostfuncs.Answer{By: by, Approval: id}, err
	}
	q, pending := c.question(call, reasons), ErrUnasked
	switch err := c.askUser(ctx, digest, q); {
	case ctx.Err() != nil:
		return hostfuncs.Answer{}, fault.Interrupted(ctx)
	case err == nil:
		return hostfuncs.Answer{By: s.callerName()}, nil
	case errors.Is(err, upstream.ErrSuspended):
		return hostfuncs.Answer{}, err
	case errors.Is(err, ErrPending):
		pending = ErrPending
	case errors.Is(err, fault.Denied):
		return hostfuncs.Answer{By: s.callerName()}, fault.New(fault.Denied, "the user refused to %s; do not try it in another way", q.Action())
	}
	id, err := book.Add(ctx, digest, q)
	if err != nil {
		return hostfuncs.Answer{}, fault.Wrap(err, fault.Config, "nothing was sent, since it needs the user's approval")
	}
	// A script or a guest gets no hint, so the message says what to do. It never says how to approve.
	denial := fault.New(fault.Denied, "refused to %s, since %w (%s). Tell the user of request %s, and make exactly the same call once they have agreed",
		q.Action(), pending, strings.Join(reasons, "; "), id)
	denial.Approval = id
	return hostfuncs.Answer{Approval: id}, denial
}

// digestOf stands for the caller and for exactly this call, whatever the order of its keys. A session
// counts only if it has a name, since the next command, or a client that reconnects, has another.
func (c caller) digestOf(call policies.Call) string {
	var address string
	if e, err := c.endpoint(c.config.Servers[call.Server]); err == nil { // the gate has resolved it
		address = e.Key()
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", []string{
		c.session.callerName(), c.session.client, c.conversation.name, call.Integration, call.Server, address, call.Tool, call.Prompt, call.URI,
	})
	rawjson.WriteCanonical(digest, call.Arguments)
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func (c caller) question(call policies.Call, reasons []string) approvals.Question {
	origin := c.gate.Origin
	q := approvals.Question{
		Account: call.Account, Identity: origin.Identity, Client: origin.Client, Session: origin.Session, Script: origin.Script,
		Integration: call.Integration, Operation: origin.Operation, Server: call.Server, Tool: call.Tool, ReadOnly: call.ReadOnly, Prompt: call.Prompt, Reasons: reasons,
	}
	if call.URI != "" {
		q.URI = rawjson.Text(rawjson.Abridge(c.Scrub(rawjson.String(call.URI)), approvals.MaxShown))
	} else {
		q.Arguments = rawjson.Abridge(c.Scrub(call.Arguments), approvals.MaxShown)
	}
	return q
}

// askUser returns nil for a yes, and an error of the kind Denied for a no.
func (c caller) askUser(ctx context.Context, digest string, q approvals.Question) error {
	if confirm := c.session.core.opts.Confirm; confirm != nil {
		return hostfuncs.CallHook(c.session.log, func() error { return confirm(ctx, q) })
	}
	question := Question{Server: q.Server, Method: MethodConfirm, Message: q.Message()}
	if isRelayed, err := c.replyTo.Relay.Confirm(q.Tool+q.Prompt+q.URI, digest, question); isRelayed {
		return err
	} else if c.replyTo.Ask == nil {
		return fault.Cancelled
	}
	_, err := c.replyTo.Ask(ctx, question)
	return err
}

// approvalScope returns the requests that the session's user may answer. The process's own user answers for every account.
func (s *Session) approvalScope() approvals.Scope {
	if s.isTenant() {
		return approvals.Scope{Account: s.account.Key, Prefix: s.account.Key + "/"}
	}
	return approvals.Scope{Account: s.account.Key, Everyone: s.account.Key == ""}
}

// Approvals returns the requests that wait for an answer, oldest first.
func (s *Session) Approvals(ctx context.Context) ([]Approval, error) {
	if s.misuse != nil {
		return nil, s.misuse
	}
	return s.core.approvals.Pending(ctx, s.approvalScope())
}

// Answer approves or denies a request, and records who did. Unless review is nil, it sees the
// request first, and its error leaves the request as it was.
func (s *Session) Answer(ctx context.Context, id string, approves bool, review func(Approval) error) (Approval, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return Approval{}, err
	}
	defer end()
	book := s.core.approvals
	found, err := book.Find(ctx, s.approvalScope(), id)
	if err == nil && review != nil {
		err = review(found)
	}
	if err != nil {
		return found, s.adapt(err)
	}
	e := audit.Entry{
		Identity: found.Identity, Client: found.Client, Session: found.Session, Call: c.id, Integration: found.Integration, Server: found.Server,
		Tool: found.Tool + found.Prompt, Action: audit.Deny, Decision: audit.Denied, By: s.callerName(), Approval: found.ID,
	}
	if approves {
		e.Action, e.Decision = audit.Approve, audit.Allowed
	}
	if err := c.newGate(rules.Rights{}).Note(ctx, e); err != nil && approves { // a no needs no record to hold
		return found, err
	}
	if approves {
		return found, book.Approve(ctx, found, s.callerName())
	}
	return found, book.Deny(ctx, found)
}
