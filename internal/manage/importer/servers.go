package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A subject is a server as a client's lists of allowed and denied servers see it.
// Its variables are expanded, so it must not be shown.
type subject struct {
	name, url    string
	command      []string
	fromRegistry bool
}

// A matcher is one item in a list of allowed or denied servers. Only one of its fields is set.
type matcher struct {
	ServerName, ServerURL string
	ServerCommand         []string
}

// expanded returns text as Claude Code compares it. An unset variable stays as it is written.
func (m Machine) expanded(text string) string {
	return replaceVariables(text, func(inside string) string {
		name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(inside, "env:"), ":-")
		value, set := m.LookupEnv(name)
		if value == "" && hasFallback {
			return fallback
		} else if !set {
			return "${" + name + "}"
		}
		return value
	})
}

func (m Machine) allExpanded(texts []string) (done []string) {
	for _, text := range texts {
		done = append(done, m.expanded(text))
	}
	return done
}

// matchers reads a list. It returns nil if there is no list, which differs from an empty list.
func (s settings) matchers(key string, value json.RawMessage) (matchers []matcher) {
	err := json.Unmarshal(value, &matchers)
	isUnknown := func(m matcher) bool { return m.ServerName == "" && m.ServerURL == "" && m.ServerCommand == nil }
	if err != nil || slices.ContainsFunc(matchers, isUnknown) {
		s.ban(" has something in "+key+" that mcprt cannot read", everyServer)
	}
	for i, m := range matchers {
		matchers[i].ServerURL, matchers[i].ServerCommand = s.machine.expanded(m.ServerURL), s.machine.allExpanded(m.ServerCommand)
	}
	return matchers
}

// allowOnly bans the servers that a list lacks. If addressFirst is set, a name counts only
// while the list has no address of the server's kind.
func (s settings) allowOnly(key string, matchers []matcher, addressFirst bool) {
	s.ban(" does not have it in "+key, func(server subject) bool {
		byAddress := addressFirst && slices.ContainsFunc(matchers, func(m matcher) bool {
			return m.ServerURL != "" && server.url != "" || m.ServerCommand != nil && server.command != nil
		})
		return !slices.ContainsFunc(matchers, func(m matcher) bool { return server.isAllowedBy(m) && (m.ServerName == "" || !byAddress) })
	})
}

func (s subject) isAllowedBy(m matcher) bool {
	switch {
	case m.ServerURL != "":
		pattern, server := parseURL(m.ServerURL), parseURL(s.url)
		onPort := matchesGlob(pattern.port, server.portInUse()) ||
			pattern.port == "" && (server.portInUse() == defaultPorts[server.scheme] || strings.HasSuffix(pattern.host, "*"))
		return s.url != "" && (m.ServerURL == "*" || matchesGlob(pattern.scheme, server.scheme) && matchesGlob(pattern.host, server.host) && onPort &&
			(pattern.path == "" || matchesGlob(pattern.path, server.path) || matchesGlob(pattern.path, server.path+"/")))
	case m.ServerCommand != nil:
		return slices.Equal(m.ServerCommand, s.command)
	}
	return m.ServerName == s.name
}

// isDeniedBy reads a URL's pattern as widely as a client might: a part that the pattern
// lacks matches anything, and a * may span several parts.
func (s subject) isDeniedBy(m matcher) bool {
	if m.ServerURL == "" || s.url == "" {
		return s.isAllowedBy(m)
	}
	pattern, server := parseURL(m.ServerURL), parseURL(s.url)
	fits := func(pattern, text string) bool { return pattern == "" || matchesGlob(pattern, text) }
	path, _, _ := strings.Cut(server.path, "?")
	path = strings.TrimSuffix(path, "/")
	return matchesGlob(m.ServerURL, s.url) ||
		fits(pattern.scheme, server.scheme) && fits(pattern.host, server.host) && fits(pattern.port, server.portInUse()) &&
			(fits(pattern.path, server.path) || fits(pattern.path, path+"/") || fits(strings.TrimSuffix(pattern.path, "/"), path))
}

// urlParts are the parts of a URL, or of a pattern for URLs. A part that is absent is "".
type urlParts struct{ scheme, host, port, path string }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseURL(address string) (parts urlParts) {
	if scheme, rest, found := strings.Cut(address, "://"); found && !strings.Contains(scheme, "/") {
		parts.scheme, address = strings.ToLower(scheme), rest
	}
	if at := strings.IndexAny(address, "/?#"); at >= 0 {
		address, parts.path = address[:at], address[at:]
	}
	address = address[strings.LastIndex(address, "@")+1:]
	if at := strings.LastIndex(address, ":"); at > strings.LastIndex(address, "]") {
		address, parts.port = address[:at], address[at+1:]
	}
	parts.host = strings.TrimSuffix(strings.ToLower(address), ".")
	return parts
}

func (u urlParts) portInUse() string { return cmp.Or(u.port, defaultPorts[u.scheme]) }

// matchesGlob matches a client's pattern, in which only * is special.
func matchesGlob(pattern, text string) bool {
	return rules.Match([]string{refusedName.Replace(pattern)}, text)
}

// isNamed compares names as Gemini CLI does.
func (s subject) isNamed(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(s.name)) })
}

// named matches the servers in a list of those that are off, where * stands for all.
func named(names []string) func(subject) bool {
	return func(server subject) bool { return server.isNamed(names) || slices.Contains(names, "*") }
}

// readRequirements reads the servers that Codex's administrator allows: each by its name,
// and its program or URL. A server that is described by a pattern counts as absent.
func (s settings) readRequirements(servers json.RawMessage) {
	if servers == nil {
		return
	}
	listed := object(servers)
	s.ban(" does not list it with this exact command or URL", func(server subject) bool {
		identity := object(object(listed.Get(server.name)).Get("identity"))
		if server.command != nil {
			return rawjson.Text(identity.Get("command")) != server.command[0]
		}
		return rawjson.Text(identity.Get("url")) != server.url
	})
}
