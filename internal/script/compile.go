package script

import (
	"context"
	"encoding/json"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script/syntax"
)

// This file decides what the engine compiles. The engine tries one version of a script after
// another, so esbuild never sees a script that is plain JavaScript.

// opening goes before a script's first line, so that its line numbers hold.
const opening = "(async function () {"

// A version is one way to read a script.
type version struct {
	body  string
	typed bool // it is TypeScript
}

// versionsOf returns the ways to read some code, the likeliest first.
func versionsOf(name, code string) []version {
	body, needed := syntax.Rewrite(code)
	all := []version{{body: body}}
	if body != code && !needed { // the rewriting may have misread it
		all = append(all, version{body: code})
	}
	if path.Ext(name) == ".ts" || syntax.HasTypeArguments(body) {
		return slices.Insert(all, 0, version{body, true})
	}
	return append(all, version{body, true})
}

// A compiler follows the engine's tries.
type compiler struct {
	untried []version
	fenced  bool // the code in any Markdown fences is among the versions
	current version
	lines   *syntax.Map // of the current version, or nil

	// mistake is the syntax error that got furthest, since the others may only mean that their reading was wrong.
	mistake      *fault.Error
	line, column int
	isTyped      bool          // it was found in TypeScript
	overBound    *syntax.Error // why esbuild was not given the script, or nil
}

// Parsers bounds how many texts esbuild has at once, since it cannot be stopped.
type Parsers chan struct{}

// NewParsers returns room for one text on each core.
func NewParsers() Parsers { return make(Parsers, runtime.GOMAXPROCS(0)) }

// parse runs work, but returns as soon as ctx ends. The work's time counts on the clock, which may be nil.
func (p Parsers) parse(ctx context.Context, clock *quota.Clock, work func() (syntax.Program, *syntax.Error)) (_ syntax.Program, _ *syntax.Error, interrupted error) {
	var program syntax.Program
	var mistake *syntax.Error
	done := make(chan struct{})
	clock.Await(func() {
		select {
		case p <- struct{}{}:
			go func() {
				program, mistake = work()
				<-p
				close(done)
			}()
		case <-ctx.Done():
		}
	})
	clock.Spend(func() {
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	if ctx.Err() != nil {
		return syntax.Program{}, nil, fault.Interrupted(ctx)
	}
	return program, mistake, nil
}

// plan lists the script's versions.
func (r *run) plan() {
	code := r.Source
	if rest, ok := strings.CutPrefix(code, "#!"); ok {
		code = "//" + rest
	}
	if !syntax.StartsFenced(code) || !r.planFenced() {
		r.untried = versionsOf(r.Name, code)
	}
}

// planFenced adds the versions of the code in Markdown fences, and reports whether it found any.
func (r *run) planFenced() bool {
	if r.fenced || len(r.Source) > int(syntax.MaxSize) {
		return false
	}
	code, found := syntax.Unfence(r.Source)
	if found {
		r.untried = versionsOf(r.Name, code)
	}
	r.fenced = true
	return found
}

// nextVersion replies with the code to compile. message is empty, or reports why the last code did not compile.
func (r *run) nextVersion(ctx context.Context, message []byte, clock *quota.Clock) (sandbox.Reply, error) {
	if len(message) == 0 && r.untried == nil {
		r.plan()
	} else if thrown := readReport(message); r.requestCount > 0 || !strings.HasPrefix(thrown.Message, "SyntaxError: ") {
		return nil, r.end(thrown)
	} else {
		line, column := r.position(thrown.Stack)
		r.remember(fault.In(r.trustedError(thrown), r.place(thrown.Stack)), line, column, line > r.line || line == r.line && !r.isTyped)
	}
	for len(r.untried) > 0 || r.planFenced() {
		r.current, r.untried, r.lines = r.untried[0], r.untried[1:], nil
		if !r.current.typed {
			return sandbox.Reply{[]byte(opening), []byte(r.current.body), []byte("\n})")}, nil
		}
		code := opening + r.current.body[:min(len(r.current.body), int(syntax.MaxSize))] + "\n})" // a cut text is still refused for its size
		program, mistake, err := r.Parsers.parse(ctx, clock, func() (syntax.Program, *syntax.Error) { return syntax.Strip(code) })
		switch {
		case err != nil:
			return nil, err
		case mistake == nil:
			r.lines = program.Map
			return sandbox.Reply{[]byte(program.Code)}, nil
		case mistake.Kind == fault.Limit:
			r.overBound = mistake
		default:
			e := fault.New(fault.ToolError, "%s", fault.Excerpt(mistake.Text, maxMessage)).WithHint("%s", r.typedAdvice(mistake))
			isFurther := mistake.Line > r.line || mistake.Line == r.line && mistake.Column >= r.column && r.mistake != nil && r.mistake.Hint() == ""
			r.remember(fault.In(e, r.placeAt(mistake.Line)), mistake.Line, mistake.Column, isFurther)
		}
	}
	r.thrown = r.mistake
	if r.overBound != nil {
		r.thrown = fault.New(fault.Limit, "%s; and it cannot be read as TypeScript, since %s", r.mistake.Message, r.overBound.Text).
			WithHint("correct that line if the script is JavaScript; otherwise shorten the script, or leave out its types")
	}
	return nil, r.thrown
}

func (c *compiler) remember(e *fault.Error, line, column int, isFurther bool) {
	if c.mistake == nil || isFurther {
		c.mistake, c.line, c.column, c.isTyped = e, line, column, c.current.typed
	}
}

func readReport(message []byte) report {
	thrown := report{Message: "the script failed"}
	_ = json.Unmarshal(message, &thrown) // it has failed, whatever else it says
	return thrown
}
