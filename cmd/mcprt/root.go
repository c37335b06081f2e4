package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/stores"
	"github.com/mcprt/mcprt/internal/upstream/demo"
	"github.com/mcprt/mcprt/policies"
)

// demoServer is the hidden command that serves the demo over stdio.
const demoServer = "demo-server"

// An app holds the flags that commands share, and the streams that commands write to.
type app struct {
	json    bool
	verbose bool
	configs int  // how often --config was given
	yes     bool // --yes, for the commands that ask
	render  bool // --render, for the commands that print a result
	python  bool // --python, for the commands that write code
	// record and replay are the files of --record and --replay, or "".
	record, replay string
	// target holds --config and --project. Its places are set only for a command that runs [app.locate].
	target project.Target
	opened *stores.Stores // nil until [app.stores] is called

	out      *output
	err      *diagnostics
	keyboard keyboard
	asking   chan struct{} // held while a server's question is open
}

func newApp() *app {
	err := &diagnostics{file: os.Stderr, terminal: isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"}
	out := &output{file: os.Stdout, terminal: isTerminal(os.Stdout), before: func() { err.show("") }}
	target := project.Target{Builtin: config.Builtins(integrations.Services(), demoCommand())}
	return &app{target: target, out: out, err: err, keyboard: keyboard{lines: bufio.NewReader(os.Stdin)}, asking: make(chan struct{}, 1)}
}

func (a *app) rootCommand() *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "mcprt",
		Short: "Call the tools of MCP servers through sandboxed integrations",
		Example: `  mcprt call demo search query=launch
  mcprt add acme https://mcp.acme.example/mcp --bearer-token-env ACME_TOKEN
  mcprt tools acme`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		Args:              unknownCommand,
		PersistentPreRunE: a.checkFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !showVersion {
				return cmd.Help()
			}
			a.printVersion()
			return nil
		},
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the version")
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON document, for an error too")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "trace to stderr, without secrets or argument values")
	flags.Func("config", "also read this `FILE` of mcpServers JSON, or of TOML", func(file string) error {
		a.target.ConfigFile = file
		a.configs++
		return nil
	})

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	cobra.EnableCommandSorting = false
	group("Call tools", a.listCommand(), a.searchCommand(), a.toolsCommand(), a.recordable(a.callCommand()), a.resourcesCommand(), a.readCommand(), a.promptsCommand(), a.promptCommand(), a.recordable(a.runCommand()))
	group("Connect servers", a.addCommand(), a.importCommand(), a.removeCommand(), a.loginCommand(), a.logoutCommand(), a.trustCommand())
	group("Guard", a.approvalsCommand(), a.approveCommand(), a.denyCommand(), a.diffCommand(), a.acceptCommand(), a.auditCommand())
	group("Serve agents", a.serveCommand(), a.clientCommand(), a.skillsCommand())
	group("Write and install integrations", slices.Concat(
		[]*cobra.Command{a.newCommand(), a.typesCommand()}, a.packageCommands(), []*cobra.Command{a.inspectCommand(), a.grantCommand(), a.revokeCommand()})...)
	root.AddCommand(
		a.doctorCommand(), a.daemonCommand(), a.databaseCommand(), a.engineCommand(), a.versionCommand(), completionCommand(), a.pipeCommand(),
		&cobra.Command{
			Use: demoServer, Short: "Serve the demo over stdio", Hidden: true, Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error {
				return demo.NewServer().Run(cmd.Context(), &mcp.StdioTransport{})
			},
		},
	)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = knownTopic
	return root
}

func demoCommand() []string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return []string{self, demoServer}
}

func (a *app) isBuiltin(name string) bool {
	return slices.ContainsFunc(a.target.Builtin, func(s config.Server) bool { return s.Name == name })
}

// locate finds the home and the project. It is the PreRunE of each command that uses them.
func (a *app) locate(*cobra.Command, []string) (err error) {
	a.target.Places, err = project.Locate("", "")
	return err
}

// homeDir finds the home alone, and works even if the current folder is gone.
func homeDir() (string, error) {
	places, err := project.Locate("", string(filepath.Separator)) // from there, no project is searched for
	return places.Home, err
}

