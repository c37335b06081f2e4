package importer

import (
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/rules"
)

func TestRulesThatAskBecomeConfirm(t *testing.T) {
	const policy, ofOpencode, ofZed, ofCodex = ".gemini/policies/a.toml", "repo/opencode.json", "repo/.zed/settings.json", "repo/.codex/config.toml"
	const allOfDB, allOfWeb = "db.drop_table db.list", "web.drop_table web.list"
	zedRules := func(text string) string { return `{"agent": {"tool_permissions": ` + text + `}}` }
	for _, tc := range []struct{ file, settings, text, want string }{
		{claudeFile, claudeSettings, `{"permissions": {"ask": ["mcp__db__drop_*", "Bash(rm:*)"], "allow": ["mcp__db"]}}`, "db.drop_table"},
		{claudeFile, managed, `{"permissions": {"ask": ["mcp__web"]}}`, allOfWeb},
		{claudeFile, claudeSettings, `{"permissions": {"allow": ["mcp__db__list"], "defaultMode": "plan"}}`, ""},
		{geminiFile, policy, "[[rule]]\nmcpName = 'db'\ntoolName = 'drop_table'\ndecision = 'ask_user'", "db.drop_table"},
		{geminiFile, policy, "[[rule]]\nmcpName = 'db'\nargsPattern = 'DROP'\ndecision = 'deny'", allOfDB},
		{geminiFile, policy, "[[rule]]\ntoolName = '*'\nmodes = ['plan']\ndecision = 'deny'", ""},
		{geminiFile, policy, "[[rule]]\ntoolName = 'write_file'\ndecision = 'ask_user'", ""},
		{geminiFile, "repo/.gemini/settings.json", `{"tools": {"confirmationRequired": ["mcp_web_list"]}}`, "web.list"},
		{ofOpencode, opencodeFile, `{"permission": {"*": "allow", "db_drop_?able": "ask", "bash": "ask"}}`, "db.drop_table"},
		{ofOpencode, opencodeFile, `{"permission": {"*": "ask", "db_*": "allow", "web_list": "allow"}}`, allOfWeb},
		{ofOpencode, opencodeFile, `{"permission": {"db_list": "ask", "db_drop_table": "ask", "db_l*": "allow"}}`, "db.drop_table"},
		{ofOpencode, opencodeFile, `{"agent": {"plan": {"permission": "ask"}, "build": {"permission": {"web_list": "ask"}}}}`, "web.list"},
		{ofZed, zedFile, zedRules(`{"default": "confirm"}`), allOfDB + " " + allOfWeb},
		{ofZed, zedFile, zedRules(`{"tools": {"mcp:db:list": {"default": "confirm"}, "mcp:web:list": {}, "terminal": {"default": "confirm"}}}`), "db.list"},
		{ofZed, zedFile, zedRules(`{"default": "allow", "tools": {"mcp:web:drop_table": {"always_confirm": [{"pattern": "."}]}}}`), "web.drop_table"},
		{codexFile, ofCodex, "mcp_servers.db.tools = {drop_table.approval_mode = 'prompt', list.approval_mode = 'approve'}", "db.drop_table"},
		{codexFile, ofCodex, "mcp_servers.db.default_tools_approval_mode = 'auto'\nmcp_servers.web.default_tools_approval_mode = 'writes'", allOfWeb},
		{vsCodeFile, vsCodeSettings, `{"chat.tools.eligibleForAutoApproval": {"db/list": false, "drop_table": false, "web/list": true}}`, allOfDB + " web.drop_table"},
	} {
		db, web, _ := planOf(t, tc.file, tc.settings, tc.text)
		var asked []string
		for _, it := range []*Item{db, web} {
			for _, tool := range []string{"drop_table", "list"} {
				if rules.Match(confirmed(it.Draft.Filters), tool) {
					asked = append(asked, it.Name+"."+tool)
				}
			}
		}
		if got := strings.Join(asked, " "); got != tc.want {
			t.Errorf("%s: asks for %q, want %q", tc.text, got, tc.want)
		}
	}
}
