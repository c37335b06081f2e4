package main

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// addFlags holds the flags of "mcprt add".
type addFlags struct {
	server       config.Draft
	filter       rules.Filter
	headers, env []string
	clientSecret string
	confine      confineFlags
	// notes tell the user what was chosen for them.
	notes []string
}

func (a *app) addCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add NAME URL | add NAME -- COMMAND [ARG]...",
		Short: "Add a server to the config",
		Long: `Add a server to the config. Write a secret as '${VARIABLE}', in single quotes,
to keep it out of the file. A stdio server is a program that you choose to
run. It has all your rights, unless you add --confine. If its command refers to
the current folder, it will always start there. A browser, a REPL or a debugger
gets --keep-alive by itself.`,
		Example: `  mcprt add acme https://mcp.acme.example/mcp --bearer-token-env ACME_TOKEN
  mcprt add search 'https://mcp.search.example/mcp?apiKey=${SEARCH_KEY}'
  mcprt add billing https://api.billing.example/v2 --type rest --bearer-token-env BILLING_KEY
  mcprt add files --read-only -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mcprt add files --confine -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mcprt add notes --project --env 'DB_PASSWORD=${NOTES_PASSWORD}' -- python -m my_notes_mcp
  mcprt add linear --bearer-token-env LINEAR_API_KEY`,
		Args:    takes(1, -1),
		PreRunE: a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd, args, a.isBuiltin(args[0])); err != nil {
				return err
			}
			var path string
			err := a.target.Edit(cmd.Context(), func(folder config.Folder) (err error) {
				if err := f.chooseFolder(folder); err != nil {
					return err
				}
				if err := f.chooseConfinement(folder); err != nil {
					return err
				}
				f.chooseLifetime(cmd)
				f.explainDefaults(folder, a.target.Builtin)
				path, err = config.AddAll(folder, []config.Draft{f.server}, a.target.Builtin)
				return err
			})
			if err != nil {
				return err
			}
			added := a.inEffect(cmd.Context(), f.server.Name)
			a.reportAdded(f.server.Name, path, append(f.notes, a.confirmNotes(f.server, added)...), added)
			return a.offerConfirm(cmd.Context(), f.server, added)
		},
	}
	hintAtUnknownFlags(cmd, "a command goes after --, as in: mcprt add NAME -- npx -y PACKAGE")
	flags := cmd.Flags()
	flags.StringVar(&f.server.Type, "type", "", "`TYPE` rest for an API that speaks no MCP; MCP's http or older sse is found out")
	flags.StringVar(&f.server.BearerTokenEnv, "bearer-token-env", "", "send the token in this `VARIABLE`")
	flags.BoolVar(&f.server.OAuth, "oauth", false, "the server signs in with OAuth")
	flags.StringVar(&f.server.Client.ID, "client-id", "", "sign in as the client that is registered under this `ID`")
	flags.StringVar(&f.clientSecret, "client-secret", "", "that client's secret, as `'${VARIABLE}'`")
	flags.BoolVar(&f.server.Client.Credentials, "client-credentials", false, "get tokens for that client itself, with no login")
	flags.StringSliceVar(&f.server.Client.Scopes, "scopes", nil, "ask for these `SCOPES`, not the ones that the server names")
	flags.StringVar(&f.server.Client.AuthorizationURL, "authorization-url", "", "the `URL` of the login page, if the issuer publishes no metadata")
	flags.StringVar(&f.server.Client.TokenURL, "token-url", "", "the `URL` of that issuer's token endpoint")
	flags.StringVar(&f.server.Client.RedirectURL, "redirect-url", "", "the loopback `URL` that the client is registered with")
	flags.StringArrayVar(&f.headers, "header", nil, "send this header, as `'Name: value'` (repeatable)")
	flags.BoolVar(&f.server.AllowInsecureHTTP, "allow-insecure-http", false, "allow plain HTTP; implied for a loopback address")
	flags.StringArrayVar(&f.env, "env", nil, "give the command this variable, as `NAME=value` (repeatable)")
	flags.StringSliceVar(&f.server.InheritEnv, "inherit-env", nil, "give the command your variables that match these `PATTERNS`")
	flags.StringVar(&f.server.Cwd, "cwd", "", "run the command in this `FOLDER`; '${workdir}' is the one that you call it from")
	f.confine.register(flags)
	flags.BoolVar(&f.server.KeepAlive, "keep-alive", false, "keep the server running between commands, so that it keeps its state")
	flags.StringSliceVar(&f.filter.Include, "include", nil, "allow only the tools that match these `PATTERNS`")
	flags.StringSliceVar(&f.filter.Exclude, "exclude", nil, "refuse the tools that match these `PATTERNS`")
	flags.StringSliceVar(&f.filter.Guard.Confirm, "confirm", nil, "ask you before each call of the tools that match these `PATTERNS`")
	flags.BoolVar(&f.filter.ReadOnly, "read-only", false, "allow only the tools that the server marks read-only")
	flags.BoolVar(&a.target.InProject, "project", false, "write to the project's config, not the home's")
	return cmd
}

