package runtime

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// A Diff is how a server's tool definitions and instructions differ from their pins. It is for
// whoever runs the program: it holds text that a hold keeps from models, and a definition
// that was pinned for one account may be what another account's is compared with.
type Diff struct {
	Server  string
	Changes []Change

	shown *core.Diff
}

// A Change is one difference from the pins. All that it quotes is untrusted.
type Change struct {
	// Tool is the server's name for the tool, or "" for the server's instructions.
	Tool string
	// Kind is "added", "changed" or "removed".
	Kind string
	// Before and After are the tool's definition, or the instructions as a JSON string, or nil.
	// Placeholders stand for this machine's folders and ports.
	Before, After json.RawMessage
	// ListedFor is empty if the server has just listed this. Otherwise it says for whom the server did.
	ListedFor []string
	// Text is the difference for a person to read, with every invisible character spelled out.
	Text string
}

// Diff asks a server for its tools, and returns the changes that nobody has accepted. The
// runtime of [Open] gets those that any account has seen, and that of [Runtime.As] only its own.
func (r *Runtime) Diff(ctx context.Context, server string) (*Diff, error) {
	shown, err := r.session.Diff(ctx, server)
	if err != nil {
		return nil, public(err)
	}
	d := &Diff{Server: server, shown: shown}
	for _, c := range shown.Changes {
		d.Changes = append(d.Changes, Change{c.Tool, string(c.Kind), slices.Clone(c.Before), slices.Clone(c.After), slices.Clone(c.ListedFor), c.Text()})
	}
	return d, nil
}

// Accept pins all the changes that [Runtime.Diff] returned, for every account, whatever the server lists
// by now. by names the person who has decided, for the audit log. The default is the caller.
func (r *Runtime) Accept(ctx context.Context, d *Diff, by string) error {
	if d == nil || d.shown == nil {
		return public(fault.New(fault.Usage, "there is no diff to accept").WithProgramHint("pass what Runtime.Diff returned"))
	}
	return public(r.session.Accept(ctx, d.shown, by))
}
