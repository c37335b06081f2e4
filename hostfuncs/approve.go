package hostfuncs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// approve asks the hook, if the program set a hook, about a call, a read or a prompt that every rule allows.
func (g *Gate) approve(ctx context.Context, req host.Request, tool *upstream.Tool) error {
	if g.Approve == nil {
		return nil
	}
	call := policies.Call{Integration: g.Rights.Integration, Server: req.Server, Arguments: bytes.Clone(req.Arguments)}
	var schema json.RawMessage
	switch req.Method {
	case host.CallTool:
		call.Tool, call.ReadOnly, schema = tool.Name, tool.ReadOnly, tool.InputSchema
	case host.GetPrompt:
		call.Prompt = req.Name
	case host.ReadResource:
		call.URI, call.Arguments = req.Name, nil
	default:
		return nil
	}
	if err := checkUnambiguous(schema, call.Arguments); err != nil {
		return err
	}
	switch err := g.askHook(ctx, call); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case err != nil:
		return fault.New(fault.Denied, "%s was not approved: %w", fault.Excerpt(req.Name, maxRecorded), err)
	}
	return nil
}

// checkUnambiguous refuses arguments that the hook and the server could read differently.
// Decoders differ on which of two equal keys counts, and Go's decoder ignores case.
func checkUnambiguous(schema, arguments json.RawMessage) error {
	if key, found := repeatedKey(arguments); found {
		return fault.New(fault.InvalidArguments, "the arguments have the key %q twice, or in two cases", fault.Excerpt(key, maxRecorded)).
			WithHint("give it once")
	}
	if meant, found := miscasedKey(schema, arguments); found {
		return fault.New(fault.InvalidArguments, "the parameter %q is written in another case", fault.Excerpt(meant, maxRecorded)).
			WithHint("write it as the schema does")
	}
	return nil
}

// askHook treats a panic in the hook as a refusal. Otherwise it would be reported as the guest's crash.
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
	_ = rawjson.Scan(arguments, func(m rawjson.Member) bool { // the arguments are known to be valid
		if !declared[m.Name] {
			meant, found = byFolded[fold(m.Name)]
		}
		return !found
	})
	return meant, found
}

// repeatedKey finds a key that an object in valid JSON has twice, in any case.
func repeatedKey(arguments json.RawMessage) (key string, found bool) {
	var open []map[string]bool // the folded keys of each object around the token
	for token := range rawjson.Tokens(arguments) {
		switch top := len(open) - 1; {
		case token.Kind == '{':
			open = append(open, map[string]bool{})
		case token.Kind == '}':
			open = open[:top]
		case token.IsName:
			key := rawjson.Text(arguments[token.Start:token.End])
			if open[top][fold(key)] {
				return key, true
			}
			open[top][fold(key)] = true
		}
	}
	return "", false
}
