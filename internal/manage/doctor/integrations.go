package doctor

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// checksAtOnce is well below the pool's limit on connections, so that no check fails for lack of one.
const checksAtOnce = 16

// An integration is all that goes by one name, and the report on it.
type integration struct {
	report
	setup   *setup
	session *core.Session
	listed  core.Integration // zero for a name that only [integrations] has
	server  *config.Server   // or nil
	skill   *skills.Skill    // or nil
	scope   config.Scope     // the skill's
	tools   []core.Tool      // those that the checks found
}

// checkIntegrations checks the named integrations, or all of them, several at a time.
func (s *setup) checkIntegrations(ctx context.Context, session *core.Session, names []string) error {
	known := map[string]core.Integration{}
	for _, name := range s.config.IntegrationNames() {
		known[name] = core.Integration{}
	}
	for _, in := range session.Integrations(ctx) {
		known[in.Name] = in
	}
	all := slices.Sorted(maps.Keys(known))
	for _, name := range names {
		if err := config.RefuseURL(name); err != nil {
			return err
		} else if _, ok := known[name]; !ok {
			otherwise := "to see them all, run: mcprt list"
			if s.trustErr != nil {
				otherwise = "if it is the project's, first run: mcprt trust"
			}
			return fault.New(fault.NotFound, "there is no integration named %q", name).WithHint("%s", spell.Hint(name, all, otherwise))
		}
	}
	if len(names) > 0 {
		all = slices.Compact(slices.Sorted(slices.Values(names)))
	}

	checked := make([]*integration, len(all))
	running := make(chan struct{}, checksAtOnce)
	var checks sync.WaitGroup
	for i, name := range all {
		in := &integration{report: report{name: name}, setup: s, session: session, listed: known[name], server: s.config.Servers[name]}
		for _, folder := range s.folders {
			if skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name); skill != nil {
				in.skill, in.scope = skill, folder.Scope
			}
		}
		checked[i] = in
		running <- struct{}{}
		checks.Go(func() {
			defer func() { <-running }()
			in.check(ctx)
			in.checkOffer()
			in.checkGuardedNames()
		})
	}
	checks.Wait()
	for _, in := range checked {
		s.findings = append(s.findings, in.findings...)
	}
	s.checkToolCount(checked)
	return nil
}

func (in *integration) check(ctx context.Context) {
	hasServer := in.server != nil && in.server.Err == nil
	if hasServer && in.server.Disabled {
		in.skip("connection", "disabled")
		return
	}
	in.checkEntries()
	if in.skill != nil && !in.hasFailed() {
		in.checkSkill(ctx)
	}
	if hasServer && in.hasFailed() {
		in.skip("connection", "not tried, because of the error above")
	} else if hasServer {
		in.checkServer(ctx)
		if !in.hasFailed() {
			in.checkConfinement()
		}
		for _, name := range in.server.PlainSecrets(in.setup.environment()) {
			in.warn("secrets", fmt.Sprintf("the secret in %q is too plain to scrub from results, so it is scrubbed only from errors and logs", name),
				fmt.Sprintf("use a long random one; or add %q to secrets in its entry to scrub it from results too, or to not_secrets if it is no secret", name))
		}
	}
}

