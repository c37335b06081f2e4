package runtime

import (
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/guests/skilldoc"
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
func (r *Runtime) Integrations() (list []Integration) {
	for _, in := range r.session.Integrations(context.Background()) {
		list = append(list, Integration{in.Name, in.Status, in.Source, in.Server, in.Guest, in.Hidden, in.KeepAlive, publicError(in.Problem)})
	}
	return list
}

// KeepsAlive reports whether the config has keep_alive for an integration's own
// server, or for one that it was granted. With "" it does so for any server. Unlike
// [Runtime.Integrations], it looks at no other skill and no credentials.
func (r *Runtime) KeepsAlive(integration string) bool { return r.session.KeepsAlive(integration) }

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
	// SkillVersion is the version that its manifest gives, or "".
	SkillVersion string `json:"version"`
	// URL is where it suggests that its server is.
	URL string `json:"url"`
	// Settings holds the JSON Schema of each setting that it declares.
	Settings map[string]json.RawMessage `json:"settings"`
	// Aliases maps its names for servers to the user's. Asked and Granted have the user's.
	Aliases map[string]string `json:"aliases"`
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
	found, err := r.session.Inspect(ctx, target)
	return (*Inspection)(found), public(err)
}

// A Skill tells an agent with a shell how to use an integration through the mcprt command.
type Skill struct {
	// Name is that of the skill's folder: the integration's, unless SKILL.md forbids that name.
	Name        string `json:"name"`
	Integration string `json:"integration"`
	// Description is one line, which may be a stranger's.
	Description string `json:"description"`
	// Instructions are what its server last said of its tools, or "". They are untrusted.
	Instructions string `json:"instructions,omitempty"`
	// NotEnabled is what to tell the user when a call fails with that kind.
	NotEnabled string `json:"not_enabled"`
	// Markdown is the whole SKILL.md.
	Markdown string `json:"markdown"`
}

// Skills returns one for each integration that is neither hidden nor disabled. One that
// lacks credentials is included, so that the agent can tell the user how to connect it.
// One that is broken is left out, with a warning. No server is contacted.
func (r *Runtime) Skills(ctx context.Context) ([]Skill, error) {
	found, err := r.session.Skills(ctx)
	skills := make([]Skill, len(found))
	for i, skill := range found {
		skills[i] = Skill(skill)
	}
	return skills, public(err)
}

// SkillsPrompt returns a short section for a system prompt that introduces the
// skills, or "" if there are none.
func SkillsPrompt(skills []Skill) string {
	converted := make([]skilldoc.Skill, len(skills))
	for i, skill := range skills {
		converted[i] = skilldoc.Skill(skill)
	}
	return skilldoc.Prompt(converted)
}
