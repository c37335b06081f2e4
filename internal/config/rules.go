package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guard/target"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// This file reads, checks and expands the rules on a server's arguments.

// A source finds a table's line only when it is asked, since that takes a second pass over the file.
type source struct {
	doc *document
	key []string
}

func (s source) String() string { return s.doc.place(s.key) }

func decodeRules(entry *table) (all []policies.Rule) {
	for _, t := range entry.tables("rules", "each rule under its own [[servers.NAME.rules]], or in JSON as an object in a list") {
		rule := policies.Rule{
			Name: t.string("name"), Tools: t.strings("tools"), Require: map[string]policies.Condition{},
			Otherwise: t.string("otherwise"), Set: t.table("set").values, Destination: t.bool("destination", false),
			Source: source{t.doc, t.key},
		}
		decodeArguments(t.table("require"), "", rule.Require)
		t.rejectUnknownKeys()
		all = append(all, rule)
	}
	return all
}

// decodeArguments reads a table of arguments. TOML makes nested tables of body.to = {...}, and
// no key of a condition holds a table. So a table that holds only tables is one of arguments too.
func decodeArguments(outer *table, prefix string, conditions map[string]policies.Condition) {
	for _, key := range outer.keys() {
		t, name := outer.table(key), prefix+key
		if len(t.values) > 0 && !slices.ContainsFunc(t.keys(), func(key string) bool { return !t.holdsTable(key) }) {
			decodeArguments(t, name+".", conditions)
			continue
		}
		if _, twice := conditions[name]; twice {
			t.fail("", "written twice", "put the conditions on "+name+" together")
		}
		oneOf, _ := get[[]any](t, "one_of", `a list, such as ["main", "dev"]`)
		conditions[name] = policies.Condition{
			OneOf: oneOf, Under: t.oneOrMore("under"), Matches: t.oneOrMore("matches"),
			Hosts: t.oneOrMore("hosts"), Domains: t.oneOrMore("domains"),
			Min: t.number("min"), Max: t.number("max"), Optional: t.bool("optional", false),
		}
		t.rejectUnknownKeys()
	}
}

// checkRules records the mistakes of a file's or a program's rules, and returns a copy that shares nothing with them.
func checkRules(entry *table, all []policies.Rule) []policies.Rule {
	all = slices.Clone(all)
	for i := range all {
		t, r := entry.item("rules", i, nil), &all[i]
		t.require(len(r.Tools) > 0, "tools", "names no tool", `the tools that the rule is about, or ["*"] for all`)
		r.Tools = t.checkPatterns("tools", slices.Clone(r.Tools))
		t.require(slices.Contains([]string{"", "deny", "confirm", "allow"}, r.Otherwise), "otherwise", "not one of the choices", `"deny", "confirm" or "allow"`)
		t.require(r.Otherwise != "allow" || r.Destination, "otherwise", `with "allow" the rule would do nothing`, `destination = true too, or "deny" or "confirm"`)
		if len(r.Require) == 0 && len(r.Set) == 0 {
			t.fail("", "has neither require nor set", "add one of the two; to refuse every call or ask about it, list the tool in exclude or confirm")
		}
		r.Require, r.Set = maps.Clone(r.Require), maps.Clone(r.Set)
		for _, name := range slices.Sorted(maps.Keys(r.Set)) {
			r.Set[name] = t.table("set").checkValue(name, r.Set[name])
		}
		for _, name := range slices.Sorted(maps.Keys(r.Require)) {
			r.Require[name] = checkCondition(t.table("require").table(name), name, r.Require[name])
		}
	}
	return all
}

func checkCondition(t *table, argument string, c policies.Condition) policies.Condition {
	c.Hosts, c.Domains, c.OneOf = slices.Clone(c.Hosts), slices.Clone(c.Domains), slices.Clone(c.OneOf)
	c.Under, c.Matches = slices.Clone(c.Under), slices.Clone(c.Matches)
	for i, choice := range c.OneOf {
		c.OneOf[i] = t.checkValue("one_of", choice)
	}
	for _, folder := range c.Under {
		t.checkValue("under", folder)
	}
	for _, pattern := range c.Matches {
		t.checkValue("matches", pattern)
	}
	if key, err := rules.CheckCondition(argument, expander{home: "/", workDir: "/"}.condition(c)); err != nil {
		t.failWith(key, err)
	}
	return c
}

