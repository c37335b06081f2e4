//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/runtime"
)

func asUTF16(text string) []byte { return textfile.EncodeLike([]byte("\xFF\xFE"), []byte(text)) }

func TestAReplayRepeatsRandomValues(t *testing.T) {
	a := newAuthor(t, "[integrations.dice]\nservers = { demo = [\"search\"] }\n")
	a.write("dice.ts", `export default { servers: { demo: ["search"] }, operations: { async roll({ wait }) {
  await new Promise((resolve) => setTimeout(resolve, wait));
  const query = crypto.randomUUID() + Math.random();
  await demo.search({ query });
  return query;
} } }`)
	a.run("mcprt install --yes $MCPRT_HOME/dice.ts")
	for _, command := range []string{
		"mcprt call dice roll",
		"mcprt run -e '[Math.random(), crypto.randomUUID(), await Promise.all([dice.roll({wait: 5}), dice.roll()]), await dice.roll()]'",
	} {
		first := a.run(command + " --record $MCPRT_HOME/run.json")
		recorded := a.run(command + " --record $MCPRT_HOME/run.json")
		saved, err := os.ReadFile(filepath.Join(a.home, "run.json"))
		a.check(err)
		a.write("run.json", string(asUTF16(string(saved)))) // as an editor may save it
		a.run(command+" --replay $MCPRT_HOME/run.json", exactly(recorded))
		ids := map[string]bool{}
		for _, id := range regexp.MustCompile(`[0-9a-f-]{36}`).FindAllString(first+recorded, -1) {
			if ids[id] {
				t.Errorf("%s was drawn twice", id)
			}
			ids[id] = true
		}
	}
	a.run("mcprt run -e 'demo.list()' --record $MCPRT_HOME/run.json && ! grep seed $MCPRT_HOME/run.json")
}