func (a *app) logger() *slog.Logger {
	return cmp.Or(a.err.json, slog.New(&logHandler{to: a.err, verbose: a.verbose}))
}

// stores returns the home's files, or its database. It connects to nothing.
func (a *app) stores() *stores.Stores {
	if a.opened == nil {
		home, _ := homeDir() // whatever uses a store has reported a failure
		a.opened = stores.Open(home, a.target.ConfigFile)
	}
	return a.opened
}

// closeStores ends every command.
func (a *app) closeStores() {
	if a.opened != nil {
		a.warn(a.opened.Close())
	}
}

// options returns the options that every command has.
func (a *app) options() core.Options {
	home, _ := homeDir() // Open reports a failure
	logins, state, audit := a.stores().ForCore()
	return core.Options{
		Store:       logins,
		State:       state,
		Audit:       audit,
		UseHome:     true,
		FetchEngine: true,
		ServersDir:  filepath.Join(home, "servers"), // not the current folder, whose files a server might run
		ConfigFile:  a.target.ConfigFile,
		DemoCommand: demoCommand(),
		Logger:      a.logger(),
		// To exit before a refreshed token is saved would lose the login.
		Pool: policies.Pool{ShutdownTimeout: 2 * time.Minute},
	}
}

// withSession opens the core, and gives use the user's session.
func (a *app) withSession(use func(*core.Session) error) error {
	opts := a.options()
	if interactive() {
		opts.Elicit = a.elicit
	}
	opened, err := core.Open(opts)
	if err != nil {
		return err
	}
	defer a.close(opened)
	return use(opened.Session().ForCommand())
}

// integrationNames is for a check before a command's work. It gives no warnings, since that work will.
func (a *app) integrationNames(ctx context.Context) (names []string, _ error) {
	opts := a.options()
	opts.Logger = nil
	opened, err := core.Open(opts)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	for _, in := range opened.Session().Integrations(ctx) {
		names = append(names, in.Name)
	}
	return names, nil
}

// close only warns of a failure, since the command has done its work by then.
func (a *app) close(opened io.Closer) {
	a.warn(opened.Close())
	a.err.show("")
}

// warn prints each problem that is not nil.
func (a *app) warn(problems ...error) {
	for _, problem := range problems {
		if problem != nil {
			e := fault.From(problem, fault.Config)
			a.err.problem("warning", e.Message, e.Hint())
		}
	}
}

// print prints a command's result: the value with --json, and otherwise the text.
func (a *app) print(value any, text string) {
	if a.json {
		a.out.encode(value)
	} else {
		a.out.text(text)
	}
}

// report prints the error that ended cmd. An error without a kind comes from the parsing
// of flags.
func (a *app) report(cmd *cobra.Command, args []string, err error) *fault.Error {
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok {
		failure = fault.From(err, fault.Usage).WithHint("run: %s --help", cmd.CommandPath())
		if !cmd.HasParent() && len(args) > 1 { // as in: mcprt --text call
			failure = failure.WithHint("a command's own flags go after the command; run: %s --help", cmd.CommandPath())
		}
	}
	if !cmd.Flags().Changed("json") {
		// Parsing may have stopped before it came to --json.
		if end := slices.Index(args, "--"); end >= 0 {
			args = args[:end]
		}
		a.json = slices.Contains(args, "--json")
	}
	if failure.Approval != "" && isTerminal(os.Stderr) { // anywhere else, the reader may be a model with a shell
		failure = failure.WithCommand("to agree, ", "approve", failure.Approval)
	}
	switch {
	case !a.json || a.out.err != nil:
		a.err.problem("error", failure.Message, failure.Hint())
	case failure.Result != nil:
		a.out.json(failure.Result)
	default:
		a.out.encode(struct {
			Error *fault.Error `json:"error"`
		}{failure})
	}
	return failure
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  mcprt version --json",
		Args:    takes(0, 0),
		Run:     func(*cobra.Command, []string) { a.printVersion() },
	}
}

func (a *app) printVersion() {
	a.print(map[string]string{"version": version.String()}, "mcprt "+version.String())
}
