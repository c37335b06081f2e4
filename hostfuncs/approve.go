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
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// approveCall first refuses arguments that the hook and the server could read
// differently: decoders differ on which duplicate counts, and Go's ignores case.
func (g *Gate) approveCall(ctx context.Context, server string, tool *upstream.Tool, arguments json.RawMessage) error {
	if g.Approve == nil {
		return nil
	}
	if key, found := repeatedKey(arguments); found {
		return fault.New(fault.InvalidArguments, "the arguments have the key %q twice, or in two cases", fault.Excerpt(key, maxRecorded)).
			WithHint("give it once")
	}
	if meant, found := miscasedKey(tool.InputSchema, arguments); found {
		return fault.New(fault.InvalidArguments, "the parameter %q is written in another case", fault.Excerpt(meant, maxRecorded)).
			WithHint("write it as the schema does")
	}
	return g.approve(ctx, policies.Call{Server: server, Tool: tool.Name, Arguments: arguments, ReadOnly: tool.ReadOnly})
}

// approve is the last step of a decision.
func (g *Gate) approve(ctx context.Context, call policies.Call) error {
	if g.Approve == nil {
		return nil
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

func fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// miscasedKey finds a parameter that the arguments have only in another case.
func miscasedKey(schema, arguments json.RawMessage) (meant string, found bool) {
	keywords, _ := rawjson.Parse(schema) // what is not an object declares nothing
	properties, _ := rawjson.Parse(keywords.Get("properties"))
	declared, byFolded := map[string]bool{}, map[string]string{}
	for _, property := range properties {
		declared[property.Name], byFolded[fold(property.Name)] = true, property.Name
	}
	_ = rawjson.Scan(arguments, func(m rawjson.Member) bool { // they have been checked
		if !declared[m.Name] {
			meant, found = byFolded[fold(m.Name)]
		}
		return !found
	})
	return meant, found
}

// repeatedKey finds a key that an object in valid JSON has twice, in any case.
func repeatedKey(arguments json.RawMessage) (key string, found bool) {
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
			folded := fold(key)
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
