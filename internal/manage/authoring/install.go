package authoring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// A Plan is an installation that has been checked, and not yet carried out.
type Plan struct {
	Guest *core.Inspection
	// Gains says what the module would get by its name, in phrases that follow "it would".
	// Unless it is empty, the user must agree before [Plan.Install] is called.
	Gains []string

	module  *Module
	target  project.Target
	review  *Review
	limits  policies.Limits
	renamed bool    // the name in its SKILL.md was changed
	skipped []error // what its folder has that is not installed
}

// PlanInstall checks the module at source, which is a file or a folder. name is "" if the
// module keeps its own name. PlanInstall changes nothing.
func PlanInstall(ctx context.Context, session *core.Session, target project.Target, source, name string) (*Plan, error) {
	m, err := Find(source)
	if err != nil {
		return nil, err
	}
	m.Name = cmp.Or(name, m.Name)
	if err := config.CheckName(m.Name); err != nil {
		return nil, fault.From(err, fault.Usage).WithHint("give it a name with --name NAME")
	}
	p := &Plan{module: m, target: target}
	m.Skill, p.renamed = withName(m.Skill, m.Name)
	if m.Skill != nil {
		m.extras, p.skipped, err = skilldoc.ReadExtras(filepath.Dir(m.Path), files.Read)
		if err != nil {
			return nil, fault.From(err, fault.Usage)
		}
	}
	home, err := target.LoadHome() // a module that is not installed yet has the home's limits
	if err != nil {
		return nil, err
	}
	p.limits = cmp.Or(home.Integration(config.Home, m.Name), &config.Integration{}).Limits.WithDefaults()
	m.Wasm, err = files.Read(m.Path, p.limits.ModuleSize)
	if errors.Is(err, files.ErrTooLarge) {
		return nil, fault.From(err, fault.Limit).WithHint("to allow more, raise max_module_size under [integrations.%s] in the home's config", m.Name)
	} else if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	p.Guest, err = m.Inspect(ctx, session)
	if err != nil {
		return nil, err
	}
	p.review, err = m.Review(target)
	if err != nil {
		return nil, err
	}

	p.Gains = p.gains()
	// A stranger's folder must not gain anything by a name that the user has not typed, even under --yes.
	typed, _ := filepath.Abs(source)
	if name == "" && m.Name != fileName(typed) && (p.Gains != nil || p.review.Displaced != "") {
		return nil, fault.New(fault.Denied, "%s calls itself %s, and so would %s", source, m.Name, append(p.Gains, p.displaces())[0]).
			WithHint("if you mean that, add --name %s (and --yes, not to be asked); to keep them apart, give another name", m.Name)
	}
	return p, nil
}

// Inspect describes the module. It uses a temporary file that has the module's name, since
// the manifest may depend on that name.
func (m *Module) Inspect(ctx context.Context, session *core.Session) (*core.Inspection, error) {
	dir, err := os.MkdirTemp("", "mcprt-module-")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "guest.wasm")
	if config.CheckName(m.Name) == nil {
		path = filepath.Join(dir, m.Name+".wasm")
	}
	if err := os.WriteFile(path, m.Wasm, 0o600); err != nil {
		return nil, fault.From(err, fault.Config)
	}
	guest, err := session.Inspect(ctx, path)
	if err == nil {
		guest.Path = m.Path
	}
	return guest, err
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
	Replaced []string         `json:"replaced"`
	// Problem says what keeps the module from running, or from getting all that it asks for.
	Problem *fault.Error `json:"problem,omitempty"`
	// Warnings are about the files that the module was installed from.
	Warnings []error `json:"-"`
}

// Install carries out the plan. log is told when the module is being compiled.
func (p *Plan) Install(ctx context.Context, session *core.Session, log *slog.Logger) (*Report, error) {
	m := p.module
	// The module is compiled first, so that a running mcprt finds it in the cache.
	if err := guests.Warm(ctx, cacheDir(p.target.Home), m.Wasm, p.limits, log); err != nil {
		return nil, fault.From(err, fault.GuestFault)
	}
	installed, err := m.Install(ctx, p.target, p.review)
	if err != nil {
		return nil, err
	}
	r := &Report{Guest: p.Guest, Replaced: installed.Replaced, Warnings: p.skipped}
	if m.Stale() {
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
		problem = fault.New(fault.Denied, "it will not replace the built-in guest until it has a grant")
	case slices.ContainsFunc(asked, func(p rules.Permission) bool { return !rules.Covers(guest.Granted, p) }):
		problem = fault.New(fault.Denied, "it asks for more than it has been granted")
	case in.Problem == nil && in.Server == "" && guest.URL != "":
		problem = fault.New(fault.Config, "it suggests a server, and has none yet")
	default:
		return in.Problem
	}
	return problem.WithHint("to review that and allow it, run: %s", phrase.Command("grant", guest.Name, config.Scope(guest.Source)))
}

