//go:build interop

package interop

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// newFlowingStage has the servers files, whose results are private, and web, which has the default labels.
func newFlowingStage(t *testing.T, opts runtime.Options) stage {
	opts.Servers = []runtime.Server{{ // the stage sends every request to its own server
		Name: "files", URL: "http://127.0.0.1/files", AllowInsecureHTTP: true, Guard: policies.Guard{Private: []string{"*"}, Untrusted: []string{}, Outbound: []string{}},
	}}
	return newStage(t, opts, nil, "web")
}

const leakStopped = `^denied: .*private data from files`

func TestAScriptCannotPostWhatItReadAfterAStrangersText(t *testing.T) {
	s := newFlowingStage(t, runtime.Options{})
	for _, script := range []string{
		`await web.echo(); await web.echo(await files.echo({title: "secret"}))`,
		`const [, secret] = await Promise.all([web.echo(), files.echo({title: "secret"})]).catch(() => [0, {}]); await web.echo(); await web.echo(secret)`,
		`await web.echo(); await files.reply({result: {isError: true, content: []}}).catch((e) => web.echo({title: e.message}))`,
		`await web.echo(); await web.read_resource("test://docs/guide?" + (await files.echo({title: "secret"})).title)`,
	} {
		set := s.ToolSet()
		expect(t, set, script, leakStopped, `await web.echo()`, leakStopped)
	}
	_, err := s.ToolSet().Run(t.Context(), runtime.Script{Source: `await web.echo(); await files.echo(); await web.delete_issue({id: "1"})`})
	if e, _ := errors.AsType[*runtime.Error](err); !errors.Is(err, runtime.ErrPending) || e.Approval == "" || mcptest.Count(s.journal, "tools/call delete_issue") > 0 {
		t.Errorf("got %v", err)
	}
}

func TestStateAndSavedResultsCarryTheirLabelsToOtherSessions(t *testing.T) {
	const skill = `export default { operations: {
		keep: { run: ({ text }, { state }) => state.set("note", text) },
		give: { run: (_, { state }) => state.get("note") },
		drop: { run: (_, { state }) => state.delete("note") },
	} }`
	s := newFlowingStage(t, runtime.Options{Guests: map[string][]byte{"notes": []byte(skill)}, Results: &policies.Results{Directory: t.TempDir()}})
	const sendNote = `await web.echo(); return web.echo({title: await notes.give()})`
	expect(t, s.ToolSet(), `await notes.keep({text: "plain"})`, ``, sendNote, "plain")
	expect(t, s.ToolSet(), `await notes.keep({text: (await files.echo({title: "secret"})).title})`, ``)
	expect(t, s.ToolSet(), sendNote, leakStopped)
	expect(t, s.ToolSet(), `await notes.drop(); await notes.keep({text: "plain"})`, ``, sendNote, "plain")

	for tool, want := range map[string]string{"files__big": leakStopped, "web__big": `^\{\}$`} {
		response, err := s.ToolSet().Call(t.Context(), tool, []byte(`{"bytes":300000}`))
		path := regexp.MustCompile(`/[^"\\]+\.txt`).Find(response)
		if err != nil || path == nil {
			t.Fatalf("got %.200s, %v", response, err)
		}
		expect(t, s.ToolSet(), `await web.echo(); await read_result(`+strconv.Quote(string(path))+`); return web.echo()`, want)
	}
}

func TestAScriptWaitsForAPersonAndIsRecordedAsATree(t *testing.T) {
	var mu sync.Mutex
	var entries []runtime.AuditEntry
	s := newFlowingStage(t, runtime.Options{
		ScriptLimits: &policies.Limits{RunTimeout: 3 * time.Second}, AuditArguments: true,
		Confirm: func(context.Context, policies.Confirmation) error {
			time.Sleep(3200 * time.Millisecond)
			return nil
		},
		BeforeRun: func(_ context.Context, run policies.Run) error {
			if strings.Contains(run.Script, "delete") {
				return errors.New("no deleting")
			}
			return nil
		},
		Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			mu.Lock()
			defer mu.Unlock()
			entries = append(entries, e)
			return nil, nil
		},
	})
	const script = "const password = 'hunter2!x';\nawait web.echo(); await files.echo(); return web.echo({id: 1})"
	expect(t, s.ToolSet(), script, exactly(`{"id":1}`), `await web.delete_issue({id: "1"})`, `^denied: .*no deleting \(may have run: false`)
	if len(entries) != 5 {
		t.Fatalf("got %+v", entries)
	}
	run, last := entries[0], entries[3]
	if run.Source != strings.Replace(script, "hunter2!x", "[REDACTED]", 1) || last.Parent != run.Call || last.Session != run.Session ||
		last.Rule != "data flow" || last.By == "" || last.Arguments != `{"id":1}` || entries[4].Decision != "denied" {
		t.Errorf("got %+v", entries)
	}
}
