package importer

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/policies"
)

// An Action is what becomes of a server.
type Action string

// The actions. Their strings are part of the command line's output.
const (
	Add       Action = "add"
	Present   Action = "present"   // the config has it already
	Duplicate Action = "duplicate" // another item stands for it
	Skip      Action = "skip"      // it is mcprt itself, or is no server
	Unusable  Action = "unusable"
)

// An Item is one server of one file, and what becomes of it. Only Draft may hold a secret.
type Item struct {
	// Name is its name in mcprt, or "" if it gets none.
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Original is its name in the file at Path, and Project the folder under which
	// that file has it, or "".
	Original string `json:"original"`
	Path     string `json:"path"`
	Project  string `json:"project,omitempty"`
	// Notes say what was changed or lost, or why it is left out.
	Notes []string `json:"notes"`

	// Entry is the TOML that is added, with secrets masked.
	Entry string `json:"entry,omitempty"`
	// Variables are the variables that the entry reads. Unset are the required variables that are not set.
	Variables []string `json:"variables"`
	Unset     []string `json:"unset"`
	// Login is "needed" if it signs in with OAuth, "maybe" if it has a URL and no credentials, or "".
	Login string `json:"login,omitempty"`

	Draft config.Draft `json:"-"`
	// HoldsSecret is true if Draft has a secret written out.
	HoldsSecret bool `json:"-"`

	entry *entry
}

func (it *Item) note(format string, args ...any) {
	it.Notes = append(it.Notes, fmt.Sprintf(format, args...))
}

// Plan decides on each server, in the order in which they were found. The same
// files always give the same names, and importing them a second time adds nothing.
func (f *Found) Plan(target *Target) []*Item {
	p := newPlanner(f.machine, target)
	items := make([]*Item, len(f.entries))
	for i, e := range f.entries {
		items[i] = &Item{
			Original: e.name, Path: e.source.Path, Project: e.project, entry: e,
			Notes: []string{}, Variables: []string{}, Unset: []string{},
		}
	}
	for _, g := range p.group(items) {
		if !p.recognize(g) {
			p.add(g)
		}
		for _, other := range g[1:] {
			other.Name, other.Action = g[0].Name, Duplicate
			if g[0].Action == Add {
				other.Notes = append(other.Notes, other.entry.notes...)
			}
		}
	}
	return items
}

// A group is the items that describe the same server. The first item represents the group.
type group []*Item

// group returns the groups in the order of their claim to a name. The user's own
// servers come before foreign servers, and a valid name comes before a name that must change.
func (p *planner) group(items []*Item) []group {
	rank := func(it *Item) (n int) {
		if it.entry.source.Foreign {
			n += 2
		}
		if config.CheckName(it.Original) != nil {
			n++
		}
		return n
	}
	var groups []group
	places := map[string]int{}
	for _, it := range slices.SortedStableFunc(slices.Values(items), func(a, b *Item) int { return rank(a) - rank(b) }) {
		if e := it.entry; e.skipped != "" {
			it.Action, it.Notes = Skip, []string{e.skipped}
			if e.broken {
				it.Action = Unusable
			}
		} else if i, known := lookUp(places, e); known {
			groups[i] = append(groups[i], it)
		} else {
			places[identity(&e.draft.Server, e.draft.Cwd)] = len(groups)
			groups = append(groups, group{it})
		}
	}
	return groups
}

