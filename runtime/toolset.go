package runtime

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A ToolSet is the tools of one agent's run, as a model sees them. It holds no
// connection and needs no closing. It is safe for concurrent use.
//
// A set is one session: the check of data flow goes by all that it, and the sets made from it, have read.
type ToolSet struct{ session *core.Session }

// ToolSet returns a set of all the integrations that, at each turn, are neither
// hidden nor disabled.
func (r *Runtime) ToolSet() *ToolSet { return &ToolSet{r.session.ForModel().Afresh()} }

// ToolSetOf returns a set of the named integrations, and of no others.
func (r *Runtime) ToolSetOf(integrations ...string) *ToolSet {
	return &ToolSet{r.session.Only(integrations...).Afresh()}
}

// Narrow returns a set that has only what both s and the restriction allow, such as
// a sub-agent's. s does not change.
func (s *ToolSet) Narrow(restriction policies.Restriction) *ToolSet {
	return &ToolSet{s.session.Narrow(restriction)}
}

// Lenient returns a set in which no integration is required, and that waits no longer
// than patience for any. One that is late keeps the tools that it had, goes on being
// listed, and is then announced by [Runtime.Changes]. s does not change.
func (s *ToolSet) Lenient(patience time.Duration) *ToolSet {
	return &ToolSet{s.session.Lenient(patience)}
}

// Tools returns the tools to offer the model, in a stable order, with names such as
// notes__list_meetings and schemas that are objects. Call it before each turn: it
// asks all servers at once, and only those whose catalogue has expired or changed.
//
// If a server has resources, the set also has the tool read_resource, by which the model
// follows a link. Its Integration is "".
//
// If a required server fails, so does Tools, with that failure's kind. An optional
// one is left out, and tried again after 1, 2, 4, 8, 16 and then 30 seconds. Tools
// whose names collide count as a failure of the kind [Config].
func (s *ToolSet) Tools(ctx context.Context) ([]Tool, error) {
	return publicTools(s.session.Offer(ctx))
}

// Instructions returns what the set's servers say of their own tools, as a section for a system
// prompt, or "". Each server's words are quoted under its name, and all are untrusted. It contacts
// no server, so call it after [ToolSet.Tools].
func (s *ToolSet) Instructions(ctx context.Context) string { return s.session.Instructions(ctx) }

// Problems says why the last call of [ToolSet.Tools] left something out.
func (s *ToolSet) Problems() []error {
	problems := s.session.Problems()
	for i, problem := range problems {
		problems[i] = public(problem)
	}
	return problems
}

// Search returns the tools whose integration, name or description has any of the
// query's words, best first: at most limit of them, or all if that is 0. It lists
// them as [ToolSet.Tools] does.
func (s *ToolSet) Search(ctx context.Context, query string, limit int) ([]Tool, error) {
	return publicTools(s.session.Search(ctx, query, limit))
}

// Find returns the tool that has a model's name. Unless the last call of [ToolSet.Tools]
// had it, or it was found in the last few seconds, Find lists the integrations that it
// could belong to, and no others. It is for a name that a model has called, so one that
// the set does not offer goes in the audit log as a denied call.
func (s *ToolSet) Find(ctx context.Context, name string) (Tool, error) {
	tool, err := s.session.Find(ctx, name)
	return Tool(tool), public(err)
}

// Invoke is [Runtime.Call] within the set: it refuses and records what the set does not
// have, and holds the guest's own calls to the set's restrictions.
func (s *ToolSet) Invoke(ctx context.Context, req Request) (*Result, error) {
	return publicResult(s.session.Do(ctx, req.internal()))
}

// Call runs a tool that the model chose, and returns what the model should read: JSON
// within the result policy, as [Runtime.Render] makes it. If the call fails in any
// way, that JSON says so, and has isError set. An error means that the run cannot go
// on: ctx has ended, the runtime is closed, the config's result policy has a mistake,
// the set has yet to be listed and [ToolSet.Tools] fails, or a hook has returned [ErrPending].
func (s *ToolSet) Call(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error) {
	response, err := s.session.CallForModel(ctx, name, arguments, false)
	return response, public(err)
}

// A Response is what a model should be given for a call, in a form for a model API that takes images.
type Response struct {
	Blocks []Block
	// IsError is true if the call failed in any way. The blocks then say how.
	IsError bool
}

// CallBlocks is [ToolSet.Call] with the response as blocks. Up to 8 images, sounds and binary resources
// of up to 5 MiB each keep their data, which does not count against the result policy. Everything
// else is text, structured content included.
func (s *ToolSet) CallBlocks(ctx context.Context, name string, arguments json.RawMessage) (*Response, error) {
	rendered, err := s.session.CallForModel(ctx, name, arguments, true)
	if err != nil {
		return nil, public(err)
	}
	members, _ := rawjson.Parse(rendered)
	response := &Response{IsError: string(members.Get("isError")) == "true"}
	for block := range rawjson.Elements(members.Get("content")) {
		response.Blocks = append(response.Blocks, Block(render.ReadBlock(block)))
	}
	return response, nil
}

// A Script is JavaScript or TypeScript that calls integrations, as docs/scripts.md describes.
type Script struct {
	// Source is the body of an async function, or one of the other forms that models write.
	Source string
	// Arguments is a JSON object, which the script reads as args. nil means {}.
	Arguments json.RawMessage
	// Name is what errors call the source. The default is "script".
	Name string
	// Console, unless nil, receives each message that the script prints, which is
	// untrusted. It is called on the goroutine of Run, and holds the script up.
	Console func(text string)
	// Progress is that of each [Request] that the script makes.
	Progress func(done, total float64, message string)
}

// Run runs a script in the sandbox, from a clean state, and returns its value: a string
// as Text, and anything else as JSON. It connects only to what the script calls, and
// each call is held to the set as by [ToolSet.Invoke]. None is under way once it returns.
//
// A call's error that the script does not catch keeps its kind, and any other exception
// is a [ToolError]. The message gives the line, and ends with the calls that had run.
func (s *ToolSet) Run(ctx context.Context, in Script) (*Result, error) {
	script := core.Script{Name: in.Name, Source: in.Source, Arguments: in.Arguments, Console: in.Console}
	return publicResult(s.session.Do(ctx, core.Request{Method: core.RunScript, Script: script, Progress: in.Progress}))
}

// Code returns a set that offers a model two tools in place of all those of s. search
// returns the matching tools of s as TypeScript signatures. run runs a script as
// [ToolSet.Run] does, and adds the start and the end of what it printed.
//
// Their Integration is "", and listing them contacts no server. To narrow the set
// is to narrow what they reach. s does not change.
func (s *ToolSet) Code() *ToolSet { return &ToolSet{s.session.CodeMode()} }
