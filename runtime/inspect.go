package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/policies"
)

// An Inspection is what there is to know of a guest before trusting it. All that
// comes from its manifest is untrusted text.
type Inspection struct {
	Name string `json:"name"`
	// Source is "built-in", "home", "project", "file" or "program".
	Source string `json:"source"`
	// Path is the module's file, or "" for the built-in one.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// DocSHA256 is the digest of its SKILL.md, or "none".
	DocSHA256 string `json:"skill_md_sha256"`
	// ABI is "native" or "extism".
	ABI string `json:"abi"`
	// Imports lists the host's functions that it may use, as "module.name".
	Imports []string `json:"imports"`

	Description string `json:"description"`
	// URL is where it suggests that its server is.
	URL string `json:"url"`
	// Operations holds the MCP definitions of the guest's own tools.
	Operations []json.RawMessage `json:"operations"`
	// Handles and Hides are patterns of its server's tools.
	Handles []string `json:"handles"`
	Hides   []string `json:"hides"`

	// Asked is nil for a module with no manifest, which gets all that is granted.
	Asked   *policies.Access `json:"asked"`
	Granted policies.Access  `json:"granted"`
	// GrantFile is the config file whose entry applies, or "" if none has one.
	GrantFile string `json:"grant_file"`
	// Pinned is the digest of the one module that the grant is for, or "".
	Pinned string `json:"pinned"`
	// PinnedDoc is the DocSHA256 that the grant is for, or "" if any will do.
	PinnedDoc string `json:"pinned_skill_md"`
}

// Inspect describes the guest of the named integration, or the module at a path,
// which is any target with a dot or a separator in it. It runs the guest with no
// permissions, so it works on one that has yet to be granted any.
func (r *Runtime) Inspect(ctx context.Context, target string) (*Inspection, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r = r.now()
	in, err := r.candidate(target)
	if err != nil {
		return nil, r.advise(err)
	}
	v := &visit{integration: in, runtime: r}
	defer v.end()
	if in.folder.Scope == config.Extra {
		defer r.guests.Forget(skillKey(in.folder, in.name))
	}
	if err := v.load(); err != nil {
		return nil, v.explain(err)
	}
	m, err := v.guest.Manifest(ctx, in.name, v.limits(v.entry.Limits))
	if err != nil {
		return nil, v.explain(err)
	}

	i := &Inspection{
		Name: in.name, Source: string(config.Builtin), Size: int64(v.guest.Size), SHA256: v.guest.SHA256, ABI: "native",
		Imports: append([]string{}, slices.Compact(slices.Sorted(slices.Values(m.Imports)))...), Description: m.Description, URL: m.URL, Operations: []json.RawMessage{},
		Handles: append([]string{}, m.Handles...), Hides: append([]string{}, m.Hides...),
		Granted: policies.Union(in.entry.Grant.Access), Pinned: in.entry.Grant.SHA256, PinnedDoc: in.entry.Grant.DocSHA256, DocSHA256: config.NoDoc,
	}
	if in.skill != nil {
		i.Source, i.Path = string(in.folder.Scope), in.skill.Path
		i.DocSHA256 = skills.DocDigest(in.skill.Doc(in.folder.Read))
	}
	if in.entry.Scope != "" {
		i.GrantFile = in.entry.File
	}
	if m.Extism {
		i.ABI = "extism"
	}
	if m.Asked != nil {
		i.Asked = new(policies.Union(policies.Access{Servers: m.Asked.Servers, Resources: m.Asked.Resources})) // a copy, like the rest
	}
	for _, op := range m.Operations {
		i.Operations = append(i.Operations, operationTool(in.name, op).Definition)
	}
	return i, nil
}

// candidate returns the integration as it would be if its skill were granted.
func (r *Runtime) candidate(target string) (*integration, error) {
	if strings.ContainsAny(target, `./\`) {
		return r.loose(target)
	}
	in := r.findSkilled(target, true)
	switch {
	case in == nil:
		return nil, r.unknown(target)
	case in.skill != nil && in.skill.Err != nil:
		return nil, in.skill.Err
	}
	return in, in.entry.Err
}

// loose returns an integration for a module that need not be installed.
func (r *Runtime) loose(path string) (*integration, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fault.From(err, fault.NotFound).WithHint("give the path of a .wasm file, or an integration's name; to see those, run: mcprt list")
	}
	name := strings.TrimSuffix(filepath.Base(path), ".wasm")
	if config.CheckName(name) != nil {
		name = "guest"
	}
	in := &integration{name: name, skill: &skills.Skill{Path: path}, folder: config.Folder{Scope: config.Extra, Dir: path, Read: files.Read}}
	home := cmp.Or(r.config.Integration(config.Home, name), &config.Integration{})
	if in.entry.Limits = home.Limits; len(r.folders) > 0 {
		in.entry.File = filepath.Join(r.folders[0].Dir, config.TOMLFile)
	}
	return in, nil
}
