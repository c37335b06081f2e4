package importer

import (
	"cmp"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// zedLayers returns the parts of Zed's settings that apply on this machine: the whole file,
// and what it has for the stable release and for the system.
func (m Machine) zedLayers(root rawjson.Object) []rawjson.Object {
	return []rawjson.Object{root, object(root.Get("stable")), object(root.Get(strings.Replace(m.OS, "darwin", "macos", 1)))}
}

// readZed reads what Zed's settings say of servers and tools, outside the servers' entries.
func (s settings) readZed(root rawjson.Object) {
	for _, layer := range s.machine.zedLayers(root) {
		s.readOverlays(layer.Get("context_servers"))
		if timeout := layer.Get("context_server_timeout"); timeout != nil {
			s.timeout = timeout
		}
		if string(layer.Get("disable_ai")) == "true" {
			s.ban(" sets disable_ai", everyServer)
		}
		for _, key := range []string{"assistant", "agent"} { // the first is the older name
			agent := object(layer.Get(key))
			s.readZedProfiles(agent)
			s.readZedPermissions(object(agent.Get("tool_permissions")))
		}
	}
}

func (s settings) readZedProfiles(agent rawjson.Object) {
	const builtIn = "write" // of Zed's own profiles, only this one has every server's tools
	inUse, all := cmp.Or(rawjson.Text(agent.Get("default_profile")), builtIn), object(agent.Get("profiles"))
	if all.Get(inUse) == nil {
		all = append(all, rawjson.Member{Name: inUse})
	}
	for _, member := range all {
		keys := object(member.Value)
		enableAll := string(keys.Get("enable_all_context_servers"))
		onByDefault := enableAll == "true" || member.Name == builtIn && enableAll != "false"
		servers := object(keys.Get("context_servers"))
		s.profiles = append(s.profiles, profile{"the profile " + quote(member.Name) + " in " + s.name, member.Name == inUse, func(server string) policies.Filter {
			var on, off []string
			for _, tool := range object(object(servers.Get(server)).Get("tools")) {
				if string(tool.Value) == "true" {
					on = append(on, tool.Name)
				} else {
					off = append(off, tool.Name)
				}
			}
			if onByDefault {
				return policies.Filter{Exclude: patterns(refusedName, off)}
			}
			return policies.Filter{Include: patterns(allowedName, on)}
		}})
	}
}

// readZedPermissions reads the rules for tools that are named mcp:SERVER:TOOL.
func (s settings) readZedPermissions(all rawjson.Object) {
	fallback := rawjson.Text(all.Get("default"))
	if fallback == "confirm" {
		s.asked = append(s.asked, everyTool)
	}
	var allowed []string
	for _, tool := range object(all.Get("tools")) {
		if !strings.HasPrefix(tool.Name, "mcp:") {
			continue
		}
		keys, rule := object(tool.Value), toolRule{pattern: tool.Name, before: "mcp:", between: ":"}
		has := func(key string) bool { return keys.Get(key) != nil && !isEmpty(keys.Get(key)) }
		mode := cmp.Or(rawjson.Text(keys.Get("default")), rawjson.Text(keys.Get("default_mode")), fallback)
		if mode == "deny" {
			s.denied = append(s.denied, rule)
			continue
		}
		allowed = append(allowed, tool.Name)
		if mode != "allow" && mode != "" || has("always_deny") || has("always_confirm") {
			s.asked = append(s.asked, rule)
		}
		if has("always_deny") {
			s.checked = append(s.checked, rule)
		}
	}
	if fallback != "deny" {
		return
	}
	s.profiles = append(s.profiles, profile{"tool_permissions in " + s.name, true, func(server string) policies.Filter {
		var on []string
		for _, name := range allowed {
			if tool, found := strings.CutPrefix(name, "mcp:"+server+":"); found {
				on = append(on, tool)
			}
		}
		return policies.Filter{Include: patterns(allowedName, on)}
	}})
}
