package runtime_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func TestAHintNamesACommandOnlyAsItWouldWork(t *testing.T) {
	home, work := t.TempDir(), t.TempDir()
	write(t, "", work, ".mcprt", "config.toml")
	write(t, string(answering("")), home, "skills", "tiny.wasm")
	_, config := protected(t)
	write(t, config, home, "config.toml")
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(home, link))

	given := []runtime.Server{{Name: "acme", URL: "https://acme.invalid", OAuth: &auth.Server{}}}
	guests := map[string][]byte{"tiny": answering("")}
	const byCommand, byProgram, tools = "run: mcprt login acme", "log in to acme (Runtime.Login)", "to see its tools, run: mcprt tools tiny"
	const engine, trust = "run: mcprt engine install", "use it, run: mcprt trust"
	elsewhere := strings.NewReplacer("run:", "set MCPRT_HOME to "+home+" and run:").Replace
	for _, tc := range []struct {
		name, commandsHome, account string
		opts                        runtime.Options
		login, tools, engine, trust string
	}{
		{"the command's home", home, "", runtime.Options{UseHome: true}, byCommand, tools, engine, trust},
		{"that by another path", link, "", runtime.Options{Home: home}, byCommand, tools, engine, trust},
		{"a gateway's client", home, "client:ci", runtime.Options{UseHome: true}, byCommand + " --client ci", tools, engine, trust},
		{"an account", home, "ada", runtime.Options{UseHome: true}, byProgram, tools, engine, trust},
		{"another store", home, "", runtime.Options{UseHome: true, Store: auth.NewFileStore(t.TempDir())}, byProgram, tools, engine, trust},
		{"what only the program has", home, "", runtime.Options{UseHome: true, Servers: given, Guests: guests}, byProgram, "", engine, trust},
		{"a private home", t.TempDir(), "", runtime.Options{Home: home}, byProgram, elsewhere(tools), elsewhere(engine), elsewhere(trust)},
		{"no home", home, "", runtime.Options{Servers: given, Guests: guests}, byProgram, "", "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Setenv("MCPRT_HOME", tc.commandsHome)
			log, logged := logging(t)
			tc.opts.WorkDir, tc.opts.Logger = work, log
			rt := embed(t, &tc.opts)
			if tc.account != "" {
				rt = rt.As(auth.Account{Key: tc.account})
			}
			hints := func(err error, want string) {
				t.Helper()
				if e, _ := errors.AsType[*runtime.Error](err); e == nil || e.Hint != want {
					t.Errorf("got %#v, want the hint %q", err, want)
				}
			}
			hints(echo(t.Context(), rt), tc.login)
			_, err := rt.Tool(t.Context(), "tiny", "absent")
			hints(err, tc.tools)
			if tc.engine != "" {
				_, err = rt.ToolSet().Run(t.Context(), runtime.Script{})
				hints(err, tc.engine)
			}
			if tc.trust != "" && logged(tc.trust) != 1 {
				t.Errorf("no warning says %q", tc.trust)
			}
			// A warning of a failure that has been advised on already must read the same.
			if _, err := rt.ToolSetOf("acme").Lenient(time.Minute).Tools(t.Context()); err != nil || logged(`hint="`+tc.login+`"`) != 1 {
				t.Errorf("no warning says just %q: %v", tc.login, err)
			}
		})
	}
}

func TestAProgramsLateServerNamesNoCommand(t *testing.T) {
	stuck, _ := serving(t, "stuck", "slow-list")
	set := open(t, "", &runtime.Options{Servers: []runtime.Server{stuck}}).ToolSet().Lenient(time.Millisecond)
	offers(t, set, "")
	if e, _ := errors.AsType[*runtime.Error](errors.Join(set.Problems()...)); e == nil || e.Kind != runtime.Timeout || e.Hint != "" {
		t.Errorf("got %#v", e)
	}
}

func TestOnlyTheProgramIsToldOfTheGoAPI(t *testing.T) {
	filtered, _ := serving(t, "filtered")
	filtered.Filter.Exclude = []string{"echo"}
	locked, _ := serving(t, "locked", "token=right")
	other, _ := serving(t, "other")
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{filtered, locked, other, {Name: "acme", URL: "https://acme.invalid", OAuth: &auth.Server{}}},
		Guests:  map[string][]byte{"large": answering("")},
		Limits:  map[string]policies.Limits{"large": {ModuleSize: 10}},
	})
	namesAPI := regexp.MustCompile(`\b(Options|Runtime|Server)\.[A-Z]`)
	for integration, want := range map[string]struct{ program, model string }{
		"acme":     {"log in to acme (Runtime.Login)", `ask the user to see to this: log in to acme"`},
		"locked":   {"Server.Tokens", "needs credentials"},
		"filtered": {"Options.Servers", "exclude"},
		"large":    {`Options.Limits["large"]`, "max_module_size"},
		"absent":   {"Options.Guests", "no integration named"},
	} {
		_, failure := rt.Call(t.Context(), runtime.Request{Integration: integration, Tool: "echo"})
		if e, _ := errors.AsType[*runtime.Error](failure); e == nil || !strings.Contains(e.Hint, want.program) {
			t.Errorf("%s: the program got %#v", integration, failure)
		}
		response, err := rt.Render(t.Context(), integration, nil, failure)
		if err != nil || !strings.Contains(string(response), want.model) || namesAPI.Match(response) {
			t.Errorf("%s: the model got %s, %v", integration, response, err)
		}
	}
}
