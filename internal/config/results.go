package config

import (
	"errors"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/policies"
)

// A resultsTable is one [results] table, at the top level or in a server's entry.
type resultsTable struct {
	settings  []resultSetting
	directory string
	err       error // its first mistake
}

// A resultSetting is a key that was written. An absent key differs from a zero
// value, since false and "" must override a weaker table too.
type resultSetting struct {
	table *table
	key   string
	apply func(*policies.Results)
}

// decodeResults reads a [results] table, whose relative directory starts at the
// file's folder. Its mistakes are also recorded in outer.
func decodeResults(outer *table) resultsTable {
	t := outer.inner("results", new([]*fault.Error))
	var r resultsTable
	set := func(key string, apply func(*policies.Results)) {
		if t.has(key) {
			r.settings = append(r.settings, resultSetting{t, key, apply})
		}
	}
	for i, limit := range render.Limits(new(policies.Results)) {
		n := t.count(limit.Key)
		set(limit.Key, func(p *policies.Results) { *render.Limits(p)[i].Value = n })
	}
	include, only := t.bool("include_structured_content", true), t.bool("structured_only", false)
	set("include_structured_content", func(p *policies.Results) { p.OmitStructured = !include })
	set("structured_only", func(p *policies.Results) { p.StructuredOnly = only })
	strict := t.bool("strict_json", false)
	set("strict_json", func(p *policies.Results) { p.StrictJSON = strict })
	r.directory = t.path("directory") // absolute, since a model reads the file from elsewhere
	set("directory", func(p *policies.Results) { p.Directory = r.directory })
	t.rejectUnknownKeys()

	if _, err := applyResults(policies.Results{}, r.settings); err != nil {
		*t.mistakes = append(*t.mistakes, fault.From(err, fault.Config))
	}
	*outer.mistakes = append(*outer.mistakes, *t.mistakes...)
	r.err = t.err()
	return r
}

// Results returns the result policy of the named integration: its server's
// table, applied over the top-level tables. If instead is not nil, it replaces the top-level tables.
func (c *Config) Results(name string, instead *policies.Results) (policies.Results, error) {
	base, tables := policies.Results{}, slices.Clip(c.results)
	if instead != nil {
		base, tables = *instead, nil
	}
	if server := c.Servers[name]; server != nil && server.givenResults != nil {
		base, tables = *server.givenResults, nil
	} else if server != nil {
		tables = append(tables, server.results)
	}
	var settings []resultSetting
	for _, t := range tables {
		if t.err != nil {
			return policies.Results{}, t.err
		}
		settings = append(settings, t.settings...)
	}
	return applyResults(base, settings)
}

// ResultDirectories returns every directory that a table names, in order.
func (c *Config) ResultDirectories() []string {
	tables := slices.Clone(c.results)
	for _, server := range c.Servers {
		tables = append(tables, server.results)
	}
	var dirs []string
	for _, t := range tables {
		if t.directory != "" {
			dirs = append(dirs, t.directory)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// applyResults applies settings, weakest first. If they cannot be honoured
// together, the error points at the strongest setting that is involved.
func applyResults(policy policies.Results, settings []resultSetting) (policies.Results, error) {
	for _, s := range settings {
		s.apply(&policy)
	}
	err := render.Check(policy)
	if err == nil {
		return policy, nil
	}
	cause, _ := errors.AsType[*render.PolicyError](err)
	for _, s := range slices.Backward(settings) {
		if cause != nil && slices.Contains(cause.Keys, s.key) {
			t := *s.table // a copy, since a loaded Config is shared
			t.mistakes = new([]*fault.Error)
			t.failWith(s.key, err)
			return policies.Results{}, t.err()
		}
	}
	return policies.Results{}, err
}
