package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/doctor"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// checksAtOnce is well within the pool, so that no check fails for want of room.
const checksAtOnce = 16

// A patient is one name under examination.
type patient struct {
	*examination
	session *core.Session
	name    string
	// in is the zero Integration for a name that only [integrations] has.
	in    core.Integration
	skill *skills.Skill // or nil
	scope config.Scope  // the skill's
	// setup is what has been found already, and need not be found again for each name.
	setup []doctor.Finding
}

// checkIntegrations examines the named integrations, or all, several at a time.
func (e *examination) checkIntegrations(ctx context.Context, session *core.Session, names []string, setup []doctor.Finding) ([]doctor.Finding, error) {
	known := map[string]core.Integration{}
	for _, name := range e.config.IntegrationNames() {
		known[name] = core.Integration{}
	}
	for _, in := range session.Integrations(ctx) {
		known[in.Name] = in
	}
	all := slices.Sorted(maps.Keys(known))
	for _, name := range names {
		if _, ok := known[name]; !ok {
			otherwise := "to see them all, run: mcprt list"
			if e.trustErr != nil {
				otherwise = "if it is the project's, first run: mcprt trust"
			}
			return nil, fault.New(fault.NotFound, "there is no integration named %q", name).WithHint("%s", spell.Hint(name, all, otherwise))
		}
	}
	if len(names) > 0 {
		all = slices.Compact(slices.Sorted(slices.Values(names)))
	}

	findings := make([][]doctor.Finding, len(all))
	room := make(chan struct{}, checksAtOnce)
	var checks sync.WaitGroup
	for i, name := range all {
		p := &patient{examination: e, session: session, name: name, in: known[name], setup: setup}
		for _, folder := range e.folders {
			if skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name); skill != nil {
				p.skill, p.scope = skill, folder.Scope
			}
		}
		room <- struct{}{}
		checks.Go(func() {
			defer func() { <-room }()
			findings[i] = p.check(ctx)
		})
	}
	checks.Wait()
	return slices.Concat(findings...), nil
}

func (p *patient) subject(check string) doctor.Subject {
	return doctor.Subject{Check: check, Name: p.name}
}

func hasFailure(findings []doctor.Finding, check string) bool {
	return slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Failed && (check == "" || f.Check == check) })
}

func (p *patient) check(ctx context.Context) []doctor.Finding {
	server := p.config.Servers[p.name]
	if server != nil && server.Err == nil && server.Disabled {
		return []doctor.Finding{p.subject("connection").Skipped("disabled", "")}
	}
	findings := p.checkEntries(server)
	if p.skill != nil && !hasFailure(findings, "") {
		findings = append(findings, p.checkSkill(ctx)...)
	}
	switch {
	case server == nil:
	case hasFailure(findings, ""):
		if server.Err == nil {
			findings = append(findings, p.subject("connection").Skipped("not tried, because of the error above", ""))
		}
	default:
		findings = append(findings, p.checkServer(ctx, server))
		findings = append(findings, p.checkSecrets(server)...)
	}
	return findings
}

// checkSecrets names the secrets that results may show.
func (p *patient) checkSecrets(server *config.Server) []doctor.Finding {
	var findings []doctor.Finding
	for _, name := range server.PlainSecrets(config.Environment{LookupEnv: os.LookupEnv}) {
		findings = append(findings, p.subject("secrets").Warn(
			fmt.Sprintf("the secret in %q is too plain to scrub from results, so it is scrubbed only from errors and logs", name),
			fmt.Sprintf("use a long random one; or add %q to secrets in its entry to scrub it from results too, or to not_secrets if it is no secret", name)))
	}
	return findings
}

// checkEntries finds mistakes in the name's entries, and grants or limits that apply to nothing.
func (p *patient) checkEntries(server *config.Server) []doctor.Finding {
	subject := p.subject("config")
	var findings []doctor.Finding
	if server != nil && server.Err != nil {
		findings = append(findings, subject.Fail(server.Err, "correct that entry"))
	} else if _, err := p.session.ResultPolicy(p.name); server != nil && err != nil {
		findings = append(findings, subject.Warn(err.Error(), fault.From(err, fault.Config).Hint()))
	}
	for _, scope := range []config.Scope{config.Home, config.Project} {
		entry := p.config.Integration(scope, p.name)
		if entry == nil {
			continue
		}
		table := fmt.Sprintf("%s: [integrations.%s]", entry.File, p.name)
		switch {
		case entry.Err != nil:
			findings = append(findings, subject.Fail(entry.Err, "correct that entry"))
		case server == nil && p.skill == nil:
			findings = append(findings, subject.Warn(table+" is for no skill or server", "correct the name, install the skill, or remove the entry"))
		case p.skill != nil && scope != p.scope && p.config.Integration(p.scope, p.name) == nil:
			findings = append(findings, subject.Warn(fmt.Sprintf("%s does not apply to the %s's skill, which is the one in use", table, p.scope),
				fmt.Sprintf("if it is meant to, move it to the %s's config", p.scope)))
		case p.skill == nil && (entry.Grant.SHA256 != "" || len(rules.Beyond(entry.Grant.Access, p.name)) > 0):
			findings = append(findings, subject.Warn(table+" is a grant for a skill that is not installed", "install the skill, or run: "+p.command("revoke", scope)))
		}
	}
	return findings
}

