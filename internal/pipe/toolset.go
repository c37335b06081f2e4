package pipe

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A toolSet says how a set was made, as the methods of runtime.ToolSet would make it. It comes
// with each of the set's requests, so that the set still works in the next process.
type toolSet struct {
	ID uint64 `json:"id"`
	// Only names the integrations, or is nil for all that a model is offered.
	Only         []string `json:"only"`
	Restrictions []struct {
		Allow    []string `json:"allow"`
		Deny     []string `json:"deny"`
		ReadOnly bool     `json:"read_only"`
	} `json:"restrictions"`
	// Patience is in seconds. It is nil unless the set is lenient.
	Patience *float64 `json:"patience"`
	Code     bool     `json:"code"`
}

// derive returns the set's session. If t is nil, that is the session itself.
func (t *toolSet) derive(session *core.Session) *core.Session {
	switch {
	case t == nil:
		return session
	case t.Only == nil:
		session = session.ForModel()
	default:
		session = session.Only(t.Only...)
	}
	for _, restriction := range t.Restrictions {
		session = session.Narrow(policies.Restriction(restriction))
	}
	if t.Patience != nil {
		const longest = 1e9 // a Duration holds this many seconds
		session = session.Lenient(time.Duration(min(max(*t.Patience, 0), longest) * float64(time.Second)))
	}
	if t.Code {
		session = session.CodeMode()
	}
	return session
}

// A modelTool is a tool as a model is offered it.
type modelTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Integration string          `json:"integration"`
	Tool        string          `json:"tool"`
	ReadOnly    bool            `json:"readOnly"`
}

func modelTools(tools []core.Tool, err error) (any, error) {
	all := []modelTool{}
	for _, t := range tools {
		all = append(all, modelTool{t.Name, t.Description, t.InputSchema, t.Integration, t.OwnName, t.ReadOnly})
	}
	return all, err
}

func (c *call) offer(ctx context.Context) (any, error) { return modelTools(c.session.Offer(ctx)) }

func (c *call) search(ctx context.Context) (any, error) {
	if c.Set == nil {
		c.session = c.session.ForSearch(ctx)
	}
	return modelTools(c.session.Search(ctx, c.Name, c.Limit))
}

func (c *call) instructions(ctx context.Context) (any, error) {
	return c.session.Instructions(ctx), nil
}

func (c *call) problems(context.Context) (any, error) {
	all := []*fault.Error{}
	for _, problem := range c.session.Problems() {
		all = append(all, fault.From(problem, fault.Transport))
	}
	return all, nil
}

// respond returns blocks as JSON. It returns any other response as a string, which the model gets unchanged.
func (c *call) respond(ctx context.Context) (any, error) {
	c.announceStart()
	response, err := c.session.CallForModel(ctx, c.Name, c.Arguments, c.Raw)
	if c.Raw {
		return response, err
	}
	return string(response), err
}
