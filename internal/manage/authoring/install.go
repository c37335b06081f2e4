package authoring

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/keyvalue"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// A Plan is an installation that has been checked, and not yet carried out.
type Plan struct {
	Guest *core.Inspection
	// Gains says what the module would get by its name, in phrases that follow "it would".
	// Unless it is empty, the user must agree before [Plan.Install] is called.
	Gains []string

	module    *Module
	target    project.Target
	review    *Review
	limits    policies.Limits
	digest    string  // of the file or the download, as a [Request] may demand it
	typedName string  // the name that the user saw in the source
	renamed   bool    // the name in its SKILL.md was changed
	skipped   []error // what its folder has that is not installed
}

// PlanInstall fetches and checks a module. It changes nothing.
func PlanInstall(ctx context.Context, session *core.Session, target project.Target, req Request) (*Plan, error) {
	p := &Plan{target: target}
	if err := p.read(ctx, req); err != nil {
		return nil, err
	}
	if err := p.check(ctx, session); err != nil {
		return nil, err
	}
	// A stranger's folder must not gain anything by a name that the user has not typed, even under --yes.
	if m := p.module; req.Name == "" && m.Name != p.typedName && (p.Gains != nil || p.review.Displaced != "") {
		return nil, fault.New(fault.Denied, "%s calls itself %s, and so would %s", req.Source, m.Name, append(p.Gains, p.displaces())[0]).
			WithHint("if you mean that, add --name %s (and --yes, not to be asked); to keep them apart, give another name", m.Name)
	}
	return p, nil
}

// check runs the module's manifest, and works out what the module would gain.
func (p *Plan) check(ctx context.Context, session *core.Session) (err error) {
	p.Guest, err = p.module.Inspect(ctx, session)
	if err != nil {
		return err
	}
	p.module.from.SkillVersion = p.Guest.SkillVersion
	p.review, err = p.module.Review(p.target)
	if err == nil {
		p.Gains = append(p.gains(), p.takesNeighbours()...)
	}
	return err
}

// takesNeighbours names the imports of a lone file in a folder that is not the skill's, and whose files may be private.
func (p *Plan) takesNeighbours() (gains []string) {
	if m := p.module; m.from.Source == m.Path && !isURL(m.Path) && fileName(m.Path) != filepath.Base(m.Path) && receivesDownloads(filepath.Dir(m.Path)) {
		for _, file := range m.imports() {
			gains = append(gains, "get a copy of "+phrase.Path(filepath.Join(filepath.Dir(m.Path), file.Name))+", which it imports")
		}
	}
	return gains
}

// Inspect describes the module. It uses a temporary copy that has the module's name, since
// the manifest may depend on that name.
func (m *Module) Inspect(ctx context.Context, session *core.Session) (*core.Inspection, error) {
	dir, err := os.MkdirTemp("", "mcprt-module-")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(dir)
	name := m.Name
	if config.CheckName(name) != nil {
		name = "guest"
	}
	path := filepath.Join(dir, name+".wasm")
	own := path
	if m.Source != nil {
		path = filepath.Join(dir, name)
		own = filepath.Join(path, m.Source.Entry)
	}
	for _, file := range m.files(own) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file.Path), 0o700), os.WriteFile(file.Path, file.Data, 0o600)); err != nil {
			return nil, fault.From(err, fault.Config)
		}
	}
	guest, err := session.Inspect(ctx, path)
	if err != nil {
		return nil, reworded(err, own, m.Path)
	}
	guest.Path = m.Path
	return guest, nil
}

func (p *Plan) displaces() string { return "take the place of " + phrase.Path(p.review.Displaced) }

// gains returns nil unless the module would get a server or a grant, or would hide a pinned skill.
func (p *Plan) gains() (gains []string) {
	name, review := p.Guest.Name, p.review
	for _, file := range review.Servers {
		gains = append(gains, "get your server "+name+" ("+phrase.Path(file)+"), with its credentials")
	}
	for _, permission := range rules.Permissions(review.Grant) {
		gains = append(gains, "get the grant of that name: "+phrase.Granted(review.Grant, permission, name))
	}
	switch {
	case review.HidesPinned:
		gains = append(gains, p.displaces()+", which is pinned, in this project")
	case gains == nil:
		return nil
	case review.Displaced != "":
		gains = append(gains, p.displaces()+", which was not installed from there")
	}
	if len(p.Guest.Handles) > 0 {
		gains = append(gains, "stand in for the server's tools "+phrase.Remark(phrase.QuoteAll(p.Guest.Handles)))
	}
	return gains
}