func (p *patient) command(verb string, scope config.Scope) string {
	if scope == config.Project {
		return "mcprt " + verb + " " + p.name + " --project"
	}
	return "mcprt " + verb + " " + p.name
}

// checkSkill loads the guest and has it describe itself, with no permissions.
func (p *patient) checkSkill(ctx context.Context) []doctor.Finding {
	subject, grant := p.subject("skill"), p.command("grant", p.scope)
	err := p.skill.Err
	var guest *core.Inspection
	if err == nil {
		guest, err = p.session.Inspect(ctx, p.name)
	}
	switch {
	case err != nil:
		return []doctor.Finding{subject.Fail(err, "build it again, or remove "+p.skill.Path)}
	case guest.Mismatch() == config.OtherModule:
		return []doctor.Finding{subject.Fail(fault.New(fault.Denied, "%s is not the module that was granted", guest.Path), "if you trust it, run: "+grant)}
	case guest.Mismatch() == config.OtherDoc:
		return []doctor.Finding{subject.Fail(fault.New(fault.Denied, "the SKILL.md of %s is not as it was pinned", guest.Path), "if you trust it, run: "+grant)}
	case guest.WaitsForGrant():
		return []doctor.Finding{subject.Warn(guest.Path+" is ignored, because replacing a built-in guest needs a grant", "to use it, run: "+grant)}
	}

	state := fmt.Sprintf("%s loads, and has %s", guest.Path, count(len(guest.Operations), "operation"))
	if guest.Pinned != "" {
		state += "; it is the pinned module"
	}
	findings := []doctor.Finding{subject.Passed("%s", state)}
	warn := func(what []string, problem, fix string) {
		if len(what) > 0 {
			findings = append(findings, subject.Warn(problem+": "+fault.Excerpt(strings.Join(what, "; "), 4*maxRemark), fix))
		}
	}
	var asked policies.Access
	granted := rules.Without(guest.Granted, p.name)
	if guest.Asked != nil {
		asked = rules.Without(*guest.Asked, p.name)
		warn(beyond(asked, granted), "it asks for, and was not granted", "if you trust it, run: "+grant)
		warn(beyond(granted, asked), "it was granted, and does not ask for", "run: "+p.command("revoke", p.scope)+"; and then: "+grant)
	}
	var absent []string
	for _, permission := range rules.Permissions(rules.Union(asked, granted)) {
		absent = append(absent, permission.Server)
	}
	if len(guest.Handles) > 0 || guest.URL != "" {
		absent = append(absent, p.name)
	}
	slices.Sort(absent)
	absent = slices.DeleteFunc(slices.Compact(absent), func(name string) bool { return p.config.Servers[name] != nil })
	warn(absent, "its manifest or its grant names servers that are not configured", "add each with mcprt add, or correct the grant")
	return findings
}

// beyond describes the permissions of access that the other side lacks.
func beyond(access, other policies.Access) []string {
	var texts []string
	for _, permission := range rules.Permissions(access) {
		if !rules.Overlaps(other, permission) {
			texts = append(texts, permissionText(access, permission))
		}
	}
	return texts
}

// checkServer lists the server's tools afresh, if it has what that takes.
func (p *patient) checkServer(ctx context.Context, server *config.Server) doctor.Finding {
	connection, credentials := p.subject("connection"), p.subject("credentials")
	switch problem := p.in.Problem; {
	case problem == nil || p.in.Status == "ready":
	case isService(p.name) && server.BearerTokenEnv == "" && problem.Message == p.name+": not logged in":
		return connection.Skipped("built in, and not logged in; to use it, "+problem.Hint(), "")
	case slices.ContainsFunc(p.setup, func(f doctor.Finding) bool {
		return f.Status == doctor.Failed && strings.HasSuffix(problem.Message, f.Message)
	}):
		return connection.Skipped("not tried, because the logins cannot be read", "")
	case problem.Kind == fault.NotEnabled:
		return credentials.Fail(problem, "run: mcprt login "+p.name)
	default:
		return p.subject("config").Fail(problem, "correct its entry in "+server.File)
	}
	if hasFailure(p.setup, "audit") {
		return connection.Skipped("not tried, because the audit log cannot be written", "")
	}

	began := time.Now()
	listed, err := p.session.Do(ctx, core.Request{Method: core.ListTools, Integration: p.name, Fresh: true})
	took := time.Since(began).Round(time.Millisecond)
	if err != nil {
		if kind := fault.From(err, fault.Transport).Kind; kind == fault.NotEnabled || kind == fault.Authorization {
			connection = credentials
		}
		return connection.Fail(err, "to see more, run: mcprt tools "+p.name+" --refresh --verbose")
	}
	if len(listed.Tools) == 0 {
		return connection.Warn("it answers, but has no tool that may be called", "check include, exclude and read_only in its entry, or the server's own setup")
	}
	return connection.Passed("%s, listed in %s", count(len(listed.Tools), "tool"), took)
}
