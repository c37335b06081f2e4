package runtime

import (
	"context"
	"errors"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/approvals"
	"github.com/mcprt/mcprt/policies"
)

// ErrPending tells a call that a person may yet agree to from one that is refused for good. Its
// [Error] has the kind [Denied], and nothing of it was sent. A hook returns ErrPending to put its decision off.
var ErrPending = core.ErrPending

// An Approval is a call that needed a person's yes, and did not get an answer.
type Approval struct {
	// ID is the Approval of that call's [Error].
	ID string
	// Asked is when the call was first made, and Expires when it can no longer be approved.
	Asked, Expires time.Time
	policies.Confirmation
}

// Approvals returns the calls that wait for an answer, oldest first. They are those of the
// account of [Runtime.As], or else those of all accounts. They are kept in [Options.State].
func (r *Runtime) Approvals(ctx context.Context) (waiting []Approval, _ error) {
	pending, err := r.session.Approvals(ctx)
	for _, request := range pending {
		waiting = append(waiting, Approval{request.ID, request.Asked, request.Expires, confirmation(request.Question)})
	}
	return waiting, public(err)
}

// Approve lets the account that made a call make exactly that call, once, within an hour.
// It sends nothing. After [Runtime.As], it finds only that account's calls.
func (r *Runtime) Approve(ctx context.Context, id string) error {
	_, err := r.session.Answer(ctx, id, true, nil)
	return public(err)
}

// Deny removes a call that waits, or an approval that has not been used.
func (r *Runtime) Deny(ctx context.Context, id string) error {
	_, err := r.session.Answer(ctx, id, false, nil)
	return public(err)
}

func confirmation(q approvals.Question) policies.Confirmation {
	return policies.Confirmation{
		Call: policies.Call{
			Account: q.Account, Integration: q.Integration, Server: q.Server,
			Tool: q.Tool, Prompt: q.Prompt, URI: q.URI, Arguments: q.Arguments, ReadOnly: q.ReadOnly,
		},
		Client: q.Client, Script: q.Script, Reasons: q.Reasons, Message: q.Message(),
	}
}

// confirm returns [Options.Confirm] as the core calls it. It is never nil, so that no question of mcprt's own goes to Elicit.
func (o *Options) confirm() func(context.Context, approvals.Question) error {
	hook := o.Confirm
	return func(ctx context.Context, q approvals.Question) error {
		if hook == nil {
			return fault.Cancelled
		}
		err := hook(ctx, confirmation(q))
		if errors.Is(err, Denied) && !errors.Is(err, ErrPending) {
			return fault.Denied
		}
		return err
	}
}