func TestACallNeverMixesTwoVersionsOfASkill(t *testing.T) {
	const parts, installs = 30, 6
	a := newAuthor(t, "")
	install := func(version int) {
		var imports, names strings.Builder
		for part := range parts {
			a.write(fmt.Sprintf("many/p%d.ts", part), fmt.Sprintf("export default %d", version))
			fmt.Fprintf(&imports, "import p%d from './p%[1]d'\n", part)
			fmt.Fprintf(&names, "p%d,", part)
		}
		a.write("many/many.ts", fmt.Sprintf("%sexport default { operations: { versions: () => new Set([%s]).size } }", &imports, &names))
		a.run("mcprt install --yes $MCPRT_HOME/many")
	}
	a.check(os.Mkdir(filepath.Join(a.home, "many"), 0o700))
	install(0)
	set := newStage(t, runtime.Options{Home: a.home, WorkDir: a.home}, nil).ToolSet()
	stop, stopped := make(chan struct{}), make(chan struct{})
	defer func() { close(stop); <-stopped }()
	go func() {
		defer close(stopped)
		for !t.Failed() {
			if got := outcome(t, set, "many.versions()"); got != "1" {
				t.Errorf("a call saw this many versions: %s", got)
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	}()
	for version := range installs {
		install(version + 1)
	}
}

func TestASkillsEncodingAndDefaults(t *testing.T) {
	expect(t, newStage(t, runtime.Options{Skills: fstest.MapFS{
		"wide/main.ts": {Data: asUTF16("import word from './word';\r\nexport default { operations: { hi: () => word,\r\nno() { throw new Error('x') } } }")},
		"wide/word.ts": {Data: asUTF16(`export default "é"`)},
		"latin.js":     {Data: []byte("export default { operations: {\nhi: () => '\xE9' } }")},
		"given.js": {Data: []byte(`export default { operations: { show: { run: (args) => args, input: { type: "object", properties: {
			days: { default: 7 }, tags: { default: ["a"] }, rows: { items: { properties: { on: { default: false } } } } } } } } }`)},
	}}, nil).ToolSet(),
		`wide.hi()`, exactly("é"),
		`await wide.no()`, `main.ts:3: `,
		`await latin.hi()`, `latin.js: line 2 is not UTF-8 text`,
		`given.show()`, exactly(`{"days":7,"tags":["a"]}`),
		`given.show({days: 0, tags: null, rows: [{}, {on: true}]})`, exactly(`{"days":0,"tags":null,"rows":[{"on":false},{"on":true}]}`),
	)
}

func TestAnExportedObjectIsNoEmptyAnswer(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	expect(t, s.ToolSet(),
		`export default { async run() { return x.echo() } }`, `^tool_error: .*nothing calls its run`,
		`export default { operations: { hi: { run: () => 1 } } }`, `^tool_error: .*mcprt install`,
		`export default { operations: ["a"] }`, exactly(`{"operations":["a"]}`),
		"async function main() { await x.echo() }\nmodule.exports = { main }\nmain()", exactly(""),
	)
	if n := mcptest.Count(s.journal, "tools/call echo"); n != 1 {
		t.Errorf("one script made %d calls", n)
	}
}

func TestAModelSeesAPrintedImage(t *testing.T) {
	set := newStage(t, runtime.Options{}, nil).ToolSet().Code()
	const shot = `const shot = {type: "image", mimeType: "image/png", data: "QUJD".repeat(3000)};`
	for _, code := range []string{
		`console.log(shot)`, `console.log("a {b}", {content: [shot]}); return "done"`, `console.log(JSON.stringify(shot, null, 2)); return shot`, `console.log(shot); throw 1`,
	} {
		arguments, _ := json.Marshal(map[string]string{"code": shot + code})
		response, err := set.CallBlocks(t.Context(), "run", arguments)
		check(t, err)
		images, text := 0, ""
		for _, block := range response.Blocks {
			text += block.Text
			if block.Type == "image" && len(block.Data) == 9000 {
				images++
			}
		}
		if images != 1 || strings.Contains(text, "QUJD") || !strings.Contains(text, "[attachment 1]") {
			t.Errorf("%s gave %d images, and %.300s", code, images, text)
		}
	}
}

func TestAModelSeesAnOperationsImage(t *testing.T) {
	set := newStage(t, runtime.Options{Guests: map[string][]byte{
		"camera": []byte(`export default { operations: { shoot: () => ({ shot: {type: "image", mimeType: "image/png", data: "QUJD"} }) } }`),
	}}, nil).ToolSet()
	response, err := set.CallBlocks(t.Context(), "camera__shoot", json.RawMessage("{}"))
	check(t, err)
	if blocks := response.Blocks; len(blocks) != 2 || strings.Contains(blocks[0].Text, "QUJD") || string(blocks[1].Data) != "ABC" {
		t.Errorf("got %+v", blocks)
	}
	expect(t, set, `(await camera.shoot()).shot.data`, exactly("QUJD"))
}

func TestWhatWouldBeSentWronglyIsNotSent(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	expect(t, s.ToolSet(),
		`await x.echo({body: new TextEncoder().encode("hi")})`, `script:1: TypeError: "body" holds bytes`,
		`await x.echo({files: [{data: new ArrayBuffer(2)}]})`, `"data" holds bytes`,
		"\nawait x.echo({}, {title: 'a'})", `script:2: TypeError: .*if title is an argument`,
	)
	if n := mcptest.Count(s.journal, "tools/call echo"); n != 0 {
		t.Errorf("%d calls were sent", n)
	}
	expect(t, s.ToolSet(), `await Promise.all([{title: "a"}].map(x.echo))`, exactly(`[{"title":"a"}]`))
}

func TestSearchParamsAsARESTBodyAreAForm(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "a is %q", r.PostFormValue("a"))
	}))
	defer api.Close()
	a := newAuthor(t, "")
	a.run("mcprt add api " + api.URL + " --type rest")
	a.run(`mcprt run -e '(await api.post({path: "/", body: new URLSearchParams({a: "1 2"})})).body'`, `a is "1 2"`)
	a.run(`mcprt run -e '(await api.post({path: "/", body: new URLSearchParams({a: "1"}), headers: {"content-type": "text/plain"}})).body'`, `a is ""`)
}

func TestAnOperationThatWouldGoUncheckedIsRefused(t *testing.T) {
	skill := func(members string) []byte {
		return []byte("export default { operations: { hi: { run: () => 1, " + members + " } } }")
	}
	for members, want := range map[string]string{
		`input: {days: {type: "integer"}}`:               `put its arguments in`,
		`input: {type: {type: "string"}}`:                `put its arguments in`,
		`annotations: {readOnlyHint: true}`:              `write readOnly: true`,
		`annotations: {destructiveHint: true}`:           `write destructive: true`,
		`input: {properties: {type: {type: "integer"}}}`: exactly("1"),
	} {
		expect(t, newStage(t, runtime.Options{Skills: fstest.MapFS{"s.js": {Data: skill(members)}}}, nil).ToolSet(), `await s.hi()`, want)
	}
}

func TestAPinnedSkillsNewVersionLeadsToUpdate(t *testing.T) {
	a := newAuthor(t, "")
	a.run("cd $MCPRT_HOME && mcprt new acme --ts && mcprt install acme && mcprt grant acme --pin --yes && echo '// new' >> acme/acme.ts")
	a.run("! mcprt install $MCPRT_HOME/acme 2>&1", "run: mcprt update acme")
	a.run("mcprt update acme --yes && mcprt call acme hello name=Ada", "Hello, Ada!")
}
