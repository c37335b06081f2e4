//go:build wine

package windows

import (
	"os/exec"
	"strings"
	"testing"
)

// offerEngine puts an npm.cmd on the PATH that packs the script engine, and contacts no registry.
func (u *user) offerEngine() {
	u.Helper()
	tools := u.profile + `\tools (x86)`
	u.write(tools+`\npm.cmd`, "@IF %1==pack COPY \"%~dp0engine.tgz\" engine.tgz\n")
	err := run(exec.Command("tar", "-czf", onLinux(tools+`\engine.tgz`), "-C", "../interop/node_modules",
		"--transform", "s/quickjs-wasi/package/", "quickjs-wasi/quickjs.wasm"))
	if err != nil {
		u.Fatalf("%v\nrun npm ci in tests/interop", err)
	}
}

func TestScriptAndTypeScriptSkill(t *testing.T) {
	u := newUser(t)
	u.offerEngine()
	u.write(u.work+`\first title.ts`, "\uFEFFconst { meetings } = await demo.list({});\nreturn (args.label as string) + meetings[0].title;\n")
	u.gets(0, "^é: Launch review\n.*npm is downloading", "run", `.\first title.ts`, "label=é: ")

	u.write(u.work+`\notes\lib\util.ts`, "export const twice = (n: number) => n * 2;\nexport const boom = (deep?: { a: 1 }) => deep!.a;\n")
	u.write(u.work+`\notes\scripts\tool.js`, "console.log(1);\n")
	u.write(u.work+`\notes\SKILL.md`, "Use notes for numbers.\n")
	u.write(u.work+`\notes\index.ts`, `import { boom, twice } from "./lib/util.ts";
export default {
  description: "Notes.",
  servers: { demo: ["list"] },
  operations: {
    count: {
      async run(_, { state }) {
        const { meetings } = await demo.list({});
        const runs = (await state.get("runs") ?? 0) + 1;
        await state.set("runs", runs);
        return [twice(runs), meetings[0].title];
      },
    },
    boom: { run: () => boom() },
  },
};
`)
	u.gets(0, "notes", "install", `.\notes`, "--yes")
	u.gets(5, "may not call list", "call", "notes", "count")
	u.gets(0, "demo", "grant", "notes", "--yes")
	u.gets(0, exactly(`[2,"Launch review"]`), "call", "notes", "count")
	u.gets(1, `lib/util.ts:2: TypeError`, "call", "notes", "boom")

	u.write(u.work+`\notes\lib\util.ts`, "export const twice = (n: number) => n * 20;\nexport const boom = () => 0;\n")
	u.gets(0, "notes", "update", "notes", "--yes")
	u.gets(0, "^Started the daemon", "daemon", "start")
	u.gets(0, exactly(`[40,"Launch review"]`), "call", "notes", "count")
	u.gets(0, exactly("3"), "run", "-e", "1 + 2")
	u.gets(0, exactly("Stopped the daemon."), "daemon", "stop")

	u.gets(0, "", "skills", "export", `exported\skills`)
	exported := u.work + `\exported\skills\notes\`
	if skill := u.read(exported + "SKILL.md"); !strings.Contains(skill, "Use notes for numbers.") || u.read(exported+`scripts\tool.js`) == "" {
		t.Errorf("it exported:\n%s", skill)
	}
}