// complete fills in the server from the arguments and the remaining flags.
func (f *addFlags) complete(cmd *cobra.Command, args []string, isBuiltin bool) (err error) {
	for flag, patterns := range map[string][]string{"include": f.filter.Include, "exclude": f.filter.Exclude, "confirm": f.filter.Guard.Confirm} {
		for i := range patterns {
			patterns[i] = strings.TrimSpace(patterns[i])
		}
		if cmd.Flags().Changed(flag) && strings.Join(patterns, "") == "" {
			return misused(cmd, "--"+flag+" is empty")
		}
	}
	if !utf8.ValidString(strings.Join(slices.Concat(args, f.headers, f.env, f.server.InheritEnv, f.confine.Read, f.confine.Write, []string{f.server.Cwd}), " ")) {
		return fault.New(fault.Usage, "an argument is not UTF-8, which the config has to be").WithHint("set the terminal to UTF-8")
	}
	s := &f.server
	s.Name, s.Filters, s.Client.Secret = args[0], rules.Filters{f.filter}, auth.NewSecret(f.clientSecret)
	switch dash := cmd.ArgsLenAtDash(); {
	case dash == 1 && len(args) > 1 && strings.Contains(args[1], "://"):
		return fault.New(fault.Usage, "a URL is not a command").WithHint("leave out the -- before it")
	case dash == 1 && len(args) > 1:
		s.Command, s.Args = args[1], args[2:]
	case dash < 0 && len(args) == 2 && (strings.Contains(args[1], "://") || strings.HasPrefix(args[1], "${")):
		s.URL = args[1]
	case dash < 0 && len(args) == 1 && isBuiltin:
	default:
		return misused(cmd, "give a name, and then a URL that starts with https:// or a command after --")
	}
	s.Headers, err = splitPairs("--header", f.headers, ":=")
	if err != nil {
		return err
	}
	s.Env, err = splitPairs("--env", f.env, "=")
	return err
}

func splitPairs(flag string, pairs []string, separators string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		at := strings.IndexAny(pair, separators)
		if at < 1 {
			return nil, fault.New(fault.Usage, "%s needs a name and a value", flag).WithHint("write %s NAME=value", flag)
		}
		value := pair[at+1:]
		if pair[at] == ':' {
			value = strings.TrimSpace(value)
		}
		values[pair[:at]] = value
	}
	return values, nil
}

// chooseFolder sets the server's cwd, so that its relative paths go on meaning what they mean
// in the current folder. A project's cwd is relative to its root, so that the file can be shared.
func (f *addFlags) chooseFolder(folder config.Folder) error {
	s := &f.server
	if s.Command == "" || launch.IsAnchored(s.Cwd) {
		return nil
	}
	dir, err := filepath.Abs(s.Cwd)
	if err != nil {
		return fault.New(fault.Usage, "cannot find the current folder: %w", err).WithHint("give --cwd an absolute path")
	}
	values := slices.Collect(maps.Values(s.Env))
	switch {
	case s.Cwd != "":
	case launch.HasRelativePath(s.Command, s.Args), launch.HasRelativePath("", values):
		f.notes = append(f.notes, "It will start in "+phrase.ShortPath(dir)+", since its command refers to this folder. --cwd chooses another.")
	case folder.Scope != config.Project && (launch.FindsIn(dir, s.Command, s.Args) || launch.FindsIn(dir, "", values)):
		// Only the user chooses the folder. A cloned repository can hold a file of any name.
		f.notes = append(f.notes, "It will not see the files in "+phrase.ShortPath(dir)+", although its command may mean one. If it does, add it with --cwd . instead.")
		return nil
	default:
		return nil
	}
	s.Cwd = config.Escape(dir)
	if relative, err := filepath.Rel(filepath.Dir(folder.Dir), dir); err == nil && folder.Scope == config.Project {
		s.Cwd = strings.TrimSuffix("./"+config.Escape(filepath.ToSlash(relative)), "/.")
	}
	return nil
}