// checkValue returns a copy of a rule's value. A program's value is copied as JSON.
func (t *table) checkValue(key string, value any) any {
	if t.doc.lines == nil {
		data, err := rawjson.Marshal(value)
		t.require(err == nil, key, "cannot be encoded as JSON", "a value that encoding/json accepts")
		return data
	}
	return mapLeaves(value, func(leaf any) any {
		switch leaf := leaf.(type) {
		case nil, bool, int64, json.Number:
		case float64:
			t.require(json.Valid(fmt.Append(nil, leaf)), key, "not a number that JSON has", "a finite number")
		case string:
			// A project's env could redefine a variable, and so change the user's rule.
			if slices.ContainsFunc(placeholder.FindAllString(leaf, -1), func(p string) bool { return p != workDirPlaceholder && p != "$${" }) {
				t.fail(key, "variables are not expanded in rules", "write the value itself, which may hold "+workDirPlaceholder)
			}
		case repeated:
			t.fail(key, "written twice", "remove one of the two")
		default:
			t.fail(key, "wrong type of value", "put a date or a time in quotes")
		}
		return leaf
	})
}

// mapLeaves copies a decoded value, and passes all that is neither a table nor a list through change.
func mapLeaves(value any, change func(any) any) any {
	if table, ok := value.(map[string]any); ok {
		table = maps.Clone(table)
		for key, inner := range table {
			table[key] = mapLeaves(inner, change)
		}
		return table
	}
	list, ok := asList(value)
	if !ok {
		return change(value)
	}
	for i, inner := range list {
		list[i] = mapLeaves(inner, change)
	}
	return list
}

const workDirPlaceholder = "${" + workDirName + "}"

// An expander fills in ~ and ${workdir}.
type expander struct {
	home, workDir string
	isProgram     bool // a program's texts have no placeholders
}

// text leaves a placeholder in place if its value is unknown. It then matches no ordinary value.
func (e expander) text(text, workDir string) string {
	if e.isProgram || workDir == "" || !strings.Contains(text, "${") {
		return text
	}
	return strings.NewReplacer("$${", "${", workDirPlaceholder, workDir).Replace(text)
}

func (e expander) value(value any) any {
	return mapLeaves(value, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			return e.text(text, e.workDir)
		}
		return leaf
	})
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "$", `\$`)

func (e expander) condition(c policies.Condition) policies.Condition {
	c.Under, c.Matches, c.OneOf = slices.Clone(c.Under), slices.Clone(c.Matches), slices.Clone(c.OneOf)
	for i, folder := range c.Under {
		c.Under[i] = e.text(folder, e.workDir)
		if _, inHome := files.CutHome(folder); inHome && e.home != "" {
			c.Under[i] = e.home + c.Under[i][1:]
		}
	}
	for i, pattern := range c.Matches {
		c.Matches[i] = e.text(pattern, patternEscaper.Replace(e.workDir))
	}
	for i, choice := range c.OneOf {
		c.OneOf[i] = e.value(choice)
	}
	return c
}

func (e expander) rules(all []policies.Rule) []policies.Rule {
	all = slices.Clone(all)
	for i := range all {
		r := &all[i]
		r.Require, r.Set = maps.Clone(r.Require), maps.Clone(r.Set)
		for name, c := range r.Require {
			r.Require[name] = e.condition(c)
		}
		for name, value := range r.Set {
			r.Set[name] = e.value(value)
		}
	}
	return all
}

// pathSpace says what the server's paths refer to. A URL with a variable in its host may be local.
func (s *Server) pathSpace() target.Space {
	address, err := url.Parse(s.URL)
	switch {
	case s.Type == TypeREST:
		return target.REST
	case s.Tenant != "": // its rules must tell it nothing of this machine's files
	case err != nil || address.Host == "" || network.IsLoopback(address.Hostname()):
		return target.Disk
	}
	return target.Remote
}
