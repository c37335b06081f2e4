//go:build interop

package interop

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/script/engine"
)

var updateExamples = flag.Bool("update-examples", false, "write the examples' recordings and declarations again")

// An author runs commands at the root of the checkout, with a home that has only the engine.
type author struct {
	*testing.T
	home string
	env  []string
}

func newAuthor(t *testing.T, config string, env ...string) author {
	t.Helper()
	a := author{T: t, home: t.TempDir(), env: env}
	bin, err := filepath.Abs("node_modules/.bin")
	a.check(err)
	wasm, err := engine.Load(engineHome(t))
	a.check(err)
	a.check(build.MakeHome(a.home))
	a.check(engine.Install(a.home, wasm))
	a.write("config.toml", config)
	a.env = append(a.env, "MCPRT_HOME="+a.home, "HOME="+t.TempDir(), "PATH="+filepath.Dir(build.Binary())+":"+bin+":"+os.Getenv("PATH"))
	t.Cleanup(func() { _, _ = a.try("mcprt daemon stop") })
	return a
}

func (a author) check(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// write makes a file in the home.
func (a author) write(name, content string) {
	a.Helper()
	a.check(os.WriteFile(filepath.Join(a.home, name), []byte(content), 0o600))
}

func (a author) try(command string) (string, error) {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = "../..", a.env
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// run runs a shell command, which must succeed and print something that matches each pattern.
func (a author) run(command string, patterns ...string) string {
	a.Helper()
	output, err := a.try(command)
	if err != nil {
		a.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			a.Fatalf("%s printed no %s:\n%s", command, pattern, output)
		}
	}
	return output
}

// followReadme runs the commands under "Without an account", and returns what they print.
func (a author) followReadme(example string, patterns ...string) {
	a.Helper()
	readme, err := os.ReadFile("../../examples/" + example + "/README.md")
	a.check(err)
	commands := regexp.MustCompile("(?s)## Without an account\n\n```sh\n(.*?)```").FindSubmatch(readme)[1]
	a.run("set -e\n"+strings.Replace(string(commands), "grant "+example, "grant --yes "+example, 1), patterns...)
	if _, err := os.Stat(filepath.Join(a.home, "state")); err == nil {
		a.Error("a replay has stored state")
	}
}

func TestExamples(t *testing.T) {
	var pages atomic.Int64
	var lastPage atomic.Value
	github, now := &githubStandIn{}, time.Now()
	github.update(3, "Drop support for the old format", "closed", now.AddDate(0, 0, -30), nil)
	github.update(7, "Crash on an empty file", "closed", now.Add(-50*time.Hour), nil)
	github.update(8, "Handle an empty file", "closed", now.Add(-49*time.Hour), map[string]any{"merged_at": now.Add(-49 * time.Hour).UTC().Format(time.RFC3339)})
	github.update(9, "Document the flags", "open", now.Add(-time.Hour), nil)
	linearServer, githubServer := httptest.NewServer(linearStandIn()), httptest.NewServer(github)
	notionServer := httptest.NewServer(notionStandIn(func(arguments []byte) { pages.Add(1); lastPage.Store(string(arguments)) }))
	defer linearServer.Close()
	defer notionServer.Close()
	defer githubServer.Close()

	a := newAuthor(t, fmt.Sprintf(`[servers]
linear = { url = %q, allow_insecure_http = true }
notion = { url = %q, allow_insecure_http = true }
github = { url = %q, allow_insecure_http = true, type = "rest", bearer_token_env = "GITHUB_TOKEN" }
[integrations.weekly]
settings = { team = "Engineering", parent = "updates" }
`, linearServer.URL, notionServer.URL, githubServer.URL), "GITHUB_TOKEN="+githubToken)
	a.run("for name in weekly catchup; do mcprt install examples/$name && mcprt grant $name --yes || exit; done")

	a.run("mcprt call weekly draft", `\A# Engineering: \S+ to \S+\n\n## Done \(2\)\n\n- \[ENG-14\]\S+ Export invoices as CSV \(Ada\)\n- \[ENG-11\].*\n\n## In Progress \(1\)\n\n.* Retry \\\[failed\\\] webhooks`)
	a.run("mcprt call weekly draft days=60", "Choose a database")
	published := a.run("mcprt call weekly publish --record $MCPRT_HOME/publish.recording.json", `notion.example/p1.*"created":true`)
	a.run("mcprt call weekly publish", `notion.example/p1.*"created":false`)
	if replayed := a.run("mcprt call weekly publish --replay $MCPRT_HOME/publish.recording.json"); replayed != published {
		t.Errorf("the replay printed %s, and the run %s", replayed, published)
	}
	if page, _ := lastPage.Load().(string); pages.Load() != 1 || !strings.Contains(page, `"page_id":"updates"`) || !strings.Contains(page, "ENG-11") {
		t.Errorf("%d pages were created, the last with %s", pages.Load(), page)
	}

	const changes = "mcprt call catchup changes repo=acme/widgets"
	const threeChanges = `"changes":\[\{"number":9,"kind":"issue".*"number":8,"kind":"pull request","state":"merged".*"number":7,[^{]*\]`
	github.failOnPage(2)
	a.run("! "+changes, "502")
	github.failOnPage(0)
	a.run(changes+" peek=true", threeChanges)
	a.run(changes+" --record $MCPRT_HOME/changes.recording.json", threeChanges)
	a.run(changes, `"changes":\[\]`)
	github.update(10, "Add a flag", "open", now.Add(-time.Hour), nil) // in the second of the last change
	later := a.run(changes+" --record $MCPRT_HOME/later.json", `"changes":\[\{"number":10,[^{]*\]`)
	a.run("mcprt call catchup forget repo=acme/widgets")
	if replayed := a.run(changes + " --replay $MCPRT_HOME/later.json"); replayed != later {
		t.Errorf("the replay printed %s, and the run %s", replayed, later)
	}
	a.run(changes, `"number":10.*"number":7`) // the replay has left the state empty
	a.run("! grep " + githubToken + " $MCPRT_HOME/*.json")

	// The files in the checkout name no port.
	a.run("mcprt types github linear notion -o $MCPRT_HOME/mcprt.d.ts")
	portless := strings.NewReplacer(githubServer.URL, "https://api.github.example", githubServer.Listener.Addr().String(), "api.github.example")
	for _, name := range []string{"mcprt.d.ts", "weekly/publish.recording.json", "catchup/changes.recording.json"} {
		made, err := os.ReadFile(filepath.Join(a.home, filepath.Base(name)))
		a.check(err)
		content, path := portless.Replace(string(made)), "../../examples/"+name
		if *updateExamples {
			a.check(os.WriteFile(path, []byte(content), 0o644))
		} else if committed, _ := os.ReadFile(path); name == "mcprt.d.ts" && string(committed) != content {
			t.Error("examples/mcprt.d.ts is stale; run: go test -tags interop ./tests/interop -run TestExamples -update-examples")
		}
	}
	a.run("tsc -p examples")

	newAuthor(t, "").followReadme("weekly", `"created":true`, `## Done \(2\)`)
	newAuthor(t, "").followReadme("catchup", threeChanges)
}

// A script's calls, errors and times come back as they were, from a stdio server that the daemon keeps.
func TestReplayingAScript(t *testing.T) {
	t.Parallel()
	a := newAuthor(t, "[servers.memory]\ncommand = \"mcp-server-memory\"\nenv = { MEMORY_FILE_PATH = \"${HOME}/memory.jsonl\" }\n")
	a.write("script.ts", `const began: number = Date.now();
const before = await memory.read_graph();
await memory.create_entities({entities: [{name: "at " + began, entityType: "time", observations: []}]});
await new Promise((resolve) => setTimeout(resolve, 5));
const [after, found] = await Promise.all([memory.read_graph(), demo.search({query: args.query})]);
const failure = await demo.get({id: "none"}).catch((e) => e.kind);
return [before.entities.length, after.entities, found.results.length, failure, Date.now() - began, (await demo.list_resources()).length > 0];`)
	a.run("mcprt daemon start")
	live := a.run("mcprt run $MCPRT_HOME/script.ts query=launch --record $MCPRT_HOME/run.json", `\A\[0,\[\{"name":"at \d+".*"tool_error",\d+,true\]`)
	for _, reader := range []author{a, newAuthor(t, "")} {
		if replayed := reader.run(fmt.Sprintf("mcprt run %[1]s/script.ts query=launch --replay %[1]s/run.json", a.home)); replayed != live {
			t.Errorf("the replay printed %s, and the run %s", replayed, live)
		}
	}
	a.run("! mcprt run $MCPRT_HOME/script.ts query=lunch --replay $MCPRT_HOME/run.json", `nearest: call demo search \{"query":"launch"\}`)
	a.run(`mcprt run -e 'return demo.get({id: "m7"})' --record $MCPRT_HOME/timeless.json && ! grep clock $MCPRT_HOME/timeless.json`)
}
