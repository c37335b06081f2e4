package core

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// listTools returns the integration's tools that the session may call, operations first.
func (c *Call) listTools(ctx context.Context, asked host.Request) (Result, error) {
	var tools []Tool
	for _, op := range c.manifest.Operations {
		if !c.isClosedToCaller(op.Name) {
			tools = append(tools, operationTool(asked.Server, op))
		}
	}
	if c.integration.server != nil {
		listed, err := c.gate.Do(ctx, asked)
		if err != nil {
			return Result{}, err
		}
		tools = append(tools, slices.DeleteFunc(listed.Tools, func(t Tool) bool {
			return c.manifest.Operation(t.Name) != nil || rules.Match(c.manifest.Hides, t.Name)
		})...)
	}
	return Result{Tools: slices.DeleteFunc(tools, func(t Tool) bool { return !c.session.restrictions.Allow(asked.Server, t.Name) })}, nil
}

// isClosedToCaller reports whether the caller is read-only, and name is an operation that is known to write.
func (c *Call) isClosedToCaller(name string) bool {
	return c.session.restrictions.ReadOnly() && c.manifest.Writes(name)
}

// findTool returns the operation or the server's tool that a request names.
func (c *Call) findTool(ctx context.Context, asked host.Request) (Tool, error) {
	in := c.integration
	if op := c.manifest.Operation(asked.Name); op != nil {
		return operationTool(in.name, *op), nil
	}
	if in.server != nil && !rules.Match(c.manifest.Hides, asked.Name) {
		tool, err := c.findServersTool(ctx, asked)
		if !errors.Is(err, fault.NotFound) {
			return tool, err
		}
	}

	names := slices.DeleteFunc(c.gate.Suggestions(ctx, asked), func(name string) bool { return rules.Match(c.manifest.Hides, name) })
	for _, op := range c.manifest.Operations {
		names = append(names, op.Name)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !c.session.restrictions.Allow(in.name, name) || c.isClosedToCaller(name)
	})
	otherwise := fault.Command{Lead: "to see its tools, ", Verb: "tools", Name: in.name}
	if in.server == nil && len(c.manifest.Handles) > 0 {
		otherwise = fault.Command{Lead: "it needs a server of its own name; to add that, ", Verb: "add", Name: in.name, Rest: " URL"}
	}
	return Tool{}, fault.New(fault.NotFound, "%s has no tool named %q", in.name, asked.Name).WithFix(spell.Fix(asked.Name, names, fault.Fix{Command: otherwise}))
}

func (c *Call) findServersTool(ctx context.Context, asked host.Request) (Tool, error) {
	if asked.Method == CallTool {
		return c.gate.Resolve(ctx, asked)
	}
	listed, err := c.gate.Do(ctx, asked)
	if err != nil {
		return Tool{}, err
	}
	return listed.Tools[0], nil
}

func operationTool(integration string, op guests.Operation) Tool {
	definition := rawjson.Object{
		{Name: "name", Value: rawjson.String(op.Name)},
		{Name: "description", Value: rawjson.String(op.Description)},
		{Name: "inputSchema", Value: op.InputSchema},
	}
	if op.OutputSchema != nil {
		definition = definition.With("outputSchema", op.OutputSchema)
	}
	if op.ReadOnly {
		definition = definition.With("annotations", json.RawMessage(`{"readOnlyHint":true}`))
	} else if op.Destructive != nil {
		definition = definition.With("annotations", fmt.Appendf(nil, `{"destructiveHint":%t}`, *op.Destructive))
	}
	return Tool{
		Name: op.Name, Integration: integration, OwnName: op.Name,
		Description: op.Description, InputSchema: op.InputSchema, Operation: true, ReadOnly: op.ReadOnly, Definition: definition.JSON(),
	}
}