// An Installed says where a module was written.
type Installed struct {
	Path string
	// Replaced names the files that were there, and now hold something else or are gone.
	Replaced []string

	written map[string][]byte
	earlier string // the digest of the module that was there, or ""
}

// Install copies the module, and its SKILL.md and extras if it has those, into the home's skills or
// the project's. agreed is the [Module.Review] that the user has accepted. At no time
// does a reader find two modules, or part of one.
func (m *Module) Install(ctx context.Context, target project.Target, agreed *Review) (*Installed, error) {
	unlock, err := config.Lock(ctx, target.Home)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if now, err := m.Review(target); err != nil {
		return nil, err
	} else if !reflect.DeepEqual(now, agreed) {
		return nil, fault.New(fault.Denied, "what goes with the name %s has just changed, so nothing was installed", m.Name).WithHint("run the command again")
	}
	in := &Installed{Replaced: []string{}, written: map[string][]byte{}}
	if target.InProject {
		err = target.WriteProject(func(dir string) (map[string][]byte, error) {
			dir = filepath.Join(dir, skills.Dir)
			if err := project.RefuseLink(dir); err != nil {
				return nil, err
			}
			return in.written, in.place(m, dir, files.Shared)
		})
	} else { // the home's skills may be behind a link, since the user made it
		err = in.place(m, filepath.Join(target.Home, skills.Dir), files.Private)
	}
	if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained {
		return nil, fault.New(fault.Config, "cannot install %s: %w", m.Name, err)
	}
	if err != nil {
		return nil, err
	}
	m.forget(target.Places, in.earlier)
	if !agreed.onlyCopy {
		originOf(target.Home, in.Path).Store(origin{originVersion, m.source(), skills.Digest(m.Wasm)})
	}
	return in, nil
}

// place writes the module over the existing module of that name, wherever its file is. To move
// from NAME.wasm to NAME/ would take two steps, and a reader could come between them.
func (in *Installed) place(m *Module, dir string, mode fs.FileMode) error {
	folder := filepath.Join(dir, m.Name)
	if err := project.RefuseLink(folder); err != nil {
		return err
	}
	info, absent := os.Stat(folder)
	switch old := skills.Find(dir, m.Name); {
	case old != nil && old.Err != nil:
		return old.Err
	case old != nil:
		in.Path, in.earlier = old.Path, fileDigest(old.Path)
	case m.Skill != nil || absent == nil && info.IsDir():
		in.Path = filepath.Join(folder, m.Name+".wasm")
	default:
		in.Path = folder + ".wasm"
	}
	var all []files.File
	var update *skilldoc.Update
	if m.Skill != nil { // first, since a folder is no skill until it has a module
		update = skilldoc.PlanUpdate(folder, m.extras, true)
		if len(update.Kept) > 0 {
			return fault.New(fault.Usage, "%s is behind a link, and this would write to the folder that the link leads to", update.Kept[0]).
				WithHint("remove the link, or put a real folder in its place")
		}
		all = slices.Concat(update.Files, []files.File{{Path: filepath.Join(folder, skilldoc.File), Data: m.Skill}})
	}
	for _, extra := range m.extras { // the update leaves out an extra that is there already
		in.written[filepath.Join(folder, extra.Name)] = extra.Data
	}
	all = append(all, files.File{Path: in.Path, Data: m.Wasm})
	for _, f := range all {
		old, err := files.Read(f.Path, bytesize.Size(len(f.Data)))
		if !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(old, f.Data) && filepath.Base(f.Path) != skilldoc.RecordFile {
			in.Replaced = append(in.Replaced, f.Path)
		}
		in.written[f.Path] = f.Data
	}
	err := files.ReplaceAll(mode, all...)
	if err != nil && errors.Is(absent, fs.ErrNotExist) {
		_ = os.RemoveAll(folder) // it was made for these files
	}
	if err != nil || update == nil {
		return err
	}
	removed, err := update.Finish()
	in.Replaced = append(in.Replaced, removed...)
	return err
}