// identity is the same for entries that reach the same server as the same user.
func identity(s *config.Server, cwd string) string {
	headers := map[string]string{}
	for name, value := range s.Headers {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	if s.BearerTokenEnv != "" {
		headers["Authorization"] = "Bearer ${" + s.BearerTokenEnv + "}"
	}
	return strings.ReplaceAll(fmt.Sprintf("%s %q %q %q %q", address(s), cwd, s.Env, headers, s.Client.ID), "${env:", "${")
}

func address(s *config.Server) string {
	return fmt.Sprintf("%q %q %q", strings.TrimSuffix(s.URL, "/"), s.Command, s.Args)
}

// lookUp finds an entry's server. If the entry's folder is only implied, a server with no folder matches too.
func lookUp[T any](byIdentity map[string]T, e *entry) (T, bool) {
	value, found := byIdentity[identity(&e.draft.Server, e.draft.Cwd)]
	if !found && e.cwdImplied {
		value, found = byIdentity[identity(&e.draft.Server, "")]
	}
	return value, found
}

// mayWiden is false for a foreign member of the user's own group. Such a member may only add restrictions.
func (g group) mayWiden(member *Item) bool {
	return !member.entry.source.Foreign || g[0].entry.source.Foreign
}

// inherited returns the variables that any of the group's clients passed on implicitly.
// The required variables are for env, and the names and patterns of the others for inherit_env.
func (g group) inherited() (required, optional []string) {
	all := map[string]bool{}
	for _, member := range g {
		for name, isRequired := range member.entry.inherited {
			if g.mayWiden(member) {
				all[name] = all[name] || isRequired
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name] {
			required = append(required, name)
		} else if !rules.Match(optional, name) {
			optional = append(optional, name)
		}
	}
	return required, optional
}

// merged returns the group's entry, with the restrictions of all its members.
func (g group) merged() (draft config.Draft, notes []string) {
	draft, notes = g[0].entry.draft, slices.Clone(g[0].entry.notes)
	own := draft.Filters[0].Filter
	filter, confirm := own, confirmed(draft.Filters)
	for _, other := range g[1:] {
		d := other.entry.draft
		filter, confirm = narrowest(filter, d.Filters[0].Filter), joined(confirm, confirmed(d.Filters))
		if d.Disabled && !draft.Disabled {
			draft.Disabled, notes = true, append(notes, "it is disabled, as it is in "+other.Path)
		}
		if !g.mayWiden(other) {
			continue
		}
		draft.KeepAlive = draft.KeepAlive || d.KeepAlive && !draft.NoKeepAlive
		draft.ConnectTimeout, draft.ToolTimeout = cmp.Or(draft.ConnectTimeout, d.ConnectTimeout), cmp.Or(draft.ToolTimeout, d.ToolTimeout)
		if d.OAuth && !draft.OAuth && !hasCredentials(&draft.Server) {
			draft.OAuth, draft.Client = true, d.Client
		}
	}
	draft.Filters = rules.Filters{{Filter: filter, Guard: policies.Guard{Confirm: confirm}}}
	if confirm != nil {
		notes = append(notes, confirmNote(confirm))
	}
	if !covers(rules.Filters{{Filter: own}}, filter) {
		notes = append(notes, "it has the filters of every file that lists it")
		if allowsNone(filter) {
			notes = append(notes, "no tool is in all of their lists, so it has none until you edit include")
		}
	}
	return draft, notes
}

// covers reports whether the filters in force restrict at least as much as other does.
func covers(inForce rules.Filters, other policies.Filter) bool {
	var all policies.Filter
	for _, filter := range inForce {
		all = narrowest(all, filter.Filter)
	}
	both := narrowest(all, other)
	return both.ReadOnly == all.ReadOnly && len(both.Exclude) == len(all.Exclude) &&
		len(both.Include) == len(all.Include) && (both.Include == nil) == (all.Include == nil)
}

// recognize reports whether the group's server is configured already.
func (p *planner) recognize(g group) bool {
	it := g[0]
	server, same := lookUp(p.byIdentity, it.entry)
	for _, member := range g {
		if imported := p.importedAs(member.entry); imported != nil && !same {
			server = imported
		}
	}
	if server == nil {
		return false
	}
	draft, _ := g.merged()
	narrower := !covers(server.Filters, draft.Filters[0].Filter)
	unasked := uncovered(confirmed(server.Filters), confirmed(draft.Filters))
	if server.Scope == config.Builtin && (narrower || unasked != nil) && !it.entry.source.Foreign {
		it.Name = server.Name // an entry under its name adds the filter
		return false
	}
	it.Name, it.Action = server.Name, Present
	switch {
	case server.Scope == config.Builtin:
		it.Login = "maybe"
		it.note("it is built in")
	case !same && !wouldWrite(draft, server):
		it.note("it or its entry has changed since it was imported; to import it afresh, first remove %s", server.Name)
	}
	if narrower {
		it.note("not carried over: its filter, since %s is left as it is; add include or exclude to that entry", server.Name)
	}
	if unasked != nil {
		it.note("not carried over: asking before a tool runs, since %s is left as it is; add %s to that entry's confirm", server.Name, quoteAll(unasked))
	}
	if draft.Disabled && !server.Disabled {
		it.note("it is turned off in its client, but %s is left enabled; to match that, set enabled = false", server.Name)
	}
	if draft.KeepAlive && !server.KeepAlive {
		it.note(holdsState+", but %s is left as it is; add keep_alive = true to that entry", server.Name)
	}
	lacking := slices.DeleteFunc(slices.Concat(g.inherited()), func(name string) bool {
		_, given := server.Env[name]
		return given || rules.Match(server.InheritEnv, name)
	})
	if len(lacking) > 0 {
		it.note("in its client it inherited %s, but %s is left as it is; add that to the entry's inherit_env", strings.Join(lacking, ", "), server.Name)
	}
	for _, member := range g {
		member.Notes = append(member.Notes, member.entry.cautions...)
	}
	return true
}

func (p *planner) add(g group) {
	it, e := g[0], g[0].entry
	draft, notes := g.merged()
	if it.Name == "" {
		it.Name = p.name(it)
	}
	p.taken[it.Name] = true
	it.Action, it.Notes = Add, append(it.Notes, notes...)
	draft.Name, draft.Cwd = it.Name, p.cwd(draft.Cwd)
	variables := maps.Clone(e.variables)
	required, optional := g.inherited()
	draft.Env, draft.InheritEnv = maps.Clone(draft.Env), optional
	for _, name := range required {
		draft.Env[name], variables[name] = "${"+name+"}", true
	}
	for _, name := range optional {
		if _, read := variables[name]; !read {
			variables[name] = false
		}
	}
	if required != nil {
		it.note("in its client it inherited %s, so env passes that on", strings.Join(required, ", "))
	}
	shown := draft
	var secretKeys []string
	shown.Server, secretKeys = draft.Masked()
	draft.Remark = p.remark(e, p.root)
	it.Draft, it.Entry, it.HoldsSecret = draft, shown.TOML(), len(secretKeys) > 0

	if it.HoldsSecret && p.root != "" {
		it.note("it has a secret written out (%s): keep the project's config out of version control, or write ${NAME} there", strings.Join(secretKeys, ", "))
	}
	if e.source.Foreign && (shown.URL != draft.URL || shown.Command != draft.Command || !slices.Equal(shown.Args, draft.Args)) {
		it.note("part of its command or URL looks like a secret and is masked; read the file before you trust it")
	}
	if other := p.narrowed[address(&draft.Server)]; other != "" && other != it.Name {
		it.note("%s has the same address, and its restrictions do not apply to this entry", other)
	}
	it.Variables = append(it.Variables, slices.Sorted(maps.Keys(variables))...)
	if draft.Disabled {
		return
	}
	for _, name := range it.Variables {
		if _, set := p.LookupEnv(name); variables[name] && !set {
			it.Unset = append(it.Unset, name)
		}
	}
	if draft.OAuth && draft.BearerTokenEnv == "" {
		it.Login = "needed"
	} else if draft.URL != "" && !hasCredentials(&draft.Server) {
		it.Login = "maybe"
	}
}

func hasCredentials(s *config.Server) bool {
	return s.BearerTokenEnv != "" || slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), credential.IsName)
}

