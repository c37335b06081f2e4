package guesttest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// A Server is a fake MCP server. One that the guest may use and that the test does
// not give has no tools.
type Server struct {
	// Name is the integration's own if it is empty.
	Name string
	// Tools are written as a guest's operations are, so they may be typed. They are
	// called one at a time, and must not call the host.
	//
	// An error is the tool's report of failure. Under [Fake], one of a kind that only
	// the host gives, such as [guest.NotEnabled] or [guest.OutcomeUnknown], is instead
	// a failure to reach the tool. An output or an error that has a Result sends that.
	Tools []guest.Operation
	// ReadOnly and Destructive list, as patterns, the tools that the server marks so, beside
	// those that have the field of that name set.
	// The marks decide which of its own server's tools a guest may call without a grant.
	ReadOnly, Destructive []string
	// Granted says that the user has granted the guest every tool of this server, if it
	// is the guest's own. The marks then make no difference.
	Granted bool
	// Resources holds texts by their URI.
	Resources map[string]string
}

// Returns returns a tool that always answers with one text block, which may hold JSON.
func Returns(tool, text string) guest.Operation {
	return guest.Operation{Name: tool, Run: func(*guest.Request) (guest.Output, error) { return guest.Output{Text: text}, nil }}
}

func failure(kind guest.Kind, format string, args ...any) *guest.Error {
	return &guest.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (h *Host) listTools(server string, allowed func(tool string) bool) guest.JSON {
	var tools []guest.JSON
	for _, tool := range h.servers[server].Tools {
		if tool.InputSchema == nil {
			tool.InputSchema = only("type", guest.Quote("object"))
		}
		if allowed(tool.Name) {
			tools = append(tools, guest.Object(
				member("name", guest.Quote(tool.Name)), member("description", guest.Quote(tool.Description)), member("inputSchema", tool.InputSchema),
				member("annotations", h.servers[server].annotations(tool.Name))))
		}
	}
	return only("tools", guest.Array(tools...))
}

func (s Server) marksReadOnly(tool string) bool {
	return match(s.ReadOnly, tool) || slices.ContainsFunc(s.Tools, func(t guest.Operation) bool { return t.Name == tool && t.ReadOnly })
}

func (s Server) marksDestructive(tool string) bool {
	return match(s.Destructive, tool) || slices.ContainsFunc(s.Tools, func(t guest.Operation) bool { return t.Name == tool && t.Destructive })
}

// annotations returns nil for a tool that has no mark.
func (s Server) annotations(tool string) guest.JSON {
	switch {
	case s.marksReadOnly(tool):
		return only("readOnlyHint", guest.Bool(true))
	case s.marksDestructive(tool):
		return only("destructiveHint", guest.Bool(true))
	}
	return nil
}

func (h *Host) readResource(server, uri string) (guest.JSON, *guest.Error) {
	text, ok := h.servers[server].Resources[uri]
	if !ok {
		return nil, failure(guest.NotFound, "%s has no resource %s", server, uri)
	}
	return only("contents", guest.Array(guest.Object(member("uri", guest.Quote(uri)), member("text", guest.Quote(text))))), nil
}

func (h *Host) findTool(server, name string) (guest.Operation, *guest.Error) {
	tools := h.servers[server].Tools
	if i := slices.IndexFunc(tools, func(tool guest.Operation) bool { return tool.Name == name }); i >= 0 {
		return tools[i], nil
	}
	return guest.Operation{}, failure(guest.NotFound, "%s has no tool named %q", server, name)
}

// runTool returns a tool's result, or the error with which the host would fail to get one.
func (h *Host) runTool(call guest.Call) (guest.JSON, *guest.Error) {
	tool, missing := h.findTool(call.Server, call.Tool)
	if missing != nil {
		return nil, missing
	}
	if call.Arguments == nil || string(call.Arguments) == "null" {
		call.Arguments = guest.Object()
	}
	h.running.Lock()
	defer h.running.Unlock()
	h.mu.Lock()
	h.calls = append(h.calls, call)
	h.mu.Unlock()

	out, err := tool.Run(&guest.Request{Integration: call.Server, Tool: call.Tool, Arguments: call.Arguments})
	if err == nil {
		return whole(out), nil
	}
	report := guest.Error{Kind: guest.ToolError}
	if known, ok := errors.AsType[*guest.Error](err); ok {
		report = *known
	} else if kind, ok := errors.AsType[guest.Kind](err); ok {
		report.Kind = kind
	}
	if !isGuests(report.Kind) {
		return nil, &guest.Error{Kind: report.Kind, Message: err.Error(), MayHaveRun: report.MayHaveRun || report.Kind == guest.OutcomeUnknown}
	}
	return whole(guest.Output{Text: err.Error(), Result: report.Result}).With("isError", guest.Bool(true)), nil
}

// isGuests reports whether a guest may report the kind of its own accord.
func isGuests(kind guest.Kind) bool {
	return slices.Contains([]guest.Kind{guest.ToolError, guest.InvalidArguments, guest.NotFound, guest.GuestFault}, kind)
}

// whole returns an output as an MCP result, the way that mcprt does.
func whole(out guest.Output) guest.JSON {
	if out.Result != nil {
		return out.Result
	}
	if out.JSON != nil {
		out.Text = string(out.JSON)
	}
	var blocks []guest.JSON
	for _, text := range append([]string{out.Text}, out.Notes...) {
		blocks = append(blocks, guest.Object(member("type", guest.Quote("text")), member("text", guest.Quote(text))))
	}
	result := only("content", guest.Array(blocks...))
	if isObject(out.JSON) {
		result = result.With("structuredContent", out.JSON)
	}
	return result
}

func isObject(value guest.JSON) bool {
	return bytes.HasPrefix(bytes.TrimSpace(value), []byte("{")) && value.Valid()
}
