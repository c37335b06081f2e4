package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// The tools of a code set.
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
	// searchPatience is how long a search waits for a server, unless the set is lenient.
	searchPatience = 10 * time.Second
)

// Code returns a set that offers a model two tools in place of all those of s. search
// returns the matching tools of s as TypeScript signatures. run runs a script as
// [ToolSet.Run] does, and adds the start and the end of what it printed.
//
// Their Integration is "", and listing them contacts no server. To narrow the set
// is to narrow what they reach. s does not change.
func (s *ToolSet) Code() *ToolSet {
	code := &ToolSet{selection: s.selection}
	code.code = true
	return code
}

// plain returns the set that a code set stands for.
func (s *ToolSet) plain() *ToolSet {
	plain := &ToolSet{selection: s.selection}
	plain.code = false
	return plain
}

func (s *ToolSet) codeOffer(r *Runtime) (*offer, error) {
	if _, err := r.ResultPolicy(""); err != nil { // before a script has run
		return nil, err
	}
	search, run := codeTool(searchTool, searchDescription, searchSchema, true), codeTool(runTool, script.Guide(s.enabled(r)), runSchema, false)
	return &offer{tools: []Tool{search, run}, byName: map[string]Tool{searchTool: search, runTool: run}}, nil
}

func codeTool(name, description, inputSchema string, readOnly bool) Tool {
	definition := rawjson.Object{
		{Name: "name", Value: rawjson.String(name)},
		{Name: "description", Value: rawjson.String(description)},
		{Name: "inputSchema", Value: json.RawMessage(inputSchema)},
	}
	if readOnly {
		definition = append(definition, rawjson.Member{Name: "annotations", Value: json.RawMessage(`{"readOnlyHint":true}`)})
	}
	return Tool{Name: name, OwnName: name, Description: description, InputSchema: json.RawMessage(inputSchema), ReadOnly: readOnly, Definition: definition.JSON()}
}

// invokeCode is Invoke for a code set.
func (s *ToolSet) invokeCode(ctx context.Context, req Request) (*Result, error) {
	if req.Integration != "" || req.Tool != searchTool && req.Tool != runTool {
		return nil, s.runtime.refuse(ctx, audit.Call, req.Integration, req.Tool,
			fault.New(fault.NotFound, "the only tools are %s and %s", searchTool, runTool).WithHint("call the others from a script"))
	}
	switch args, err := s.codeArguments(req); {
	case err != nil:
		return nil, fault.Wrap(err, fault.InvalidArguments, req.Tool)
	case req.Tool == searchTool:
		return s.searchForModel(ctx, args.Query, cmp.Or(int(args.Limit), defaultMatches))
	default:
		return s.runForModel(ctx, Script{Source: args.Code, Progress: req.Progress})
	}
}

// codeArguments holds those of both tools.
type codeArguments struct {
	Query, Code string
	Limit       float64 // 8.0 is an integer too
}

func (s *ToolSet) codeArguments(req Request) (args codeArguments, _ error) {
	if err := req.checkArguments(); err != nil {
		return args, err
	}
	schema := s.runtime.schemas.Parse(json.RawMessage(map[string]string{searchTool: searchSchema, runTool: runSchema}[req.Tool]))
	typed, err := schema.TypeMembers(req.Arguments, req.Untyped)
	if err == nil {
		err = schema.Validate(typed)
	}
	if err == nil {
		err = json.Unmarshal(typed, &args)
	}
	return args, err
}

// searchForModel goes on without a server that fails, and says so.
func (s *ToolSet) searchForModel(ctx context.Context, query string, limit int) (*Result, error) {
	const mostProblems, longestProblem = 5, 300
	set := s.plain().Lenient(cmp.Or(s.patience, searchPatience))
	tools, err := set.Search(ctx, query, limit)
	if err != nil {
		return nil, err
	}
	result := &Result{Text: cmp.Or(script.Signatures(forScripts(tools)), "No tool matches. Try other words, or run: return help(NAME)")}
	problems := set.Problems()
	for _, problem := range problems[:min(len(problems), mostProblems)] {
		e := fault.From(problem, fault.Transport)
		note := "Not searched: " + fault.Excerpt(e.Message, longestProblem)
		if hint := render.Hint(e); hint != "" {
			note += "\nhint: " + hint
		}
		result.Notes = append(result.Notes, note)
	}
	return result, nil
}

// runForModel adds the console to the result, or to the failure's.
func (s *ToolSet) runForModel(ctx context.Context, in Script) (*Result, error) {
	var console script.Transcript
	in.Console = console.Add
	result, err := s.Run(ctx, in)
	printed := console.String()
	switch {
	case err != nil && printed != "":
		e := *fault.From(err, fault.ToolError)
		e.Result = render.Failure(&e, "console:\n"+printed)
		return nil, &e
	case err != nil:
		return nil, err
	case printed != "":
		result.Notes = slices.Insert(result.Notes, 0, "console:\n"+printed)
	}
	if result.JSON == nil && result.Text == "" {
		result.Text = "(the script returned nothing; a value needs a return at its top level)"
	}
	return result, nil
}
