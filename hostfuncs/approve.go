package hostfuncs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// approve is the last step of a decision.
func (g *Gate) approve(ctx context.Context, call policies.Call) error {
	if g.Approve == nil {
		return nil
	}
	if key, found := ambiguousKey(call.Arguments); found {
		return fault.New(fault.InvalidArguments, "the arguments have the key %q twice, or in two cases", fault.Excerpt(key, maxRecorded)).
			WithHint("give it once")
	}
	call.Integration, call.Arguments = g.Rights.Integration, bytes.Clone(call.Arguments)
	switch err := g.askHook(ctx, call); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case err != nil:
		return fault.New(fault.Denied, "%s was not approved: %w", fault.Excerpt(cmp.Or(call.Tool, call.URI), maxRecorded), err)
	}
	return nil
}

// askHook takes a panic for a refusal. It would otherwise pass for the guest's.
func (g *Gate) askHook(ctx context.Context, call policies.Call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			g.Log.Error("the approval hook panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the hook failed")
		}
	}()
	return g.Approve(ctx, call)
}

// ambiguousKey finds a key of valid JSON for which the hook and the server could see
// different values: decoders differ on which duplicate counts, and Go's ignores case.
func ambiguousKey(arguments json.RawMessage) (key string, found bool) {
	type level struct {
		keys    map[string]bool // nil in an array
		isValue bool            // the next token is a member's value
	}
	open := []level{{}}
	tokens := json.NewDecoder(bytes.NewReader(arguments))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		in := &open[len(open)-1]
		if key, ok := token.(string); ok && in.keys != nil && !in.isValue {
			folded := strings.ToLower(strings.ToUpper(key))
			if in.keys[folded] {
				return key, true
			}
			in.keys[folded], in.isValue = true, true
			continue
		}
		switch in.isValue = false; token {
		case json.Delim('{'):
			open = append(open, level{keys: map[string]bool{}})
		case json.Delim('['):
			open = append(open, level{})
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
		}
	}
	return "", false
}
