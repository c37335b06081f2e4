package runtime

import (
	"context"

	"github.com/mcprt/mcprt/internal/core"
)

// A Script is JavaScript that calls integrations, as docs/scripts.md describes.
type Script struct {
	// Source is the body of an async function.
	Source string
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
	script := core.Script{Name: in.Name, Source: in.Source, Console: in.Console}
	return publicResult(s.session.Do(ctx, core.Request{Method: core.RunScript, Script: script, Progress: in.Progress}))
}

// Code returns a set that offers a model two tools in place of all those of s. search
// returns the matching tools of s as TypeScript signatures. run runs a script as
// [ToolSet.Run] does, and adds the start and the end of what it printed.
//
// Their Integration is "", and listing them contacts no server. To narrow the set
// is to narrow what they reach. s does not change.
func (s *ToolSet) Code() *ToolSet { return &ToolSet{s.core, s.session.CodeMode()} }
