package core

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/policies"
)

// A Reader is whom a response is for. The zero Reader is a model.
type Reader struct {
	// Client, unless nil, is an MCP client that stands between the response and its model.
	Client *render.Client
	// OfSet is true if the reader sees all the session's integrations as one. It gets URIs that
	// it can read without naming an integration.
	OfSet bool
	// IsProgram is true if no model reads the response, so the policy does not apply to a success.
	IsProgram bool
}

// ResultPolicy returns an integration's result policy, with its defaults filled in.
func (s *Session) ResultPolicy(integration string) (policies.Results, error) {
	return s.newCall().resultPolicy(integration)
}

func (c *Call) resultPolicy(integration string) (policies.Results, error) {
	policy, err := c.config.Results(integration, c.session.core.opts.Results)
	if err != nil {
		return policy, err
	}
	return policy.WithDefaults(), nil
}

// Render is the last step of [Session.Respond], for an outcome that the caller has already.
func (s *Session) Render(ctx context.Context, to Reader, integration string, result Result, failure error) (json.RawMessage, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, withWhatRan(err, result, failure)
	}
	defer end()
	policy, err := c.resultPolicy(integration)
	if err != nil {
		return nil, withWhatRan(err, result, failure)
	}
	return c.render(ctx, to, integration, policy, result, failure), nil
}

// render fits a result or a failure to the policy. If the full result cannot be saved,
// the response says so, and the log gets the reason.
func (c *Call) render(ctx context.Context, to Reader, integration string, policy policies.Results, result Result, failure error) (response json.RawMessage) {
	var whole json.RawMessage
	if failure != nil {
		e := *fault.From(failure, fault.ToolError)
		e.Said = strings.TrimPrefix(e.Said, integration+": ") // the reader knows what it has called
		whole = render.Failure(&e)
	} else if server := c.config.Servers[integration]; server != nil && server.Type == config.TypeREST && !to.IsProgram {
		whole = result.WithMedia(&render.Attachments{}).MCP()
	} else {
		whole = result.MCP()
	}
	if to.OfSet && integration != "" {
		whole = renameURIs(whole, c.publicURIs(ctx, integration))
	}
	var unsaved error
	value := render.Value{JSON: result.JSON, Text: result.Text}
	switch writer := c.resultWriter(integration, value); {
	case to.IsProgram && failure == nil:
		return whole
	case to.Client != nil:
		client := *to.Client
		if client.Save != nil {
			client.Save = func(page []byte) (string, error) {
				marker, err := to.Client.Save(value.WithKey(page))
				if err == nil {
					c.labelSaved(ctx, savedName(marker))
				}
				return marker, err
			}
		}
		response, unsaved = client.Render(ctx, policy, writer, whole)
	default:
		response, unsaved = render.Render(ctx, policy, writer, whole)
	}
	if unsaved != nil && integration != "" {
		unsaved = fault.Wrap(unsaved, fault.Config, integration)
	}
	if unsaved != nil {
		c.session.warn(unsaved)
	}
	return response
}

// withWhatRan returns a problem that followed a call, and says which tools had run by then.
// result and failure are the call's outcome.
func withWhatRan(problem error, result Result, failure error) error {
	e, calls, mayHaveRun := fault.From(problem, fault.Config), result.Calls, false
	if failure != nil {
		failed := fault.From(failure, fault.ToolError)
		calls, mayHaveRun = fault.Calls(failed), failed.MayHaveRun
	}
	switch {
	case len(calls) > 0:
		return fault.AfterCalls(e, calls)
	case mayHaveRun:
		return fault.AfterSend(fault.In(e, "after the tool had failed"))
	}
	return e
}
