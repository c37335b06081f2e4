package core

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// An Inspection describes a guest to a user who may trust it. runtime.Inspection
// documents the fields.
type Inspection struct {
	Name         string                     `json:"name"`
	Source       string                     `json:"source"`
	Path         string                     `json:"path"`
	Size         int64                      `json:"size"`
	SHA256       string                     `json:"sha256"`
	DocSHA256    string                     `json:"skill_md_sha256"`
	ABI          string                     `json:"abi"`
	Imports      []string                   `json:"imports"`
	Description  string                     `json:"description"`
	SkillVersion string                     `json:"version"`
	URL          string                     `json:"url"`
	Settings     map[string]json.RawMessage `json:"settings"`
	Aliases      map[string]string          `json:"aliases"`
	Operations   []json.RawMessage          `json:"operations"`
	Handles      []string                   `json:"handles"`
	Hides        []string                   `json:"hides"`
	Asked        *policies.Access           `json:"asked"`
	Granted      policies.Access            `json:"granted"`
	GrantFile    string                     `json:"grant_file"`
	Pinned       string                     `json:"pinned"`
	PinnedDoc    string                     `json:"pinned_skill_md"`
}

// Version returns what a pin would record of the guest.
func (i *Inspection) Version() config.Pin {
	return config.Pin{SHA256: i.SHA256, DocSHA256: i.DocSHA256}
}

// Grant returns the guest's grant, with its pin.
func (i *Inspection) Grant() config.Grant {
	return config.Grant{Access: i.Granted, Pin: config.Pin{SHA256: i.Pinned, DocSHA256: i.PinnedDoc}}
}

// Mismatch says how the guest differs from the version that is pinned.
func (i *Inspection) Mismatch() config.Mismatch { return i.Grant().Compare(i.Version()) }

// WaitsForGrant reports whether a skill is ignored in favour of the built-in guest of its name.
func (i *Inspection) WaitsForGrant() bool {
	return i.Path != "" && integrations.Services()[i.Name] != "" && !i.Grant().ReplacesBuiltin(i.Name)
}

// Requested returns what the guest asks for that needs a grant. The resources of its own
// server need no grant, and a grant of some would take away the rest.
func (i *Inspection) Requested() policies.Access {
	asked := rules.Union(*cmp.Or(i.Asked, &policies.Access{}))
	delete(asked.Resources, i.Name)
	if len(asked.Servers[i.Name]) == 0 {
		delete(asked.Servers, i.Name)
	}
	return asked
}

// UnusedAliases returns the aliases of names that the guest's manifest does not have, in order.
func (i *Inspection) UnusedAliases() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(i.Aliases)), func(name string) bool {
		server := i.Aliases[name]
		return i.Asked == nil || name == i.Name || i.Asked.Servers[server] != nil || i.Asked.Resources[server] != nil
	})
}

// Inspect describes the guest of the named integration, or the module at a path. It runs
// the guest with no permissions.
func (s *Session) Inspect(ctx context.Context, target string) (*Inspection, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	in, err := c.candidate(target)
	if err != nil {
		return nil, s.adapt(err)
	}
	c.integration = in
	defer c.releaseGuest()
	if in.folder.Scope == config.Extra {
		defer s.core.guests.Forget(skillKey(in.folder, in.name))
	}
	if err := c.loadModule(ctx); err != nil {
		return nil, c.explain(err)
	}
	if in.skill == nil && in.isService {
		c.guest = s.core.guests.Operations()
	}
	m, err := c.guest.Manifest(ctx, in.name, in.guestLimits(), nil)
	if err != nil {
		return nil, c.explain(err)
	}

	i := &Inspection{
		Name: in.name, Source: string(config.Builtin), Size: int64(c.guest.Size), SHA256: c.guest.SHA256, ABI: "native",
		Imports: append([]string{}, slices.Compact(slices.Sorted(slices.Values(m.Imports)))...), Description: m.Description, URL: m.URL, Operations: []json.RawMessage{},
		Handles: append([]string{}, m.Handles...), Hides: append([]string{}, m.Hides...),
		Granted: rules.Union(in.entry.Grant.Access), Pinned: in.entry.Grant.SHA256, PinnedDoc: in.entry.Grant.DocSHA256, DocSHA256: config.NoDoc,
	}
	if in.skill != nil {
		i.Source, i.Path = string(in.folder.Scope), in.skill.Path
		i.DocSHA256 = skills.DocDigest(in.skill.Doc(in.folder.Read))
	}
	if in.entry.Scope != "" {
		i.GrantFile = in.entry.File
	}
	if source := c.guest.Source; source != nil {
		i.ABI, i.Imports = "script", slices.DeleteFunc(source.Names(), func(name string) bool { return name == source.Entry })
	}
	if m.Extism {
		i.ABI = "extism"
	}
	i.SkillVersion, i.Settings, i.Aliases = m.Version, map[string]json.RawMessage{}, map[string]string{}
	for name, schema := range m.Settings {
		i.Settings[name] = slices.Clone(schema)
	}
	maps.Copy(i.Aliases, in.entry.Aliases)
	if asked := in.entry.Aliases.Asked(m.Asked, in.name); asked != nil {
		i.Asked = new(rules.Union(policies.Access{Servers: asked.Servers, Resources: asked.Resources})) // a copy, since the manifest is shared
	}
	for _, op := range m.Operations {
		i.Operations = append(i.Operations, operationTool(in.name, op).Definition)
	}
	return i, nil
}

// candidate returns the integration as it would be if its skill were granted.
func (c *Call) candidate(target string) (*integration, error) {
	if strings.ContainsAny(target, `./\`) {
		return c.uninstalled(target)
	}
	in := c.findAsIfGranted(target, true)
	switch {
	case in == nil:
		return nil, c.unknown(target)
	case in.skill != nil && in.skill.Err != nil:
		return nil, in.skill.Err
	}
	return in, in.entry.Err
}

// uninstalled returns an integration for the module at a path.
func (c *Call) uninstalled(path string) (*integration, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fault.From(err, fault.NotFound).WithFix(fault.Fix{
			Advice: "give the path of a .ts, .js or .wasm file, or an integration's name", Command: fault.Command{Lead: "to see those, ", Verb: "list"},
		})
	}
	skill := skills.At(path)
	if skill == nil || skill.Path != path && !skill.IsSource() { // the error for such a folder says what to do
		skill = &skills.Skill{Path: path}
	}
	name := skill.Name
	if config.CheckName(name) != nil {
		name = "guest"
	}
	in := &integration{name: name, skill: skill, folder: config.Folder{Scope: config.Extra, Dir: path, Read: files.Read}}
	home := cmp.Or(c.config.Integration(config.Home, name), &config.Integration{})
	in.entry.Limits = home.Limits
	if len(c.config.folders) > 0 {
		in.entry.File = filepath.Join(c.config.folders[0].Dir, config.TOMLFile)
	}
	return in, nil
}