// checkEntries finds mistakes in the name's entries, and grants or limits that apply to nothing.
func (in *integration) checkEntries() {
	if in.server != nil && in.server.Err != nil {
		in.fail("config", in.server.Err, "correct that entry")
	} else if _, err := in.session.ResultPolicy(in.name); in.server != nil && err != nil {
		in.warn("config", err.Error(), fault.From(err, fault.Config).Hint())
	}
	for _, scope := range []config.Scope{config.Home, config.Project} {
		entry := in.setup.config.Integration(scope, in.name)
		if entry == nil {
			continue
		}
		table := fmt.Sprintf("%s: [integrations.%s]", entry.File, in.name)
		switch {
		case entry.Err != nil:
			in.fail("config", entry.Err, "correct that entry")
		case in.server == nil && in.skill == nil:
			in.warn("config", table+" is for no integration or server", "correct the name, install the integration, or remove the entry")
		case in.skill != nil && scope != in.scope && in.setup.config.Integration(in.scope, in.name) == nil:
			in.warn("config", fmt.Sprintf("%s does not apply to the %s's integration, which is the one in use", table, in.scope),
				fmt.Sprintf("if it is meant to, move it to the %s's config", in.scope))
		case in.skill == nil && (entry.Grant.SHA256 != "" || len(rules.Beyond(entry.Grant.Access, in.name)) > 0):
			in.warn("config", table+" is a grant for an integration that is not installed", "install the integration, or run: "+phrase.Command("revoke", in.name, scope))
		case in.skill == nil && (!entry.Settings.IsEmpty() || len(entry.Aliases) > 0):
			in.warn("config", table+" has settings or aliases, which only an installed integration uses", "install the integration, or remove them")
		}
	}
}

// checkSkill loads the module, and has it describe itself with no permissions.
func (in *integration) checkSkill(ctx context.Context) {
	var guest *core.Inspection
	err := in.skill.Err
	if err == nil {
		guest, err = in.session.Inspect(ctx, in.name)
	}
	switch grant := phrase.Command("grant", in.name, in.scope); {
	case err != nil:
		in.fail("skill", err, "build it again, or remove "+in.skill.Path)
	case guest.Mismatch() == config.OtherModule:
		in.fail("skill", fault.New(fault.Denied, "%s is not the module that was granted", guest.Path), "if you trust it, run: "+grant)
	case guest.Mismatch() == config.OtherDoc:
		in.fail("skill", fault.New(fault.Denied, "the SKILL.md of %s is not as it was pinned", guest.Path), "if you trust it, run: "+grant)
	case guest.WaitsForGrant():
		in.warn("skill", guest.Path+" is ignored, because replacing a built-in integration needs a grant", "to use it, run: "+grant)
	case len(guest.Operations) == 0 && len(guest.Handles) == 0 && (in.server == nil || guest.Asked == nil):
		in.fail("skill", fault.New(fault.GuestFault, "%s loads, but has no tools", guest.Path),
			"an Extism module must export a function of the type () -> i32 or () -> (), and a native one must list operations in its manifest")
	default:
		for _, definition := range guest.Operations {
			op, _ := rawjson.Parse(definition) // the core wrote it
			in.tools = append(in.tools, core.Tool{OwnName: rawjson.Text(op.Get("name")), InputSchema: op.Get("inputSchema")})
		}
		state := guest.Path + " loads, and has " + phrase.Count(len(guest.Operations), "operation")
		if guest.Pinned != "" {
			state += "; it is the pinned module"
		}
		if slices.Contains(guest.Imports, "extism:host/env.http_request") {
			state += "; it has code for HTTP requests, which will fail"
		}
		in.pass("skill", state)
		in.checkGrant(guest, grant)
		if err := in.session.CheckSettings(ctx, in.name); err != nil {
			in.fail("settings", err, "correct the settings")
		}
	}
}