// chooseLifetime turns on keep_alive for a server that is known to need it, unless the
// user has chosen.
func (f *addFlags) chooseLifetime(cmd *cobra.Command) {
	s := &f.server
	if cmd.Flags().Changed("keep-alive") {
		s.NoKeepAlive = !s.KeepAlive
	} else if launch.HoldsState(s.Command, s.Args) {
		s.KeepAlive = true
		f.notes = append(f.notes, "Such a server holds state, so keep_alive is on: it runs on between calls, until mcprt daemon stop. --keep-alive=false turns that off.")
	}
}

// explainDefaults adds a note for each of two defaults that a stdio server's user may not expect.
// A note is left out if the user has seen it before, when adding another server to the folder.
func (f *addFlags) explainDefaults(folder config.Folder, builtin []config.Server) {
	s := &f.server
	existing, err := config.Load(builtin, []config.Folder{folder}, "")
	if s.Command == "" || err != nil { // writing the entry reports the error
		return
	}
	remarks, _ := config.Remarks(folder) // only an imported entry has a remark
	toldOfState, toldOfFolder := s.KeepAlive || s.NoKeepAlive, s.Cwd != "" || folder.Scope == config.Project
	for name, other := range existing.Servers {
		if other.Command != "" && other.Scope != config.Builtin && remarks[name] == "" {
			toldOfState, toldOfFolder = toldOfState || !other.KeepAlive, toldOfFolder || other.Cwd == ""
		}
	}
	if !toldOfState {
		f.notes = append(f.notes, "Each command starts it afresh. If it must keep state between calls, as a browser does, add it with --keep-alive.")
	}
	if !toldOfFolder {
		f.notes = append(f.notes, "It starts in an empty folder. If it must work on the folder that you call it from, add it with --cwd '${workdir}'.")
	}
}

// inEffect returns the integration that the new entry makes. If that entry is
// not the one in use, it warns and returns nil: the entry is written by now, so
// nothing here is a failure.
func (a *app) inEffect(ctx context.Context, name string) (added *core.Integration) {
	err := a.withSession(func(session *core.Session) error {
		in := session.IntegrationNamed(ctx, name)
		if in.Source != string(a.target.Scope()) {
			return fault.New(fault.Config, "the new entry is not in use here").WithHint("mcprt list shows where %s comes from, if anywhere", name)
		}
		added = &in
		return nil
	})
	a.warn(err)
	return added
}

func (a *app) reportAdded(name, path string, notes []string, added *core.Integration) {
	a.print(struct {
		File        string            `json:"file"`
		Integration *core.Integration `json:"integration"`
	}{path, added}, "Added "+name+" to "+phrase.Path(path)+".")
	say := a.out.text
	if a.json {
		say = a.err.line
	}
	for _, note := range notes {
		say(terminal.Line(note))
	}
	if added != nil && !a.json {
		a.out.write(nextSteps(*added))
	}
}

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a server from the config",
		Long:  "Remove a server from the config, and forget its pinned definitions. Installed code of\nthe same name stays, and so do its grant and the login.",
		Example: `  mcprt remove acme
  mcprt remove notes --project`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.target.Edit(cmd.Context(), func(folder config.Folder) error { return a.remove(cmd.Context(), folder, args[0]) })
		},
	}
	cmd.Flags().BoolVar(&a.target.InProject, "project", false, "remove it from the project's config, not the home's")
	return cmd
}

func (a *app) remove(ctx context.Context, folder config.Folder, name string) error {
	paths, err := config.Remove(folder, name)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		err := fault.New(fault.NotFound, "the config in %s has no server named %q", folder.Dir, name)
		if a.isBuiltin(name) {
			return err.WithHint("it is built in; to turn it off, set enabled = false under [servers.%s]", name)
		}
		return err.WithHint("mcprt list shows each one's source; a project's needs --project, and installed code is removed with mcprt uninstall")
	}
	a.print(map[string][]string{"files": paths}, "Removed "+terminal.Line(name)+" from "+phrase.Path(strings.Join(paths, " and "))+".")
	a.forgetPins(ctx, folder, name)
	// No listing will show the tokens once their server is gone.
	if login, _ := a.stores().Logins.Load(ctx, "mcp:"+name); login != nil && !a.isBuiltin(name) {
		a.err.problem("warning", "the login to "+name+" is still stored", "to end it, run: mcprt logout "+name)
	}
	return nil
}
