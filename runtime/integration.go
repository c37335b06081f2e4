package runtime

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// An Integration is a server, a guest, or both, under one name.
type Integration struct {
	Name string `json:"name"`
	// Status is "ready", "needs_credentials", "disabled" or "error". It is judged
	// without connecting or compiling, so a ready integration can still fail.
	Status string `json:"status"`
	// Source is where the server, or else the guest, comes from: "built-in",
	// "home", "project", "file" or "program".
	Source string `json:"source"`
	// Server is the server's URL without its query, or its command without
	// arguments. It is empty if the integration has only a guest.
	Server string `json:"server"`
	// Guest is the guest that may call the server: "generic", "built-in", or
	// the path of a skill's module.
	Guest string `json:"guest"`
	// Hidden is true if models should not be offered the integration: it is
	// built in and not ready, or it is the demo and the config has no entry for it.
	Hidden bool `json:"hidden"`
	// KeepAlive is true if the config asks commands to reach it through the daemon.
	KeepAlive bool `json:"keep_alive"`
	// Problem says what stands in the way and what to do next, or is nil.
	Problem *Error `json:"problem,omitempty"`
}

// Integrations lists every integration by name. It neither connects nor compiles.
func (r *Runtime) Integrations() []Integration {
	r = r.now()
	var list []Integration
	for _, name := range r.names() {
		if in := r.find(name); in != nil {
			list = append(list, r.describe(in))
		}
	}
	return list
}

// names returns every name that may be an integration's.
func (r *Runtime) names() []string {
	names := slices.AppendSeq(r.config.IntegrationNames(), maps.Keys(r.config.Servers))
	names = slices.AppendSeq(names, maps.Keys(r.given))
	for _, folder := range r.folders {
		found, err := skills.Names(filepath.Join(folder.Dir, skills.Dir))
		if err != nil {
			r.warnOnce(err)
			continue
		}
		r.forgetOthers(folder, found)
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// An integration is all that goes by one name.
type integration struct {
	name    string
	service bool               // it has a built-in guest
	server  *config.Server     // or nil
	skill   *skills.Skill      // or nil
	folder  config.Folder      // the skill's, or else the home
	entry   config.Integration // its File is "" if the limits are the options'
	// ungranted explains why a skill does not replace the built-in guest, or is nil.
	ungranted *Error
}

// find returns the named integration as it is on disk now, or nil.
func (r *Runtime) find(name string) *integration { return r.findSkilled(name, false) }

// findSkilled is find, which with anyway takes a skill over a built-in guest even
// if it has no grant.
func (r *Runtime) findSkilled(name string, anyway bool) *integration {
	in := &integration{name: name, service: integrations.Services()[name] != "", server: r.config.Servers[name]}
	if given, ok := r.given[name]; ok {
		in.skill, in.folder.Scope = given.skill, config.Program
		in.entry.Grant.Access, in.entry.Limits = given.grant, r.limits[name]
		return in
	}
	if len(r.folders) > 0 {
		in.folder = r.folders[0]
	}
	entry := cmp.Or(r.config.Integration(config.Home, name), r.config.Integration(config.Project, name))
	for _, folder := range slices.Backward(r.folders) {
		skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name)
		if skill == nil {
			r.guests.Forget(skillKey(folder, name))
			continue
		}
		own := r.config.Integration(folder.Scope, name)
		if in.service && !anyway && (own == nil || !own.Grant.ReplacesBuiltin(name)) {
			in.ungranted = fault.New(fault.Denied, "%s is ignored, because replacing a built-in guest needs a grant", skill.Path).
				WithHint("to use it, run: %s", grantCommand(name, folder.Scope))
			continue
		}
		in.skill, in.folder, entry = skill, folder, own
		break
	}
	if entry != nil {
		in.entry = *entry
	} else if in.folder.Dir != "" {
		in.entry.File = filepath.Join(in.folder.Dir, config.TOMLFile)
	}
	if limits, ok := r.limits[name]; ok {
		in.entry.Limits, in.entry.File = limits, ""
	}
	if in.server == nil && in.skill == nil && in.entry.Err == nil {
		return nil
	}
	return in
}

func grantCommand(name string, scope config.Scope) string {
	switch scope {
	case config.Program:
		return ""
	case config.Project:
		return "mcprt grant " + name + " --project"
	default:
		return "mcprt grant " + name
	}
}

func (r *Runtime) unknown(name string) error {
	names := slices.DeleteFunc(r.names(), func(name string) bool { return r.find(name) == nil })
	return fault.New(fault.NotFound, "there is no integration named %q", name).
		WithHint("%s", spell.Hint(name, names, r.hint("to see them all, run: mcprt list", "add it to Options.Servers or Options.Guests")))
}

// check returns what stops every use of the integration, or nil. A skill's own
// operations may work without its server's credentials; nothing else does.
func (r *Runtime) check(in *integration) error {
	switch {
	case in.skill != nil && in.skill.Err != nil && !r.hasWorking(in):
		return in.skill.Err
	case in.entry.Err != nil:
		return in.entry.Err
	case in.server != nil && (in.skill == nil || in.server.Disabled || in.server.Err != nil):
		_, err := r.server(in.name)
		return err
	}
	return nil
}

// isHiddenDemo reports whether in, which may be nil, is a demo that nobody asked for.
func (in *integration) isHiddenDemo() bool {
	return in != nil && in.name == config.Demo && in.skill == nil && in.server != nil && in.server.Scope == config.Builtin
}

// limits fills in the given limits, with room for one call to the server.
func (in *integration) limits(set policies.Limits) policies.Limits {
	var t config.Tuning
	if in.server != nil {
		t = in.server.Tuning
	}
	return policies.Stretch(set, t.ConnectTimeout+t.DiscoveryTimeout+t.ToolTimeout, t.MaxMessageSize)
}

func (r *Runtime) describe(in *integration) Integration {
	d := Integration{Name: in.name, Status: "ready", Source: string(in.folder.Scope), Guest: "generic"}
	notice := in.ungranted // what is wrong, though it does not stop the integration
	err := r.check(in)
	switch {
	case in.skill != nil:
		if d.Guest = in.skill.Path; err == nil && in.skill.Read == nil {
			err = cmp.Or(in.skill.Err, guests.Glance(in.skill.Path, in.limits(in.entry.Limits).ModuleSize))
			if err != nil && r.hasWorking(in) {
				notice, err = keeping(in.name, err), nil
			}
		}
	case in.service:
		d.Guest = "built-in"
	}
	if s := in.server; s != nil {
		address, _, _ := strings.Cut(s.URL, "?")
		if d.Source = string(s.Scope); s.Err == nil { // a refused URL may hold a password
			d.Server = cmp.Or(address, s.Command)
		}
		if err == nil {
			_, err = r.server(in.name)
		}
		d.KeepAlive = s.KeepAlive
		d.Hidden = in.service && err != nil && s.Scope != config.Program || in.isHiddenDemo()
	}

	switch {
	case err == nil && notice == nil:
		return d
	case err == nil:
		d.Problem = fault.From(r.advise(notice), fault.Config)
		return d
	case !errors.Is(err, fault.NotEnabled):
		d.Status = "error"
	case in.server.Disabled:
		d.Status = "disabled"
	default:
		d.Status = "needs_credentials"
	}
	if in.ungranted != nil {
		r.warnOnce(in.ungranted)
	}
	d.Problem = fault.From(r.advise(err), fault.Config)
	return d
}
