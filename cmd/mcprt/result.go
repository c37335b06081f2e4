package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/jq"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A printer gets and prints the result of call, run, read or prompt, as their shared flags say.
type printer struct {
	*app
	text       bool
	expression string // of --jq, or ""
	folder     string // of --save, or ""
	timeout    time.Duration

	query *jq.Query
	in    printRequest
}

// addFlags gives a command the flags that shape its result, and has them checked before it runs.
func (p *printer) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&p.text, "text", false, "print only the text, as it is, even if there is structured content")
	flags.StringVar(&p.expression, "jq", "", "print what this jq `EXPRESSION` selects; a string prints without quotes")
	flags.StringVar(&p.folder, "save", "", "write images, audio and binary resources to new files in this `FOLDER`")
	flags.Func("timeout", "give up after this `TIME`, such as 30s or 10m, and cancel at the server", func(text string) error {
		p.timeout, _ = time.ParseDuration(text) // what does not parse is 0
		if p.timeout <= 0 || p.timeout > 365*24*time.Hour {
			return errors.New("give a time above zero and within a year, with its unit, such as 30s or 10m")
		}
		return nil
	})
	if cmd.Name() != "prompt" { // no result policy applies to a prompt
		flags.BoolVar(&p.render, "render", false, "print what a model would get under the result policy, which may shorten it")
	}
	cmd.PreRunE = func(*cobra.Command, []string) error { return p.check() }
}

func (p *printer) check() (err error) {
	switch {
	case p.render && (p.text || p.expression != "" || p.folder != ""):
		return fault.New(fault.Usage, "--render cannot be combined with --text, --jq or --save").
			WithHint("leave out --render, which prints what a model would get")
	case p.text && (p.json || p.expression != ""):
		return fault.New(fault.Usage, "--text cannot be combined with --json or --jq").
			WithHint("to select from the texts, use: --json --jq '.content[].text'")
	case p.expression == "":
		return nil
	}
	p.query, err = jq.Compile(p.expression)
	if err != nil {
		return fault.New(fault.Usage, "--jq: %w", err).WithHint("write a jq expression in single quotes, such as '.items[].id'")
	}
	return nil
}

func (p *printer) form(method core.Method) form {
	switch {
	case p.render:
		return asRendered
	case p.text || p.folder != "" || method == core.GetPrompt:
		return asParts
	case p.json:
		return asMCP
	}
	return asValue
}

// serve sends a request, and prints its outcome.
func (p *printer) serve(ctx context.Context, in printRequest) error {
	if err := p.checkFolder(ctx); err != nil {
		return err
	}
	in.Form, in.OffersSaving = p.form(in.Request.Method), p.folder == "" && !p.json
	sending := ctx
	if p.timeout > 0 {
		in.Limit = timeLimit{p.timeout, time.Now().Add(p.timeout)}
		// The job keeps to the limit itself, and knows what was sent. This later limit is for a daemon that does not answer.
		var cancel context.CancelFunc
		sending, cancel = in.Limit.bound(ctx, time.Second)
		defer cancel()
	}
	p.in = in
	return p.dispatch(sending, in, func(result *core.Result, failure error) error {
		if failure != nil {
			return p.printFailure(ctx, result, failure)
		}
		return p.printResult(ctx, result)
	})
}

// printFailure prints any result that comes with a failure, as a rendered failure does. The error is never
// given to --text or --jq, so that a pipe cannot take it for a value.
func (p *printer) printFailure(ctx context.Context, result *core.Result, failure error) error {
	if result != nil {
		p.warn(p.printResult(ctx, result))
	}
	e, ok := errors.AsType[*fault.Error](failure)
	if !ok || e.Result == nil {
		return failure
	}
	failed, told := core.Result{Whole: e.Result}, *e
	if p.in.OffersSaving {
		p.printNotes(offerToSave(failed))
	}
	_, err := p.save(ctx, &failed)
	p.warn(err)
	told.Result = failed.Whole
	return &told
}

