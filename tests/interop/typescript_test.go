//go:build interop

package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

const counterSkill = `let calls: number = 0;
export default {
  servers: { x: ["echo", "reply"], "a-b": ["echo"] },
  operations: {
    count: { run: async (_, { state }) => [++calls, await state.update("n", async (n = 0) => (await x.echo(), n + 1))] },
    both: { run: (args) => Promise.all([x.echo(args), mcp["a-b"].echo(args)]) },
    failed: { run: () => x.reply({ result: { isError: true, content: [] } }).catch((e) => [e instanceof McpToolError, e.mayHaveRun]) },
    unasked: { run: () => x.delete_issue({ id: "1" }) },
    store: { async run(_, { state }) {
      await state.set("b", 2n ** 60n); await state.set("a", null); await state.set("c", 1); await state.delete("c");
      return [await state.keys("b"), await state.get("b"), await state.get("a"), await state.get("c") === undefined];
    } },
  },
};`

func TestAProgramsTypeScriptSkills(t *testing.T) {
	grant := policies.Access{Servers: map[string][]string{"x": {"*"}, "a-b": {"*"}}}
	s := newStage(t, runtime.Options{
		Guests: map[string][]byte{"counter": []byte(counterSkill)}, Grants: map[string]policies.Access{"counter": grant},
		Skills: fstest.MapFS{
			"lone.js":            {Data: []byte(`export default { operations: { hi: () => "lone" } }`)},
			"folder/folder.ts":   {Data: []byte(`import { word } from "./lib"; export default { operations: { hi: { run: () => word } } }`)},
			"folder/lib.ts":      {Data: []byte(`export const word: string = "folder"`)},
			"nosy/index.ts":      {Data: []byte(`export { default } from "../lone.js"`)},
			"plain/SKILL.md":     {Data: []byte("Only words.")},
			"plain/scripts/a.js": {Data: []byte("export default 1")},
		},
	}, nil, "x", "a-b")
	expect(t, s.ToolSet(),
		`[await lone.hi(), await folder.hi(), "plain" in mcp]`, exactly(`["lone","folder",false]`),
		`await nosy.hi()`, `index.ts:1: cannot import "../lone.js", which is outside`,
		`await counter.both({id: 9007199254740993n})`, exactly(`[{"id":9007199254740993},{"id":9007199254740993}]`),
		`await counter.failed()`, exactly(`[true,true]`),
		`await counter.unasked()`, `^denied: .*counter.ts:8: `,
		`await counter.store()`, exactly(`[["b"],1152921504606846976,null,true]`),
	)
	const callers = 20
	var seen sync.Map
	var all sync.WaitGroup
	for range callers {
		all.Go(func() { seen.Store(outcome(t, s.ToolSet(), `await counter.count()`), true) })
	}
	all.Wait()
	for n := 1; n <= callers; n++ {
		if _, ok := seen.Load(fmt.Sprintf("[1,%d]", n)); !ok {
			t.Errorf("no call began clean and counted %d", n)
		}
	}
}

func TestASkillReloadsWhenAnImportChanges(t *testing.T) {
	home := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(home, "skills", "words", name)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	write("index.ts", `import word from "./lib/word"; export default { operations: { hi: () => word } }`)
	set := newStage(t, runtime.Options{Home: home, WorkDir: home}, nil).ToolSet()
	expect(t, set, `await words.hi()`, `cannot import`)
	for _, step := range [][3]string{
		{"lib/word.js", `export default "one"`, "one"}, {"lib/word.js", `export default "second"`, "second"},
		{"lib/word.ts", `export default "typed"`, "typed"}, {"lib/word.ts", `export default (`, "typed"},
	} {
		write(step[0], step[1])
		expect(t, set, `await words.hi()`, exactly(step[2]))
	}
}