// checkGrant compares what the skill asks for with its grant, and with the servers that are configured.
func (in *integration) checkGrant(guest *core.Inspection, grantCommand string) {
	warnOf := func(list []string, problem, fix string) {
		if len(list) > 0 {
			in.warn("skill", problem+": "+fault.Excerpt(strings.Join(list, "; "), 800), fix)
		}
	}
	var asked policies.Access
	granted := rules.Without(guest.Granted, in.name)
	if guest.Asked != nil {
		asked = rules.Without(*guest.Asked, in.name)
		warnOf(missingFrom(granted, asked), "it asks for, and was not granted", "if you trust it, run: "+grantCommand)
		warnOf(missingFrom(asked, granted), "it was granted, and does not ask for", "run: "+phrase.Command("revoke", in.name, in.scope)+"; and then: "+grantCommand)
	}
	warnOf(guest.UnusedAliases(), "it has aliases for servers that it does not ask for", "put the integration's name for a server on the left, and yours on the right")
	var servers []string
	for _, permission := range rules.Permissions(rules.Union(asked, granted)) {
		servers = append(servers, permission.Server)
	}
	if len(guest.Handles) > 0 || guest.URL != "" && guest.Aliases[in.name] == "" {
		servers = append(servers, in.name)
	}
	slices.Sort(servers)
	absent := slices.DeleteFunc(slices.Compact(servers), func(name string) bool { return in.setup.config.Servers[name] != nil })
	warnOf(absent, "its manifest or its grant names servers that are not configured", "add each with mcprt add, or correct the grant; for one that you have under another name, set aliases in [integrations."+in.name+"]")
}

// missingFrom describes the permissions of wanted that access lacks.
func missingFrom(access, wanted policies.Access) (texts []string) {
	for _, permission := range rules.Permissions(wanted) {
		if !rules.Overlaps(access, permission) {
			texts = append(texts, phrase.Permission(wanted, permission))
		}
	}
	return texts
}

// checkServer connects to the server, unless something is already known to prevent that.
func (in *integration) checkServer(ctx context.Context) {
	problem := in.listed.Problem
	isReady := problem == nil || in.listed.Status == "ready"
	switch {
	case isReady && in.setup.auditErr != nil:
		in.skip("connection", "not tried, because the audit log cannot be written")
	case isReady:
		in.checkTools(ctx)
		in.checkPins(ctx)
	case in.setup.loginsErr != nil && in.needsLogin():
		in.skip("connection", "not tried, because the logins cannot be read")
	case in.isUnusedBuiltin(ctx) && in.needsLogin():
		in.skip("connection", "built in, and not logged in; to use it, "+problem.Hint())
	case problem.Kind == fault.NotEnabled:
		in.fail("credentials", problem, "run: mcprt login "+in.name)
	default:
		in.fail("config", problem, "correct its entry in "+in.server.File)
	}
}

// needsLogin reports whether the server's entry is sound, and only a stored login can enable it.
func (in *integration) needsLogin() bool {
	endpoint, err := in.server.Resolve(in.setup.environment())
	return err == nil && endpoint.NeedsLogin
}

// isUnusedBuiltin reports whether the server is built in, and the user has set up no credentials for it.
func (in *integration) isUnusedBuiltin(ctx context.Context) bool {
	login, err := in.setup.stores.Logins.Load(ctx, "mcp:"+in.name)
	return integrations.Services()[in.name] != "" && in.server.BearerTokenEnv == "" && !in.server.Client.Credentials && login == nil && err == nil
}

// checkTools asks the server for its tools, without using the cache.
func (in *integration) checkTools(ctx context.Context) {
	began := time.Now()
	listed, err := in.session.Do(ctx, core.Request{Method: core.ListTools, Integration: in.name, Fresh: true})
	in.tools = listed.Tools
	switch {
	case err != nil:
		check := "connection"
		if kind := fault.From(err, fault.Transport).Kind; kind == fault.NotEnabled || kind == fault.Authorization {
			check = "credentials"
		}
		in.fail(check, err, "to see more, run: mcprt tools "+in.name+" --refresh --verbose")
	case len(listed.Tools) == 0:
		in.warn("connection", "it answers, but has no tool that may be called", "check include, exclude and read_only in its entry, or the server's own setup")
	case in.server != nil && in.server.Type == config.TypeREST:
		in.checkREST(ctx)
	default:
		in.pass("connection", fmt.Sprintf("%s, listed in %s", phrase.Count(len(listed.Tools), "tool"), time.Since(began).Round(time.Millisecond)))
		in.checkFolders(ctx)
	}
}