func (p *printer) printResult(ctx context.Context, result *core.Result) error {
	texts, others := render.Texts(result.Whole)
	paths, err := p.save(ctx, result)
	if err != nil {
		return p.afterResult(ctx, "--save failed", err, result.MCP())
	} else if len(paths) > 0 { // a text may have held the data too
		texts, _ = render.Texts(result.Whole)
	}
	isPrompt := p.in.Request.Method == core.GetPrompt
	if p.in.Form == asParts && (p.json || isPrompt) {
		result.JSON = result.MCP()
	}
	notes := result.Notes
	if len(paths) > 0 && others == 0 { // the guest's note on the other blocks would send the user to --json for them
		notes = slices.DeleteFunc(notes, func(note string) bool { return strings.HasPrefix(note, "(the result has ") })
	}
	switch lacksText := p.text && result.Whole != nil && len(texts) == 0; {
	case lacksText && string(result.JSON) == "[]" && rawjson.At(result.Whole, "structuredContent") == nil: // it has no blocks either
		result.JSON = nil
	case lacksText:
		notes = append([]string{"The result has no text, so it is printed as without --text."}, notes...)
	case p.text && isPrompt && others > 0: // no guest reads a prompt, so there is no such note yet
		notes = append(notes, "The prompt has blocks that are not text. --json shows them.")
	}

	switch {
	case p.query != nil:
		err = p.printSelected(ctx, result)
	case p.text && len(texts) > 0:
		p.out.exactly(texts)
		notes = withoutAny(notes, texts)
	case p.text && result.JSON == nil:
		p.out.exactly([]string{result.Text})
	case isPrompt && !p.json:
		p.printMessages(result.Whole)
	case len(paths) > 0 && !p.json && result.Whole != nil && len(texts)+others == 0 && rawjson.At(result.Whole, "structuredContent") == nil:
		p.out.text(strings.Join(paths, "\n"))
	case result.JSON != nil:
		p.out.json(result.JSON)
	case result.Text == "" && p.out.terminal && p.in.Request.Method == core.RunScript:
		p.err.line("The script returned nothing. To print a value, end it with return.")
	default:
		p.out.text(result.Text)
	}
	if !p.json { // the document has them
		p.printNotes(slices.Concat(notes, result.Notices))
	}
	if err == nil && p.out.err != nil && p.in.mayRun() { // so that nobody repeats the call
		return fault.AfterSend(fault.Wrap(p.out.err, fault.Usage, p.subject()+" had run"))
	}
	return err
}

func (p *printer) printNotes(notes []string) {
	for _, note := range notes {
		p.err.line(note)
	}
}

// withoutAny returns the notes that are not among the texts.
func withoutAny(notes, texts []string) []string {
	printed := map[string]bool{}
	for _, text := range texts {
		printed[text] = true
	}
	return slices.DeleteFunc(notes, func(note string) bool { return printed[note] })
}

// printSelected gives --jq what would have been printed, where a text is one string. It prints nothing unless the expression succeeds.
func (p *printer) printSelected(ctx context.Context, result *core.Result) error {
	input := result.JSON
	if input == nil {
		input = rawjson.String(result.Text)
	}
	limited, cancel := p.in.Limit.bound(ctx, 0)
	defer cancel()
	selected, err := p.query.Run(limited, input)
	if err != nil && result.JSON == nil {
		return p.afterResult(ctx, "--jq failed on a result that is text", err, input)
	} else if err != nil {
		return p.afterResult(ctx, "--jq failed", err, input)
	}
	p.out.values(selected.Values)
	if selected.Repeated != "" {
		p.err.line("An object in the result repeats the key " + fault.Excerpt(selected.Repeated, 100) + ", and --jq saw only its last value.")
	}
	return nil
}

// afterResult returns the error of a step that came after the result. The call may not be safe to repeat, so the
// error holds the result, or names a file that does. Nothing goes to stdout, where it would pass for what was asked for.
func (p *printer) afterResult(ctx context.Context, problem string, cause error, result json.RawMessage) error {
	const mostQuoted = 2000
	e := fault.Wrap(cause, fault.Usage, problem)
	if p.in.mayRun() {
		e = fault.AfterSend(fault.In(e, p.subject()+" had run"))
	}
	result = rawjson.Compact(result)
	if len(result) > mostQuoted {
		path := filepath.Join(os.TempDir(), "mcprt-result-"+strings.ToLower(rand.Text())+".json")
		if files.Create(context.WithoutCancel(ctx), path, result) == nil {
			return e.WithHint("the result is in %s", path)
		}
	}
	return e.WithHint("the result was: %s", result)
}

// subject names the tool or the script.
func (p *printer) subject() string {
	req := p.in.Request
	if req.Method == core.RunScript {
		return "the script"
	}
	return fault.Call{Server: shownName(req.Integration), Tool: req.Name}.Name()
}

// A timeLimit is the --timeout of one request. The zero timeLimit is none. It is a time of day, so
// that it means the same in the daemon.
type timeLimit struct {
	Given time.Duration
	Due   time.Time
}

// bound returns a context that ends once the limit has passed by the grace.
func (l timeLimit) bound(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	if l.Given == 0 {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, l.Due.Add(grace),
		fault.New(fault.Timeout, "the --timeout of %s has passed", l.Given).WithHint("if it needs longer, raise --timeout"))
}
