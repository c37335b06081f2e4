package main

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review this project's .mcprt folder, and allow it to be used",
		Long: `Review this project's .mcprt folder, and allow it to be used. Its config can
run programs and send your variables to servers, so it is ignored until you
trust it, and again whenever it changes. The review then ends with what changed.`,
		Example: `  mcprt trust
  mcprt trust --revoke`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           a.locate,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.trust(cmd.Context(), revoke) },
	}
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "stop trusting the project")
	return cmd
}

func (a *app) trust(ctx context.Context, revoke bool) error {
	places := a.target.Places
	if revoke && places.Project == "" { // its folder may be gone
		places.Project = places.Lapse(nil).Dir
	}
	if places.Project == "" {
		return fault.New(fault.NotFound, "there is no project here: no .mcprt folder in %s or above it", places.WorkDir).
			WithHint("to start one, run: mcprt add NAME URL --project")
	}
	record, outcome := func(config.Folder) error { return project.Distrust(places.Home, places.Project) }, "No longer trusting"
	if !revoke {
		// The user trusts the snapshot that was shown, even if the files change during the question.
		snapshot, err := project.Scan(places.Project)
		if err != nil {
			return err
		}
		if err := a.review(snapshot); err != nil {
			return err
		}
		if err := a.confirm(ctx, "Trust it?"); err != nil {
			return err
		}
		record, outcome = func(config.Folder) error { return project.Trust(places.Home, snapshot) }, "Trusted"
	}
	if err := a.target.Edit(ctx, record); err != nil {
		return err
	}
	a.print(struct {
		Project string `json:"project"`
		Trusted bool   `json:"trusted"`
	}{places.Project, !revoke}, outcome+" "+terminal.Line(places.Project)+".")
	return nil
}

// review shows all that trusting the project would let it do, and then what is new.
func (a *app) review(snapshot *project.Snapshot) error {
	folder := snapshot.Folder()
	c, err := config.Load(a.target.Builtin, []config.Folder{folder}, "")
	if err != nil {
		return err
	}
	home, err := a.target.LoadHome()
	if err != nil {
		return err
	}
	changes, err := project.Changes(a.target.Home, snapshot)
	if err != nil {
		return err
	}

	a.err.line("The project in " + terminal.Line(folder.Dir) + " has:")
	for _, name := range snapshot.Files() {
		a.err.line("  file " + terminal.Quote(name))
	}
	for _, name := range slices.Sorted(maps.Keys(home.Servers)) {
		if skills.Find(filepath.Join(folder.Dir, skills.Dir), name) != nil {
			a.err.line("  integration " + name + ", which gets your server of that name")
		}
	}
	for _, dir := range c.ResultDirectories() {
		a.err.line("  results saved in " + terminal.Quote(dir))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if server := c.Servers[name]; server.Scope == config.Project {
			a.err.line("  server " + terminal.Quote(name) + "\n    " + strings.Join(serverFacts(server), "\n    "))
		}
	}
	for _, name := range slices.Sorted(slices.Values(c.IntegrationNames())) {
		grant := c.Integration(config.Project, name).Grant
		for _, permission := range rules.Permissions(grant.Access) {
			a.err.line("  grant to " + terminal.Quote(name) + ": " + phrase.Granted(grant.Access, permission, name))
		}
	}
	for _, name := range []string{config.TOMLFile, config.JSONFile} {
		settings := config.Settings(folder, name)
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			if value := settings[key].Value; value != "" {
				a.err.line("  setting " + terminal.Line(key+" = "+value))
			}
		}
	}
	if len(changes) > 0 {
		a.err.line("Since you last trusted it:")
	}
	for _, change := range changes {
		a.err.line("  " + terminal.Line(change))
	}
	return nil
}

// masked returns the entry without its secrets, and the keys that had any. Other headers
// and variables stay, since they may say where data goes.
func masked(s *config.Server) (*config.Server, []string) {
	shown, secretKeys := s.Masked()
	restore := func(table string, to, from map[string]string) {
		for name, value := range from {
			if !slices.Contains(secretKeys, table+"."+name) {
				to[name] = value
			}
		}
	}
	restore("headers", shown.Headers, s.Headers)
	restore("env", shown.Env, s.Env)
	return &shown, secretKeys
}

func serverFacts(s *config.Server) []string {
	var facts []string
	add := func(label string, words ...string) {
		if words[0] != "" {
			facts = append(facts, label+" "+phrase.QuoteAll(words))
		}
	}
	if s.OnlyAdds() {
		return []string{"adds its filter and guard to your server of that name, if you have one"}
	} else if s.Err != nil {
		return []string{"unusable: " + terminal.Line(s.Err.Error())}
	}
	s, secretKeys := masked(s)
	add("connects to", s.URL)
	if s.Type == config.TypeREST {
		facts = append(facts, "makes HTTP requests to any path under that address")
	}
	add("sends it the token in", s.BearerTokenEnv)
	if len(s.TokenCommand) > 0 {
		add("sends it what this prints, run without a sandbox:", s.TokenCommand...)
	}
	if c := s.Client; s.OAuth {
		facts = append(facts, "sends it your login under this name, if that is for this address")
		add("trusts the issuer", c.Issuer)
		add("has you log in at", c.AuthorizationURL)
		add("gets tokens from", c.TokenURL)
		add("sends its issuer the client id", c.ID)
		add("sends its issuer the client secret", c.Secret.Reveal())
		add("signs for its issuer with the key in", c.PrivateKeyFile)
		add("names that key", c.KeyID)
		add("names the client by", c.MetadataURL)
		add("has logins sent back to", c.RedirectURL)
		add("sends its issuer the JWT in", c.AssertionFile)
		add("sends that JWT instead to the identity provider", c.IDPIssuer)
		add("sends that provider the client id", c.IDPClientID)
		add("sends that provider the secret in", c.IDPSecretEnv)
		for _, name := range slices.Sorted(maps.Keys(c.LoginParams)) {
			add("sends its issuer the parameter", name+"="+c.LoginParams[name])
		}
		if c.NoResource {
			facts = append(facts, "does not tell its issuer which server a token is for")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		add("sends it the header", name+": "+s.Headers[name])
	}
	if line := append([]string{s.Command}, s.Args...); s.Confine == nil {
		add("runs, without a sandbox:", line...)
	} else {
		add("runs:", line...)
		facts = append(facts, phrase.Confined(*s.Confine))
	}
	if s.Cwd != "." {
		add("in the folder", s.Cwd)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		add("with", name+"="+s.Env[name])
	}
	if len(s.InheritEnv) > 0 {
		add("with your variables that match", s.InheritEnv...)
	}
	if len(secretKeys) > 0 { // a stranger can make anything look like a secret
		facts = append(facts, config.Mask+" hides part of "+phrase.QuoteAll(secretKeys)+"; if that is not yours, read it in "+filepath.Base(s.File))
	}
	return facts
}
