package rules

import (
	"net/url"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// strayParameter is for a REST API, whose path may have a query too. It finds a parameter that a
// rule judges or fixes in the argument query, and for which the path would send another value.
func (p *plan) strayParameter(arguments rawjson.Object) (name string, by *rule) {
	fields := p.root.children["query"]
	if !p.isREST || fields == nil {
		return "", nil
	}
	_, written, _ := strings.Cut(rawjson.Text(arguments.Get("path")), "?")
	query, _ := rawjson.Parse(arguments.Get("query"))
	fixed, _ := rawjson.Parse(p.fixed("query"))
	for pair := range strings.SplitSeq(written, "&") {
		name, _, _ = strings.Cut(pair, "=")
		if plain, err := url.QueryUnescape(name); err == nil {
			name = plain
		}
		if replaces(query.Get(name)) {
			continue
		}
		for _, key := range []string{fold(name), fold(name[:strings.IndexAny(name+".", ".[")])} {
			if judged := fields[0].children[key]; judged != nil {
				return judged[0].key, judged[0].rule
			}
			if at := slices.IndexFunc(fixed, func(m rawjson.Member) bool { return fold(m.Name) == key }); at >= 0 {
				return fixed[at].Name, fields[0].rule
			}
		}
	}
	return "", nil
}

// replaces reports whether a value in query is sure to take the place of the path's parameter of that name.
func replaces(value []byte) bool {
	for member := range rawjson.Elements(value) {
		return parseScalar(member).kind != 0
	}
	return value != nil && parseScalar(value).kind != 0
}
