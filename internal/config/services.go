package config

import "github.com/mcprt/mcprt/internal/rules"

// labelsOf returns the labels that a built-in service ships with. Strangers can file an issue or
// edit a shared page, so every result is untrusted. Every tool is outbound, but for those that only read.
func labelsOf(service string) rules.Filters {
	reads := map[string][]string{
		"linear": {"get_*", "list_*", "search_*"},
		"notion": {"notion-search", "notion-ai-search", "notion-fetch", "notion-get-*", "notion-list-*", "notion-query-*"},
	}
	return rules.Filters{{Inward: reads[service]}}
}