// resolveTool finds the tool to call, and types, repairs and checks the arguments by its schema.
func (c *Call) resolveTool(ctx context.Context, asked host.Request, req Request) (Tool, json.RawMessage, error) {
	tool, err := c.findTool(ctx, asked)
	if err != nil {
		return tool, nil, err
	}
	s := c.session.core.schemas.Parse(tool.InputSchema)
	if !tool.Operation {
		req = c.withoutFixed(ctx, tool, req)
	}
	if c.isFromModel() {
		req.Arguments = s.Restore(req.Arguments)
	}
	arguments, err := c.typeArguments(ctx, s, asked, req)
	if err == nil && !req.SkipValidation {
		arguments, err = s.Fit(arguments, c.isFromModel(), c.checkFor(tool, req))
	}
	switch {
	case errors.Is(err, schema.ErrUnusable):
		c.session.log.Debug("not validating the arguments", "reason", err)
	case err != nil:
		e := fault.Wrap(err, fault.InvalidArguments, tool.Name)
		if e.Hint() == "" && e.Kind == fault.InvalidArguments {
			e.Fix.Command = fault.Command{Lead: "to see what it takes, ", Verb: "tools", Name: asked.Server, Rest: " " + tool.Name}
		}
		return tool, nil, e
	}
	return tool, arguments, nil
}

// withoutFixed drops the arguments that the gate will replace, since the tool's schema no longer has them.
func (c *Call) withoutFixed(ctx context.Context, tool Tool, req Request) Request {
	if fixed := c.server(ctx, tool.Integration).filters.Fixed(tool.Name); len(fixed) > 0 {
		members, _ := rawjson.Parse(req.Arguments) // they are known to be an object
		req.Arguments = members.Without(fixed...).JSON()
		req.Untyped = slices.DeleteFunc(slices.Clone(req.Untyped), func(name string) bool { return slices.Contains(fixed, name) })
	}
	return req
}

// isFromModel reports whether the call comes from a tool set, a gateway's client or a script.
func (c *Call) isFromModel() bool {
	return c.session.hidesDemo || c.session.only != nil || c.parent != nil && c.parent.scriptDigest != ""
}

// checkFor says how much of the judging of a call's arguments is done here, and not by the server.
func (c *Call) checkFor(tool Tool, req Request) schema.Check {
	switch {
	case !c.isFromModel(), tool.Operation:
		return schema.CheckRules
	case c.session.core.opts.Approve != nil: // the hook must not approve one value, and the server coerce it to another
		return schema.CheckRules
	case len(req.Via) > 0: // a gateway's client has the schema, and has made the checks that it wants
		return schema.CheckNothing
	}
	return schema.CheckShape
}

// typeArguments types the untyped arguments by s. An argument that an operation only passes
// on is typed by the schema of the server's tool that the operation extends.
func (c *Call) typeArguments(ctx context.Context, s *schema.Schema, asked host.Request, req Request) (json.RawMessage, error) {
	op := c.manifest.Operation(req.Name)
	if op == nil || op.Extends == "" {
		return s.TypeMembers(req.Arguments, req.Untyped)
	}
	own := slices.DeleteFunc(slices.Clone(req.Untyped), func(name string) bool { return !s.Declares(name) })
	arguments, err := s.TypeMembers(req.Arguments, own)
	if err != nil {
		return nil, err
	}
	members, _ := rawjson.Parse(arguments) // they are known to be an object
	passedOn := slices.DeleteFunc(slices.Clone(req.Untyped), s.Declares)
	retype := c.isFromModel() && !req.SkipValidation && slices.ContainsFunc(members, func(m rawjson.Member) bool { return !s.Declares(m.Name) })
	if len(passedOn) == 0 && !retype {
		return arguments, nil
	}

	asked.Server, asked.Name = c.integration.entry.Aliases.Server(asked.Server), op.Extends
	tool, err := c.gate.Resolve(ctx, asked)
	if len(passedOn) == 0 && errors.Is(err, fault.NotFound) { // the operation may have another tool to turn to
		return arguments, nil
	} else if err != nil {
		return nil, err
	}
	extended := c.session.core.schemas.Parse(tool.InputSchema)
	arguments, err = extended.TypeMembers(arguments, passedOn)
	if err != nil || !retype {
		return arguments, err
	}
	return extended.Retype(arguments, s.Declares), nil
}
