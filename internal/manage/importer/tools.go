package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A toolRule names some tools in a client's settings. In its patterns only * is special.
type toolRule struct {
	// pattern matches a tool's whole name, which is spelled before + SERVER + between + TOOL.
	pattern, before, between string
}

var everyTool = toolRule{pattern: "*"}

// permissionRules reads Claude Code's mcp__SERVER__TOOL and Cursor's Mcp(SERVER:TOOL).
// A rule for some arguments of a tool is taken for the whole tool.
func permissionRules(texts []string) (rules []toolRule) {
	for _, text := range texts {
		name, inside, _ := strings.Cut(strings.TrimSpace(text), "(")
		if strings.EqualFold(name, "mcp") {
			rules = append(rules, toolRule{pattern: cmp.Or(strings.TrimSuffix(inside, ")"), "*"), between: ":"})
		} else {
			rules = append(rules, toolRule{pattern: name, before: "mcp__", between: "__"})
		}
	}
	return rules
}

// geminiRules reads mcp_SERVER_TOOL and the older SERVER__TOOL. If bare is set, any other
// name is that of a tool on any server, unless it is the shell's.
func geminiRules(names []string, bare bool) (rules []toolRule) {
	for _, name := range names {
		switch {
		case strings.HasPrefix(name, "mcp_"):
			rules = append(rules, toolRule{pattern: name, before: "mcp_", between: "_"})
		case strings.Contains(name, "__") || name == "*":
			rules = append(rules, toolRule{pattern: name, between: "__"})
		case bare && !strings.Contains(name, "(") && name != "run_shell_command" && name != "ShellTool":
			rules = append(rules, toolRule{pattern: "*:" + name, between: ":"})
		}
	}
	return rules
}

// readPolicies reads the rules of Gemini CLI's policy engine. An exception that a rule of
// higher priority makes is not kept.
func (s settings) readPolicies(value json.RawMessage) {
	for item := range rawjson.Elements(value) {
		policy := object(item)
		tools, isList := scalars(policy.Get("toolName"))
		if !isList {
			tools = []string{cmp.Or(rawjson.Text(policy.Get("toolName")), "*")}
		}
		rules := geminiRules(tools, false)
		if server := rawjson.Text(policy.Get("mcpName")); server != "" {
			rules = nil
			for _, tool := range tools {
				rules = append(rules, toolRule{pattern: server + ":" + strings.TrimPrefix(tool, "mcp_"+server+"_"), between: ":"})
			}
		}
		hasCondition := slices.ContainsFunc(policy, func(key rawjson.Member) bool {
			return !slices.Contains([]string{"toolname", "mcpname", "decision", "priority", "denymessage", "name"}, fold(key.Name))
		})
		switch decision := rawjson.Text(policy.Get("decision")); {
		case decision == "allow", policy.Get("commandPrefix") != nil, policy.Get("commandRegex") != nil: // rules with these two keys are for the shell tool
		case decision == "deny" && !hasCondition:
			s.denied = append(s.denied, rules...)
		case decision == "ask_user":
			s.asked = append(s.asked, rules...)
		case policy.Get("argsPattern") != nil: // a person now judges the arguments
			s.asked, s.checked = append(s.asked, rules...), append(s.checked, rules...)
		default:
			s.checked = append(s.checked, rules...)
		}
	}
}

// toolsOf returns patterns for the tools of one server that the rules name.
func toolsOf(rules []toolRule, server string) (tools []string) {
	for _, rule := range rules {
		for _, name := range slices.Compact([]string{server, ruleName(server)}) {
			if matchesGlob(rule.pattern, rule.before+name) { // the rule names no tool, and so means every tool
				return []string{"*"}
			}
			for _, rest := range remainders(rule.pattern, rule.before+name+rule.between) {
				if !strings.HasPrefix(rest, "*"+rule.between) { // that * stands for the server alone
					tools = append(tools, rest)
				}
			}
		}
	}
	return tools
}

