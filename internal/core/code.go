package core

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/instructions"
)

// The two tools of code mode.
const (
	searchTool        = "search"
	searchDescription = "Find tools to call from run. Returns the best matches as TypeScript signatures, with their documentation."
	searchSchema      = `{"type":"object","properties":{"query":{"type":"string","description":"Words from a tool's purpose, name or integration."},` +
		`"limit":{"type":"integer","minimum":1,"maximum":50,"default":8}},"required":["query"],"additionalProperties":false}`

	runTool   = "run"
	runSchema = `{"type":"object","properties":{"code":{"type":"string"}},"required":["code"],"additionalProperties":false}`
)

const (
	defaultMatches = 8
	// searchPatience is how long a search waits for a server, unless the session is lenient.
	searchPatience = 10 * time.Second
)

// codeOffer is what a session in code mode offers. It contacts no server.
func (c *Call) codeOffer(ctx context.Context) (*offer, error) {
	if _, err := c.resultPolicy(""); err != nil { // a mistake in it must come to light before a script has run
		return nil, err
	}
	if err := c.session.checkEngine(ctx); err != nil {
		return nil, err
	}
	search, run := ownTool(searchTool, searchDescription, searchSchema, true), ownTool(runTool, script.Guide(c.enabled(ctx)), runSchema, false)
	return &offer{tools: []Tool{search, run}, byName: map[string]Tool{searchTool: search, runTool: run}}, nil
}

// ownTool returns a tool of mcprt's own, which belongs to no integration.
func ownTool(name, description, inputSchema string, readOnly bool) Tool {
	tool := operationTool("", guests.Operation{Name: name, Description: description, InputSchema: json.RawMessage(inputSchema), ReadOnly: readOnly})
	tool.Operation = false
	return tool
}

// runCodeTool serves a call of search or run.
func (c *Call) runCodeTool(ctx context.Context, req Request) (Result, error) {
	if req.Integration != "" || req.Name != searchTool && req.Name != runTool {
		return Result{}, c.refuse(ctx, req, fault.New(fault.NotFound, "the only tools are %s and %s", searchTool, runTool).WithHint("call the others from a script"))
	}
	switch args, err := c.codeArguments(req); {
	case err != nil:
		return Result{}, fault.Wrap(err, fault.InvalidArguments, req.Name)
	case req.Name == searchTool:
		return c.searchForModel(ctx, args.Query, cmp.Or(int(args.Limit), defaultMatches))
	default:
		return c.runForModel(ctx, Script{Source: args.Code, Saved: req.Script.Saved, BeforeCall: req.Script.BeforeCall})
	}
}

// codeArguments holds the arguments of both tools.
type codeArguments struct {
	Query, Code string
	Limit       float64 // 8.0 is an integer too
}

func (c *Call) codeArguments(req Request) (args codeArguments, _ error) {
	if err := req.checkArguments(); err != nil {
		return args, err
	}
	input := c.session.core.schemas.Parse(json.RawMessage(map[string]string{searchTool: searchSchema, runTool: runSchema}[req.Name]))
	typed, err := input.TypeMembers(req.Arguments, req.Untyped)
	if err == nil {
		typed, err = input.Fit(typed, true, schema.CheckRules)
	}
	if err == nil {
		err = json.Unmarshal(typed, &args)
	}
	return args, err
}

// searchForModel goes on without a server that fails, and says so.
func (c *Call) searchForModel(ctx context.Context, query string, limit int) (Result, error) {
	const mostProblems, longestProblem = 5, 300
	set := c.session.plain().Lenient(cmp.Or(c.session.patience, searchPatience))
	tools, err := set.Search(ctx, query, limit, c.replyTo.Via...)
	if err != nil {
		return Result{}, err
	}
	result := Result{Text: cmp.Or(script.Signatures(tools), "No tool matches. Try other words, or run: return help(NAME)")}
	if summaries := set.Summaries(ctx, query, tools, script.Reference); summaries != "" {
		result.Notes = append(result.Notes, summaries)
	}
	if said := set.InstructionsFor(tools); len(said) > 0 {
		result.Notes = append(result.Notes, instructions.Quote(said, instructions.InBrief, script.Reference))
	}
	problems := set.Problems()
	for _, problem := range problems[:min(len(problems), mostProblems)] {
		e := fault.From(problem, fault.Transport)
		note := "Not searched: " + fault.Excerpt(e.Message, longestProblem)
		if hint := e.HintForModel(); hint != "" {
			note += "\nhint: " + hint
		}
		result.Notes = append(result.Notes, note)
	}
	return result, nil
}

// runForModel runs a script, and adds what it printed to its result or its failure.
func (c *Call) runForModel(ctx context.Context, in Script) (Result, error) {
	var console script.Transcript
	var media render.Attachments
	in.Console = func(text string) { console.Add(media.TakeFromText(text)) }
	result, err := c.runScript(ctx, in)
	printed := console.String()
	switch {
	case err != nil && printed != "":
		e := *fault.From(err, fault.ToolError)
		e.Result = render.Failure(&e, "console:\n"+printed)
		if len(media.Blocks) > 0 {
			e.Result = render.WithBlocks(e.Result, media.Blocks)
		}
		return Result{}, &e
	case err != nil:
		return Result{}, err
	case printed != "":
		result.Notes = slices.Insert(result.Notes, 0, "console:\n"+printed)
	}
	if result.JSON == nil && result.Text == "" {
		result.Text = "(the script returned nothing; end it with a return or an expression)"
	}
	return result.WithMedia(&media), nil
}
