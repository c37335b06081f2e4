package authoring

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
	"github.com/mcprt/mcprt/policies"
)

// compare says how the next version differs from the old, and works out the grant that goes with it.
func (u *Update) compare(old *core.Inspection, s skillsFolder) error {
	p := u.plan
	entry, inExtra, err := s.entries(p.target, old.Name)
	if err != nil {
		return err
	}
	inForce := cmp.Or(inExtra, entry)
	grant := inForce.Grant
	grant.Access = u.compareRights(old, inForce)
	u.compareOperations(old)
	u.compareSettings(old, inForce.Settings)
	if grant.SHA256 != "" {
		u.Pinned, grant.SHA256 = true, u.To.SHA256
		if grant.DocSHA256 != "" {
			grant.DocSHA256 = u.To.DocSHA256
		}
		u.concern("take the pin from sha256 " + inForce.Grant.SHA256)
	}
	switch {
	case inExtra != nil && (!grant.Equal(inExtra.Grant) || entry.Grant.SHA256 != ""):
		return fault.New(fault.Usage, "the grant of %s would have to change, and the entry that applies here is in %s", old.Name, inExtra.File).
			WithHint("update it without --config, and then edit that file")
	case !grant.Equal(inForce.Grant):
		p.module.grant = &grant
	}
	return nil
}

// askedBy returns what a guest would use if that were granted, under the user's names for servers.
func askedBy(guest *core.Inspection, entry *config.Integration) policies.Access {
	if guest.Asked == nil { // a module without a manifest gets all of its grant
		return entry.Grant.Access
	}
	return (&core.Inspection{Name: guest.Name, Asked: entry.Aliases.Asked(guest.Asked, guest.Name)}).Requested()
}

// uncovered returns what a allows and b may not. All of a server's tools bring its resources, unless those are listed.
func uncovered(a, b policies.Access) []rules.Permission {
	all := rules.Permissions(a)
	for _, server := range slices.Sorted(maps.Keys(a.Servers)) {
		_, listed := a.Resources[server]
		if !listed && slices.Contains(a.Servers[server], "*") && slices.Contains(b.Servers[server], "*") {
			all = append(all, rules.Permission{Server: server, Resource: true, Pattern: "*"})
		}
	}
	return slices.DeleteFunc(all, func(p rules.Permission) bool { return rules.Covers(b, p) })
}

// compareRights returns the next version's grant. The grant gains what is newly asked for, and loses what
// is no longer asked for. What the user withheld from the old version stays withheld.
func (u *Update) compareRights(old *core.Inspection, entry *config.Integration) policies.Access {
	name, granted := old.Name, entry.Grant.Access
	before, after := askedBy(old, entry), askedBy(u.plan.Guest, entry)
	next, isService := rules.Union(granted), integrations.Services()[name] != ""
	// A first grant is for "mcprt grant", which shows all that a skill asks for and all that a grant means.
	ungranted := len(rules.Permissions(granted)) == 0 && len(rules.Permissions(before)) > 0 || isService && !entry.Grant.ReplacesBuiltin(name)
	for _, p := range uncovered(after, before) {
		text := phrase.Granted(after, p, name)
		switch {
		case rules.Covers(granted, p):
			u.concern("now ask for " + text + ", which its grant already allows")
		case ungranted:
			u.concern("now ask for " + text + ", but still have no grant")
		default:
			u.concern("now ask for, and be granted, " + text)
			next = with(next, p, name)
		}
	}
	for _, p := range uncovered(before, after) {
		u.change("no longer ask for " + phrase.Permission(before, p))
	}
	for _, p := range rules.Beyond(granted, name) { // on its own server, a shorter list may allow more
		if isService || !rules.Overlaps(before, p) || rules.Overlaps(after, p) {
			continue
		}
		u.change("lose its grant of " + phrase.Permission(granted, p))
		lists := next.Servers
		if p.Resource {
			lists = next.Resources
		}
		lists[p.Server] = slices.DeleteFunc(lists[p.Server], func(pattern string) bool { return pattern == p.Pattern })
		if len(lists[p.Server]) == 0 && !slices.Contains(next.Servers[p.Server], "*") { // beside all tools, no list would mean all resources
			delete(lists, p.Server)
		}
	}
	return next
}

// with adds a permission to the grant of the skill called own.
func with(grant policies.Access, p rules.Permission, own string) policies.Access {
	list := map[string][]string{p.Server: {p.Pattern}}
	if p.Resource {
		return rules.Union(grant, policies.Access{Resources: list})
	}
	if p.Server == own && p.Pattern != "*" && grant.Servers[own] == nil && grant.OwnTools == nil {
		grant.OwnTools = []string{"*"} // or the grant of some tools would take away the others
	}
	return rules.Union(grant, policies.Access{Servers: list})
}

func (u *Update) compareOperations(old *core.Inspection) {
	next := u.plan.Guest
	before, after := readOnlyByName(old), readOnlyByName(next)
	var added, removed, writing []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if was, had := before[name]; !had {
			added = append(added, name)
		} else if was && !after[name] {
			writing = append(writing, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, has := after[name]; !has {
			removed = append(removed, name)
		}
	}
	list := func(say func(string), lead string, names []string) {
		if len(names) > 0 {
			say(lead + phrase.Remark(phrase.QuoteAll(names)))
		}
	}
	list(u.change, "add the operations ", added)
	list(u.change, "drop the operations ", removed)
	list(u.concern, "no longer be read-only in the operations ", writing)
	list(u.concern, "now stand in for its server's tools ", slices.DeleteFunc(slices.Clone(next.Handles), func(tools string) bool { return slices.Contains(old.Handles, tools) }))
}

func readOnlyByName(guest *core.Inspection) map[string]bool {
	operations := map[string]bool{}
	for _, definition := range guest.Operations {
		operations[rawjson.Text(rawjson.At(definition, "name"))] = string(rawjson.At(definition, "annotations", "readOnlyHint")) == "true"
	}
	return operations
}

// compareSettings points out what would keep the next version from running with the user's settings.
func (u *Update) compareSettings(old *core.Inspection, given config.GuestSettings) {
	next := u.plan.Guest
	for _, name := range slices.Sorted(maps.Keys(next.Settings)) {
		required, was := rawjson.At(next.Settings[name], "default") == nil, old.Settings[name]
		if required && (was == nil || rawjson.At(was, "default") != nil) {
			u.change("now require the setting " + phrase.Remark(terminal.Quote(name)))
		} else if was == nil {
			u.change("add the setting " + phrase.Remark(terminal.Quote(name)))
		}
	}
	if given.IsEmpty() {
		given = config.NoSettings(config.TOMLFile, old.Name)
	}
	given, err := given.Expand(config.Environment{LookupEnv: os.LookupEnv, WorkDir: u.plan.target.WorkDir})
	if err != nil { // the variable may be set where the skill runs
		return
	}
	_, failedBefore := given.Fit(old.Settings)
	if _, err := given.Fit(next.Settings); err != nil && failedBefore == nil {
		u.concern("not run until you change its settings: " + phrase.Remark(err.Error()))
	}
}
