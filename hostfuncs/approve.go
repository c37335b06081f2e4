package hostfuncs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// This file asks a program's own hooks, and refuses the arguments that a judge could misread.

// call returns a call, a read or a prompt as a hook or a person is given it.
func (g *Gate) call(req host.Request, tool *upstream.Tool) policies.Call {
	call := policies.Call{Account: g.Account, Integration: g.Rights.Integration, Server: req.Server, Arguments: bytes.Clone(req.Arguments)}
	switch req.Method {
	case host.CallTool:
		call.Tool, call.ReadOnly = tool.Name, tool.ReadOnly
	case host.GetPrompt:
		call.Prompt = req.Name
	default:
		call.URI, call.Arguments = req.Name, nil
	}
	return call
}

// approve asks the hook, if the program set a hook, about a request that every rule allows.
func (g *Gate) approve(ctx context.Context, req host.Request, tool *upstream.Tool) error {
	if g.Approve == nil {
		return nil
	}
	return g.askHook(ctx, "Options.Approve", req.Name, func() error { return g.Approve(ctx, g.call(req, tool)) })
}

// Begin lets an operation or a script start, unless the program's hook refuses. hook may be nil. The run has an
// entry of its own only if it is refused, or if arguments are recorded. The caller must call end with the run's error.
func (g *Gate) Begin(ctx context.Context, run policies.Run, hook func(context.Context, policies.Run) error) (end func(error), _ error) {
	if hook == nil && !g.RecordsArguments {
		return func(error) {}, nil
	}
	req, subject := host.Request{Method: audit.Operation, Name: run.Operation, Arguments: run.Arguments}, run.Operation
	if run.Operation == "" {
		req.Method, subject = audit.Run, "the script"
	}
	entry := g.withArguments(g.entry(req), req)
	if g.RecordsArguments {
		entry.Source = rawjson.Text(g.recordable(rawjson.String(run.Script), maxSource))
	}
	if hook != nil {
		run.Account, run.Arguments = g.Account, bytes.Clone(run.Arguments)
		err := checkUnambiguous(nil, run.Arguments)
		if err == nil {
			resume := deadline.PauseAll(ctx)
			err = g.askHook(ctx, "Options.BeforeRun", subject, func() error { return hook(ctx, run) })
			resume()
		}
		if err != nil {
			return nil, g.recordRefusal(ctx, entry, err)
		}
	}
	if !g.RecordsArguments {
		return func(error) {}, nil
	}
	finish, err := g.record(ctx, entry)
	return func(err error) { finish(concluded(entry, err)) }, err
}

func (g *Gate) askHook(ctx context.Context, name, subject string, hook func() error) error {
	switch err := CallHook(g.Log, hook); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case err != nil:
		return fault.New(fault.Denied, "%s was not approved: %w", fault.Excerpt(subject, maxRecorded), err).WithRule(name)
	}
	return nil
}

// checkUnambiguous refuses arguments that a rule, a hook or a person, and the server, could read differently.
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

// CallHook treats a panic in a program's hook as its failure. Otherwise it would be reported as the guest's crash.
func CallHook(log *slog.Logger, hook func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("the approval hook panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the hook failed")
		}
	}()
	return hook()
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