// A Report describes a module that has been installed.
type Report struct {
	Guest    *core.Inspection `json:"guest"`
	Origin   Origin           `json:"origin"`
	Replaced []string         `json:"replaced"`
	// Problem says what keeps the module from running, or from getting all that it asks for.
	Problem *fault.Error `json:"problem,omitempty"`
	// Warnings are about the files that the module was installed from.
	Warnings []error `json:"-"`
}

// Install carries out the plan. log is told when the module is being compiled.
func (p *Plan) Install(ctx context.Context, session *core.Session, log *slog.Logger) (*Report, error) {
	m := p.module
	// The module is compiled first, so that a running mcprt finds it in the cache. Source has been, for its manifest.
	if m.Source == nil {
		if err := guests.Warm(ctx, cacheDir(p.target.Home), m.Wasm, p.limits, log); err != nil {
			return nil, fault.From(err, fault.GuestFault)
		}
	}
	installed, err := m.Install(ctx, p.target, p.review)
	if err != nil {
		return nil, err
	}
	r := &Report{Guest: p.Guest, Replaced: installed.Replaced, Origin: installed.origin, Warnings: append(p.skipped, installed.untidy)}
	if s, _ := skillsFolderOf(p.target); installed.earlier == "" && hasState(ctx, p.target, keyvalue.OwnerOf(s.folder, m.Name)) {
		r.Warnings = append(r.Warnings, fault.New(fault.Config, "it has the state that an earlier integration named %s left", m.Name).
			WithHint("to start afresh, run %s --remove-state, and install it again", phrase.Command("uninstall", m.Name, p.target.Scope())))
	}
	if m.Source == nil && m.Stale() {
		r.Warnings = append(r.Warnings, fault.New(fault.Config, "%s is older than its source", m.Path).WithCommand("", "build", terminal.Quote(filepath.Dir(m.Path))))
	}
	if p.renamed {
		r.Warnings = append(r.Warnings, fault.New(fault.Config, "SKILL.md now gives the name %s, but its text may use the old one", m.Name).
			WithCommand("to check it, ", "skills show", m.Name))
	}

	r.Guest.Path, r.Guest.Source = installed.Path, string(p.target.Scope())
	inUse, err := session.Inspect(ctx, m.Name)
	switch _, trustErr := p.target.Now().FoldersInUse(); {
	case err == nil && inUse.Path == installed.Path:
		r.Guest, r.Problem = inUse, problemOf(inUse, session.IntegrationNamed(ctx, m.Name))
	case p.target.InProject && trustErr != nil:
		r.Problem = fault.New(fault.Denied, "it will not run until the project is trusted").WithCommand("to review the project, ", "trust", "")
	case err != nil:
		r.Problem = fault.From(err, fault.Config)
	default:
		r.Problem = fault.New(fault.Config, "in this folder, %s runs in its place", inUse.Path).WithHint("to replace that one, add --project")
	}
	return r, nil
}

// problemOf says why an installed guest needs a grant. If it needs none, the result is the
// integration's own problem, or nil.
func problemOf(guest *core.Inspection, in core.Integration) *fault.Error {
	asked := rules.Permissions(guest.Requested())
	var problem *fault.Error
	switch {
	case guest.Mismatch() == config.OtherModule:
		problem = fault.New(fault.Denied, "it will not run, because the name is pinned to another module")
	case guest.Mismatch() == config.OtherDoc:
		problem = fault.New(fault.Denied, "it will not run, because its SKILL.md is not as it was pinned")
	case guest.WaitsForGrant():
		problem = fault.New(fault.Denied, "it will not replace the built-in integration until it has a grant")
	case slices.ContainsFunc(asked, func(p rules.Permission) bool { return !rules.Covers(guest.Granted, p) }):
		problem = fault.New(fault.Denied, "it asks for more than it has been granted")
	case in.Problem == nil && in.Server == "" && guest.URL != "":
		problem = fault.New(fault.Config, "it suggests a server, and has none yet")
	default:
		return in.Problem
	}
	return problem.WithHint("to review that and allow it, run: %s", phrase.Command("grant", guest.Name, config.Scope(guest.Source)))
}