func TestAScriptLoadsASavedResult(t *testing.T) {
	dir := t.TempDir()
	s := newStage(t, runtime.Options{Results: &policies.Results{MaxTextChars: 2000, Directory: dir}}, nil, "x", "y")
	save := func(set *runtime.ToolSet, tool string, arguments any) string {
		encoded, _ := json.Marshal(arguments)
		response, err := set.CallBlocks(t.Context(), tool, encoded)
		check(t, err)
		return regexp.MustCompile(`Full MCP result: (".*")\]`).FindStringSubmatch(response.Blocks[len(response.Blocks)-1].Text)[1]
	}
	rows := `[` + strings.Repeat(`{"id":9007199254740993,"body":"a\n`+strings.Repeat("é", 5000)+`"},`, 3) + `0]`
	for _, text := range []string{rows, strings.Repeat("long ", 3000), strings.Repeat("line\n", 3000), strings.Repeat("\x01\n--- notices ---\n", 900)} {
		arguments := map[string]any{"result": map[string]any{"content": []any{map[string]any{"type": "text", "text": text}}}}
		expect(t, s.ToolSet(), "await read_result("+save(s.ToolSet(), "x__reply", arguments)+")", exactly(text))
		encoded, _ := json.Marshal(arguments)
		response, err := s.ToolSet().Call(t.Context(), "x__reply", encoded)
		check(t, err)
		name := regexp.MustCompile(`[0-9a-f-]{36}\.txt`).Find(response)
		expect(t, s.ToolSet(), fmt.Sprintf("await read_result(%q)", dir+"/"+string(name)), exactly(text))
	}

	path := save(s.ToolSet(), "x__big", map[string]int{"bytes": 9000})
	load := "(await read_result(" + path + "))[0].id"
	expect(t, s.ToolSetOf("x"), load, exactly("9007199254740993"))
	for _, stranger := range []*runtime.ToolSet{s.ToolSetOf("y"), s.As(auth.Account{Key: "other"}).ToolSet(), s.ToolSet().Narrow(policies.Restriction{Deny: []string{"x__big"}})} {
		expect(t, stranger, load, `^not_found: `)
	}
	narrow := s.ToolSet().Narrow(policies.Restriction{Deny: []string{"x__delete_*"}}).Code()
	expect(t, narrow, "(await read_result("+save(narrow, "run", map[string]string{"code": "x.big({bytes: 9000})"})+"))[0].id", exactly("9007199254740993"))

	other, saved := filepath.Join(dir, "00000000-0000-4000-8000-000000000000.txt"), strings.Trim(path, `"`)
	check(t, errors.Join(os.WriteFile(other, []byte("--- block 1: text ---\n[1]\n"), 0o600), os.Remove(saved), os.Symlink(other, saved)))
	for _, name := range []string{other, saved, dir + "/../" + filepath.Base(dir) + "/" + filepath.Base(other), s.journal, ""} {
		expect(t, s.ToolSet(), fmt.Sprintf("await read_result(%q)", name), `^not_found: `)
	}
}

func TestAMisspeltKeyOfASkillIsRefused(t *testing.T) {
	for manifest, want := range map[string]string{
		`server: {x: ["*"]}, operations: {hi: () => "ran"}`:           `the default export has the key server; write servers`,
		`operation: {hi: () => "ran"}`:                                `has the key operation; write operations`,
		`Settings: {}, operations: {hi: () => "ran"}`:                 `has the key Settings; write settings`,
		`operations: {hi: {readOnyl: true, run: () => "ran"}}`:        `the operation hi has the key readOnyl; write readOnly`,
		`operations: {hi: {destructiveHint: true, run: () => "ran"}}`: `write destructive`,
		`operations: {hi: {inputs: {}, run: () => "ran"}}`:            `write input`,

		`name: "a", source: "b", constructor: 1, server: 1, servers: {}, operations: {hi: {title: "c", runs: 1, run: () => "ran"}}`: `^ran$`,
	} {
		s := newStage(t, runtime.Options{Guests: map[string][]byte{"mine": []byte("export default {" + manifest + "}")}}, nil)
		expect(t, s.ToolSet(), `mcp.mine.hi()`, want)
	}
}
