package authoring

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/policies"
)

// An Update is a skill's next version, which has been fetched and checked.
type Update struct {
	// From is what is installed, and To is what its origin has now.
	From, To Origin
	// Current is true if the origin has nothing new. The fields below are then empty.
	Current bool
	// Pinned is true if the user has fixed the installed version, by a pin or by its digest.
	Pinned bool
	// Changes says what needs no consent, and Concerns what does, in phrases that follow "it would".
	// Unless Concerns is empty, the user must agree before [Update.Install] is called.
	Changes, Concerns []string

	plan *Plan
}

// Updatable returns the names of the target's skills that have a record of their origin.
func Updatable(target project.Target) ([]string, error) {
	s, err := skillsFolderOf(target)
	if err != nil {
		return nil, err
	}
	names, err := skills.Names(s.dir())
	return slices.DeleteFunc(names, func(name string) bool {
		origin, err := s.origin(name)
		return s.find(name) == nil || err == nil && origin.Source == ""
	}), err
}

// PlanUpdate fetches the named skill from its origin. sha256 is as in a [Request]. It changes nothing.
func PlanUpdate(ctx context.Context, session *core.Session, target project.Target, name, sha256 string) (*Update, error) {
	s, err := skillsFolderOf(target)
	if err != nil {
		return nil, err
	}
	old := s.find(name)
	if old == nil {
		return nil, notInstalled(target, name)
	} else if old.Err != nil {
		return nil, old.Err
	}
	p := &Plan{target: target}
	u := &Update{plan: p}
	u.From, err = s.origin(name)
	if err != nil {
		return nil, err
	} else if u.From.Source == "" {
		return nil, fault.New(fault.NotFound, "%s was not put there by mcprt install, so its origin is not known", phrase.Path(old.Path)).
			WithHint("install it from its file or its URL")
	}
	if err := p.read(ctx, Request{Source: u.From.Source, Name: name, SHA256: sha256}); err != nil {
		return nil, err
	}
	m := p.module
	next := m.versionIn(s.folder)
	if m.Skill == nil { // the SKILL.md that is there stays
		next.DocSHA256 = u.From.DocSHA256
	}
	if u.From.Compare(next) == config.NoMismatch && (m.Skill == nil || !m.planExtras(filepath.Join(s.dir(), name)).Changes()) {
		u.To, u.Current = u.From, true
		return u, nil
	}

	m.updating = true
	if err := p.check(ctx, session); err != nil {
		return nil, err
	}
	if required := u.From.Required; required != "" && sha256 == "" {
		m.from.Required = p.digest
		if required != p.digest {
			u.Pinned = true
			u.concern("have the sha256 " + p.digest + ", though it was installed with --sha256 " + required)
		}
	}
	u.To = m.from
	u.To.Pin = m.versionIn(s.folder)
	u.Concerns = append(u.Concerns, p.Gains...)
	if differs := u.From.Compare(p.review.replaces.version); differs == config.OtherModule || differs == config.OtherDoc && m.Skill != nil {
		u.concern("overwrite what has been changed in " + phrase.Path(old.Path) + " or its SKILL.md since it was installed")
	}
	return u, u.compare(describeInstalled(ctx, session, old, p), s)
}

func (u *Update) change(text string)  { u.Changes = append(u.Changes, text) }
func (u *Update) concern(text string) { u.Concerns = append(u.Concerns, text) }

// describeInstalled works even if the skill is hidden, or may not run. A skill that is broken counts as asking for nothing.
func describeInstalled(ctx context.Context, session *core.Session, skill *skills.Skill, p *Plan) *core.Inspection {
	var guest *core.Inspection
	if m := (&Module{Name: skill.Name, Path: skill.Path}); m.load(skill, p.limits.ModuleSize) == nil {
		m.nameEntry()
		guest, _ = m.Inspect(ctx, session)
	}
	return cmp.Or(guest, &core.Inspection{Name: skill.Name, Asked: &policies.Access{}})
}

// Install carries out the update, with the change to the grant. If it fails, the old version stays as it was.
func (u *Update) Install(ctx context.Context, session *core.Session, log *slog.Logger) (*Report, error) {
	return u.plan.Install(ctx, session, log)
}

// notInstalled explains that the target has no skill of that name.
func notInstalled(target project.Target, name string) error {
	other := target
	other.InProject = !target.InProject
	hint := "mcprt list shows the integrations; a server is removed with mcprt remove"
	if s, err := skillsFolderOf(other); err == nil && s.find(name) != nil {
		hint = map[bool]string{true: "it is the project's, so add --project", false: "it is the home's, so leave out --project"}[other.InProject]
	}
	return fault.New(fault.NotFound, "the %s has no installed integration named %q", target.Scope(), name).WithHint("%s", hint)
}
