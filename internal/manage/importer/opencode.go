package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// isOpencodes reports whether a file has opencode's schema, or a server of one of its types under "mcp".
func isOpencodes(root rawjson.Object) bool {
	servers := opencodeServers(root)
	return strings.Contains(rawjson.Text(root.Get("$schema")), "opencode") ||
		len(servers) <= int(maxServersSize) && slices.ContainsFunc(object(servers), func(server rawjson.Member) bool {
			keys := object(server.Value)
			kind := rawjson.Text(keys.Get("type"))
			return kind == "local" || kind == "remote" || strings.HasPrefix(string(keys.Get("command")), "[")
		})
}

// opencodeServers returns the servers of a file by name, or nil. The newer format has them
// under mcp.servers, beside mcp.timeout.
func opencodeServers(root rawjson.Object) json.RawMessage {
	mcp := root.Get("mcp")
	if !rawjson.IsObject(mcp) || len(mcp) > int(maxServersSize) {
		return mcp
	}
	var servers rawjson.Object
	for _, member := range object(mcp) {
		switch {
		case member.Name != "servers" && member.Name != "timeout", isOpencodeServer(member.Value):
			servers = append(servers, member)
		case member.Name == "servers":
			servers = slices.Concat(object(member.Value), servers)
		}
	}
	return servers.JSON()
}

func isOpencodeServer(value json.RawMessage) bool {
	_, hasType := scalar(object(value).Get("type"))
	_, hasSwitch := scalar(object(value).Get("enabled"))
	return hasType || hasSwitch
}

// A permission is one of opencode's rules. Its pattern matches SERVER_TOOL, and the last rule that matches decides.
type permission struct{ pattern, effect string }

// readOpencode reads what opencode's config says of servers and tools, outside the servers' entries.
// Each file is read alone, so that one file's rule cannot lift another's.
func (s settings) readOpencode(root rawjson.Object) {
	s.readOverlays(opencodeServers(root))
	for _, timeout := range []json.RawMessage{object(root.Get("mcp")).Get("timeout"), object(root.Get("experimental")).Get("mcp_timeout")} {
		if timeout != nil && !isOpencodeServer(timeout) {
			s.timeout = timeout
		}
	}
	inUse, inForce := cmp.Or(rawjson.Text(root.Get("default_agent")), "build"), permissions(root)
	for _, agent := range slices.Concat(object(root.Get("agents")), object(root.Get("agent")), object(root.Get("mode"))) {
		own := permissions(object(agent.Value))
		if agent.Name == inUse {
			inForce = slices.Concat(inForce, own)
		} else {
			s.addPermissions("the agent "+quote(agent.Name)+" in "+s.name, false, own)
		}
	}
	s.addPermissions("the agent "+quote(inUse)+" in "+s.name, true, inForce)
}

// readOpencodeVariables reads the two variables that hold settings themselves.
func (s settings) readOpencodeVariables() {
	for _, variable := range [][2]string{{"OPENCODE_CONFIG_CONTENT", "%s"}, {"OPENCODE_PERMISSION", `{"permission": %s}`}} {
		text := s.machine.getenv(variable[0])
		if text == "" {
			continue
		}
		s.name, s.path = "$"+variable[0], ""
		root, err := config.ParseForeign(s.name, []byte(strings.Replace(variable[1], "%s", text, 1)))
		if err != nil {
			s.ban(", which may restrict it, cannot be read", everyServer)
		}
		s.readOpencode(lastWins(root))
	}
}

// permissions returns the rules of a file or an agent, in the order in which opencode applies them.
func permissions(parent rawjson.Object) (list []permission) {
	for _, tool := range object(parent.Get("tools")) {
		effect := "deny"
		if string(tool.Value) == "true" {
			effect = "allow"
		}
		list = append(list, permission{tool.Name, effect})
	}
	// A rule may be for some of a tool's inputs. A call to a server's tool has the input "*".
	add := func(pattern, input string, effect json.RawMessage) {
		if matchesGlob(input, "*") {
			list = append(list, permission{pattern, rawjson.Text(effect)})
		}
	}
	all := parent.Get("permission")
	if all != nil && !rawjson.IsObject(all) && !isEmpty(all) {
		add("*", "*", all)
	}
	for _, rule := range object(all) {
		if !rawjson.IsObject(rule.Value) {
			add(rule.Name, "*", rule.Value)
		}
		for _, input := range object(rule.Value) {
			add(rule.Name, input.Name, input.Value)
		}
	}
	for item := range rawjson.Elements(parent.Get("permissions")) { // the newer format
		rule := object(item)
		add(rawjson.Text(rule.Get("action")), cmp.Or(rawjson.Text(rule.Get("resource")), "*"), rule.Get("effect"))
	}
	return list
}

func (s settings) addPermissions(name string, inUse bool, list []permission) {
	s.profiles = append(s.profiles, profile{name, inUse, func(server string) policies.Filter { return permitted(list, server) }})
	if inUse {
		s.ordered = append(s.ordered, list)
		return
	}
	for _, rule := range list {
		if rule.effect == "ask" {
			s.checked = append(s.checked, toolRule{pattern: rule.pattern, between: "_"})
		}
	}
}

// permitted returns a filter for the tools of a server that the rules do not deny. A filter cannot make
// an exception to a pattern that it excludes, so such an exception stays denied.
func permitted(list []permission, server string) (filter policies.Filter) {
	for _, rule := range list {
		denies, pattern := rule.effect != "allow" && rule.effect != "ask", rule.pattern
		if denies {
			pattern = strings.ReplaceAll(pattern, "?", "*") // this can only deny more
		}
		for _, tools := range patterns(ruledName, remainders(pattern, ruleName(server)+"_")) {
			switch every := strings.Trim(tools, "*") == ""; {
			case denies && every:
				filter = policies.Filter{Include: []string{}}
			case every:
				filter = policies.Filter{}
			case denies:
				filter.Exclude = append(filter.Exclude, tools)
			default:
				filter.Exclude = slices.DeleteFunc(filter.Exclude, func(excluded string) bool { return excluded == tools })
				if filter.Include != nil {
					filter.Include = append(filter.Include, tools)
				}
			}
		}
	}
	return filter
}
