package pipe

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/python"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A call is one request while it is served.
type call struct {
	*server
	request
	session *core.Session
	// notes say what the value leaves out, and end with mcprt's notices.
	notes []string
}

// methods has what a request can ask for. Each method returns the value to send.
var methods = map[string]func(*call, context.Context) (any, error){
	"integrations":   (*call).integrations,
	"list_tools":     (*call).listTools,
	"call_tool":      (*call).callTool,
	"list_resources": (*call).listResources,
	"read_resource":  (*call).readResource,
	"list_prompts":   (*call).listPrompts,
	"get_prompt":     (*call).getPrompt,
	"run_script":     (*call).runScript,
	"search":         (*call).search,
	"offer":          (*call).offer,
	"instructions":   (*call).instructions,
	"problems":       (*call).problems,
	"respond":        (*call).respond,
}

// forPython rewords the guests' advice on how to get a whole result.
var forPython = strings.NewReplacer(
	"use --json, or {raw: true} in a script)", "use call_tool or read_resource with raw=True)",
	"call the tool directly with --json)", "see the error's result)",
	" directly with --json)", " directly with raw=True)",
)

func (c *call) integrations(ctx context.Context) (any, error) {
	return c.session.Integrations(ctx), nil
}

func (c *call) listTools(ctx context.Context) (any, error) {
	listed, err := c.session.Do(ctx, core.Request{Method: core.ListTools, Integration: c.Integration})
	return python.Functions(listed.Tools), err
}

func (c *call) listResources(ctx context.Context) (any, error) {
	listed, err := c.session.ResourcesAndTemplates(ctx, c.Integration)
	return listed.Definitions(), err
}

func (c *call) listPrompts(ctx context.Context) (any, error) {
	listed, err := c.session.Do(ctx, core.Request{Method: core.ListPrompts, Integration: c.Integration})
	return listed.Definitions(), err
}

func (c *call) callTool(ctx context.Context) (any, error) {
	c.announceStart()
	return c.do(ctx, core.Request{Method: core.CallTool, Integration: c.Integration, Name: c.Name, Arguments: c.Arguments})
}

func (c *call) readResource(ctx context.Context) (any, error) {
	return c.do(ctx, core.Request{Method: core.ReadResource, Integration: c.Integration, Name: c.Name})
}

func (c *call) getPrompt(ctx context.Context) (any, error) {
	c.Raw = true
	return c.do(ctx, core.Request{Method: core.GetPrompt, Integration: c.Integration, Name: c.Name, Arguments: c.Arguments})
}

func (c *call) runScript(ctx context.Context) (any, error) {
	if c.Set == nil {
		c.session = c.session.WithHidden(ctx)
	}
	c.announceStart()
	console := func(text string) { c.out.send(c.ID, member("console", text)) }
	return c.do(ctx, core.Request{Method: core.RunScript, Script: core.Script{Source: c.Name, Arguments: c.Arguments, Console: console}})
}

// announceStart must come before anything that may run a tool. If this process dies without
// having sent that line, the program knows that it may send the request again.
func (c *call) announceStart() { c.out.send(c.ID, member("started", true)) }

// do returns a request's value, or its whole result.
func (c *call) do(ctx context.Context, req core.Request) (json.RawMessage, error) {
	if c.Progress {
		req.Progress = func(done, total float64, message string) {
			c.out.send(c.ID, member("progress", []any{done, total, message}))
		}
	}
	if c.Ask {
		req.Ask = c.ask
	}
	result, err := c.session.Do(ctx, req)
	if err != nil {
		return nil, err
	} else if c.Raw {
		c.notes = result.Notices
		return result.MCP(), nil
	}
	for _, note := range slices.Concat(result.Notes, result.Notices) {
		c.notes = append(c.notes, forPython.Replace(note))
	}
	if result.JSON == nil {
		return rawjson.String(result.Text), nil
	}
	return result.JSON, nil
}