// name returns the first free name of these: the server's own name, the name with its client
// or folder added, and the name with a digest of its origin added.
func (p *planner) name(it *Item) string {
	e := it.entry
	base := validName(e.name)
	name, obstacle := base, p.obstacle(base, e)
	if obstacle != "" {
		name = withSuffix(base, cmp.Or(cut(plainName(filepath.Base(e.project)), 24), e.source.client.suffix))
	}
	for seed := p.remark(e, ""); p.obstacle(name, e) != "" || name != base && p.claims[name] != ""; seed += "+" {
		name = withSuffix(base, shortHash(seed))
	}
	switch {
	case obstacle != "":
		it.note("renamed, since %s %s", base, obstacle)
	case name != e.name:
		it.note("renamed, since %s is not a valid name", quote(e.name))
	}
	if claim := p.claims[name]; claim != "" {
		it.note("%s will be able to call it", claim)
	} else if p.config.Servers[name] != nil {
		it.note("it takes the place of the built-in entry")
	}
	return name
}

// obstacle says why an entry cannot have a name, or is "".
func (p *planner) obstacle(name string, e *entry) string {
	switch server := p.config.Servers[name]; {
	case p.taken[name] || server != nil && server.Scope != config.Builtin:
		return "is taken"
	case server != nil && (e.source.Foreign || server.URL == "" || server.URL != e.draft.URL):
		return "is built in"
	case e.source.Foreign && p.claims[name] != "":
		return "is the name by which " + p.claims[name] + " finds its server"
	}
	return ""
}

// remark says where an entry is from. A later import recognizes the entry by its remark, even
// after either file has been edited. A path within the project is written relative to root.
func (p *planner) remark(e *entry, root string) string {
	path := p.short(e.source.Path)
	if rest, ok := files.Within(root, e.source.Path); ok {
		path = filepath.ToSlash(rest)
	}
	remark := "imported from " + strconv.Quote(e.name) + " in " + strconv.Quote(path)
	if e.project != "" {
		remark += " for " + strconv.Quote(p.short(e.project))
	}
	return remark
}

// validName returns name if mcprt allows it, and otherwise the nearest one that it does.
func validName(name string) string {
	if config.CheckName(name) == nil {
		return name
	}
	name = cmp.Or(plainName(name), "server")
	if config.CheckName(name) != nil {
		return withSuffix(name, "server") // it is reserved
	}
	return name
}

const maxName = 64

// plainName keeps the letters and digits of text, in lower case and without accents, and
// one separator between each two runs of them.
func plainName(text string) string {
	const accented, bare = "àáâãäåçèéêëìíîïñòóôõöøùúûüýÿ", "aaaaaaceeeeiiiinoooooouuuuyy"
	var name []byte
	for _, r := range strings.ToLower(text) {
		if at := strings.IndexRune(accented, r); at >= 0 {
			r = rune(bare[at/len("à")])
		} else if !isWordCharacter(r) {
			r = '-'
		}
		if r != '-' && r != '_' || len(name) > 0 && name[len(name)-1] != '-' && name[len(name)-1] != '_' {
			name = append(name, byte(r))
		}
	}
	return cut(string(name), maxName)
}

func withSuffix(name, suffix string) string { return cut(name, maxName-1-len(suffix)) + "-" + suffix }

func cut(name string, size int) string { return strings.TrimRight(name[:min(len(name), size)], "-_") }

func shortHash(text string) string { return skills.Digest([]byte(text))[:6] }