// remainders returns the patterns that the rest of a name may match, for the whole
// name to start with prefix and match pattern.
func remainders(pattern, prefix string) (rests []string) {
	for at := range len(pattern) {
		head := pattern[:at]
		if pattern[at] == '*' {
			head += "*" // it may take the end of the prefix, and go on
		}
		if len(head)-strings.Count(head, "*") > len(prefix) {
			break
		} else if (at == 0 || pattern[at-1] != '*') && matchesGlob(head, prefix) {
			rests = append(rests, pattern[at:])
		}
	}
	return rests
}

// ruleName spells a server's name as it is in mcp__SERVER__TOOL.
func ruleName(server string) string {
	return strings.Map(func(r rune) rune {
		if isWordCharacter(r) || r == '-' {
			return r
		}
		return '_'
	}, server)
}

// A hook is a program that a client runs around a tool's call, and that may refuse the call.
type hook struct {
	file string
	// matcher is a regular expression for the names of tools, or "" for all.
	matcher string
	// ofGemini is true if the hook is Gemini CLI's, whose own tools are named as a server's are.
	ofGemini bool
}

func (s settings) readHooks(value json.RawMessage) {
	for _, event := range object(value) {
		name := strings.ToLower(event.Name)
		if !strings.Contains(name, "tool") && !strings.Contains(name, "mcp") && !strings.Contains(name, "permission") {
			continue
		}
		for item := range rawjson.Elements(event.Value) {
			s.hooks = append(s.hooks, hook{s.name, rawjson.Text(object(item).Get("matcher")), s.list.client == gemini})
		}
	}
}

// These are the clients' own tools, for which most hooks are written.
var (
	ownTools = strings.Fields(`Agent AskUserQuestion BashOutput Edit EnterPlanMode ExitPlanMode Glob Grep KillShell LS MultiEdit NotebookEdit
		NotebookRead PowerShell Read Shell Skill SlashCommand TaskCreate TaskOutput TaskUpdate TodoRead TodoWrite WebFetch WebSearch Write apply_patch`)
	geminiTools = strings.Fields(`glob google_web_search grep_search list_directory read_file read_many_files replace run_shell_command
		save_memory search_file_content web_fetch write_file write_todos`)
)

// mayMatch is false if each alternative of the matcher is for another server, or for a
// tool of the client's own. Any other text may be part of a tool's name, since the server's
// tools are not known.
func (h hook) mayMatch(server string) bool {
	server = strings.ToLower(ruleName(server))
	return slices.ContainsFunc(literalStarts(h.matcher), func(start string) bool {
		lower := strings.ToLower(start)
		overlaps := func(prefix string) bool { return strings.HasPrefix(prefix, lower) || strings.HasPrefix(lower, prefix) }
		isOwn := func(tool string) bool { return tool == start || start[0] <= 'Z' && strings.HasPrefix(tool, start) }
		switch serverEnd, _, namesServer := strings.Cut(strings.TrimLeft(lower, "_"), "__"); {
		case slices.ContainsFunc([]string{"mcp__" + server + "__", "mcp_" + server + "_", "mcp:"}, overlaps):
			return true
		case strings.HasPrefix(lower, "mcp_"):
			return false
		case namesServer:
			return strings.HasSuffix(server, serverEnd)
		default:
			return !slices.ContainsFunc(ownTools, isOwn) && (!h.ofGemini || !slices.Contains(geminiTools, start))
		}
	})
}

// literalStarts returns the plain text with which each alternative of a matcher starts.
// A group within an alternative, as in mcp__db__(a|b), is part of that alternative.
func literalStarts(matcher string) (starts []string) {
	open := 0
	for alternative := range strings.SplitSeq(strings.NewReplacer(",", "|", `\(`, ".", `\)`, ".").Replace(matcher), "|") {
		if open == 0 {
			alternative = strings.TrimLeft(alternative, " ^(?:")
			end := strings.IndexAny(alternative+"$", `\.+*?()[]{}^$ `)
			starts = append(starts, alternative[:end])
		}
		open = max(0, open+strings.Count(alternative, "(")-strings.Count(alternative, ")"))
	}
	return starts
}
