package main

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/instructions"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) toolsCommand() *cobra.Command {
	var refresh bool
	cmd := &cobra.Command{
		Use:   "tools NAME [TOOL]",
		Short: "List an integration's tools, or show one tool's schema",
		Example: `  mcprt tools demo
  mcprt tools demo search
  mcprt tools https://mcp.acme.example/mcp`,
		Args:              takes(1, 2),
		ValidArgsFunction: a.complete(true),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.checkScheme(cmd.Context(), args[0]); err != nil {
				return err
			}
			args = splitName(args)
			if len(args) > 2 {
				return misused(cmd, "too many arguments")
			}
			req := toolsRequest(args)
			req.Fresh = refresh
			return a.send(cmd.Context(), req, func(listed *core.Result, err error) error {
				switch {
				case err != nil:
				case req.Method == core.ListTools:
					a.printTools(shownName(req.Integration), listed)
				default:
					a.printTool(req.Integration, listed.Tools[0])
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&refresh, "refresh", false, "ask the server, not the cache")
	return cmd
}

// toolsRequest takes an integration's name, and optionally a tool's.
func toolsRequest(names []string) core.Request {
	if len(names) == 1 {
		return core.Request{Method: core.ListTools, Integration: names[0]}
	}
	return core.Request{Method: core.DescribeTool, Integration: names[0], Name: names[1]}
}

func (a *app) printTools(integration string, listed *core.Result) {
	if a.json {
		a.out.json(listed.Definitions())
		return
	}
	if len(listed.Tools) == 0 {
		a.err.line("It has no tools, or its filters allow none.")
	}
	for _, tool := range listed.Tools {
		a.out.text(toolLine(tool))
	}
	a.printInstructions([]instructions.Of{{Server: integration, Text: listed.About.Instructions}}, instructions.InFull)
}

// printInstructions prints what servers say of their tools, as comments, so that every other line is still a tool.
func (a *app) printInstructions(all []instructions.Of, room int) {
	a.out.text(instructions.Prefixed(instructions.Quote(all, room, terminal.Line), "#"))
}

func (a *app) printTool(integration string, tool core.Tool) {
	if a.json {
		a.out.json(tool.Definition)
		return
	}
	a.out.text(signature(tool))
	if description := strings.TrimSpace(tool.Description); description != "" {
		a.out.printf("\n  %s\n", terminal.Block(description))
	}
	switch {
	case tool.ReadOnly && tool.Operation:
		a.out.text("\nIt is read-only: it can call only tools that their server marks so.")
	case tool.ReadOnly:
		a.out.text("\nThe server marks it read-only.")
	case string(rawjson.At(tool.Definition, "annotations", "destructiveHint")) == "true":
		a.out.text("\nIt is marked destructive.")
	}
	if tool.InputSchema != nil {
		a.out.printf("\nSchema:\n  %s\n", terminal.Block(indented(tool.InputSchema)))
	}
	if output := rawjson.At(tool.Definition, "outputSchema"); output != nil && tool.Operation {
		a.out.printf("\nOutput schema:\n  %s\n", terminal.Block(indented(output)))
	}
	a.out.printf("\nExample:\n  %s\n", example(integration, tool))
}

// toolLine returns a tool's signature, and the first sentence of its description.
func toolLine(tool core.Tool) string { return signature(tool) + comment(tool.Description) }

// comment returns the first sentence of a description, for the end of a line, or "".
func comment(description string) string {
	about, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	if about == "" {
		return ""
	}
	if end := strings.Index(about, ". "); end >= 0 {
		about = about[:end+1]
	}
	return "  # " + terminal.Line(fault.Excerpt(about, 120))
}

func signature(tool core.Tool) string {
	var parameters []string
	for _, p := range schema.Parse(tool.InputSchema).Parameters() {
		if !p.Required {
			p.Name += "?"
		}
		parameters = append(parameters, p.Name+": "+p.Type)
	}
	return terminal.Line(tool.Name + "(" + strings.Join(parameters, ", ") + ")")
}

// plainName matches a name that is safe to put on a command line. It cannot be taken for a
// flag, or for the key@=FILE form.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

// example returns a command with the required arguments, safe to paste.
func example(integration string, tool core.Tool) string {
	var pairs []string
	var unusual rawjson.Object
	for _, p := range schema.Parse(tool.InputSchema).Parameters() {
		var text string
		switch {
		case !p.Required:
		case !plainName.MatchString(p.Name):
			unusual = append(unusual, rawjson.Member{Name: p.Name, Value: p.Example})
		case json.Unmarshal(p.Example, &text) == nil:
			pairs = append(pairs, p.Name+"="+text)
		default:
			pairs = append(pairs, p.Name+"="+string(p.Example))
		}
	}
	words := []string{"mcprt", "call", integration, tool.Name}
	if config.IsURL(integration) {
		words[2] = "URL" // it may hold a key
	} else if !plainName.MatchString(tool.Name) {
		words = []string{"mcprt", "call", integration + "." + tool.Name}
	}
	if unusual != nil {
		words = append(words, "--args", string(unusual.JSON()))
	}
	if config.IsURL(integration) && strings.HasPrefix(tool.Name, "-") { // a URL has no form like NAME.TOOL
		words = slices.Concat(words[:2], words[4:], []string{"--"}, words[2:4])
	}
	words = append(words, pairs...)
	for i, word := range words {
		words[i] = terminal.Quote(word)
	}
	return strings.Join(words, " ")
}

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find tools in every integration that is ready",
		Long: `Find tools by name, description and arguments in every integration that is ready,
best first. If none matches well, a summary of each integration goes to stderr.
A server that fails is left out, with a warning. With --json the first hit then has
"problems", and a search with no hit fails.`,
		Example:           "  mcprt search list meetings",
		Args:              takes(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return perform(cmd.Context(), a, searchJob, "", searchInput{strings.Join(args, " "), limit}, a.printFound)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 10, "print at most `N` tools, or with 0 all")
	return cmd
}

type searchInput struct {
	Query string
	Limit int
}

type searchOutput struct {
	Tools []core.Tool
	// Instructions are those of the servers of Tools.
	Instructions []instructions.Of
	// Summaries says what each integration has, or is "" if a tool matches well.
	Summaries string
	// Problems say what was not searched.
	Problems []*fault.Error
}

var searchJob = daemon.Job[searchInput, searchOutput]{
	Name: "search", Repeatable: true,
	Run: func(ctx context.Context, session *core.Session, in searchInput, _ daemon.Screen) (searchOutput, error) {
		set := session.ForSearch(ctx)
		tools, err := set.Search(ctx, in.Query, in.Limit)
		out := searchOutput{Tools: tools, Instructions: set.InstructionsFor(tools), Summaries: set.Summaries(ctx, in.Query, tools, terminal.Line)}
		for _, problem := range set.Problems() {
			out.Problems = append(out.Problems, fault.From(problem, fault.Transport))
		}
		return out, err
	},
}

func (a *app) printFound(found searchOutput, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		type hit struct {
			Integration string          `json:"integration"`
			Tool        json.RawMessage `json:"tool"`
			// Instructions come with an integration's first hit.
			Instructions string `json:"instructions,omitempty"`
		}
		var hits []hit
		unsaid := found.Instructions // in the order of the first hits
		for _, tool := range found.Tools {
			next := hit{Integration: tool.Integration, Tool: tool.Definition}
			if len(unsaid) > 0 && unsaid[0].Server == tool.Integration {
				next.Instructions, unsaid = unsaid[0].Text, unsaid[1:]
			}
			hits = append(hits, next)
		}
		return encodePartial(a.out, hits, found.Problems)
	}
	if len(found.Tools) == 0 {
		a.err.line("No tool matches. Try other words, or run: mcprt list")
	}
	for _, tool := range found.Tools {
		definition, _ := rawjson.Parse(tool.Definition) // a command takes the server's own names, which a model's schema may not have
		tool.Name, tool.InputSchema = tool.Integration+"."+tool.OwnName, definition.Get("inputSchema")
		a.out.text(toolLine(tool))
	}
	a.printInstructions(found.Instructions, instructions.InBrief)
	if found.Summaries != "" {
		a.err.line(found.Summaries)
	}
	if len(found.Problems) > 0 { // some problems, such as names that collide, get no warning of their own
		a.err.line("Not every tool could be searched. For all the reasons, add --json.")
	}
	return nil
}
