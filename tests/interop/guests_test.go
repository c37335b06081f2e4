//go:build interop

package interop

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/runtime"
)

// An exampleGuest is a folder of examples, whose README says how to build it.
type exampleGuest struct {
	folder, abi string
	// toolchain is a command that succeeds if what the build needs is installed.
	toolchain, install string
	// debug turns the README's commands into those for a debug build.
	debug *strings.Replacer
	// state is a file in testdata/guests that can take the place of the source file main.
	state, main string
}

var exampleGuests = []exampleGuest{
	{
		folder: "rust", abi: "native",
		toolchain: `cargo --version && ls "$(rustc --print target-libdir --target wasm32-unknown-unknown)"`,
		install:   "Rust, and then run: rustup target add wasm32-unknown-unknown",
		debug:     strings.NewReplacer(" --release", "", "/release/", "/debug/"),
		state:     "state.rs", main: "src/lib.rs",
	},
	{
		folder: "c", abi: "native",
		toolchain: `echo '#include <stdio.h>' | clang --target=wasm32-wasi -mexec-model=reactor -x c -o empty.wasm -`,
		install:   "clang with wasi-libc; on Debian: apt-get install clang lld wasi-libc libclang-rt-dev-wasm32",
		debug:     strings.NewReplacer("-O2", "-O0 -g"),
		state:     "state.c", main: "notes.c",
	},
	{
		folder: "extism", abi: "extism",
		toolchain: "go version",
		install:   "Go",
		debug:     strings.NewReplacer("go build", "go build -gcflags='-N -l'"),
	},
}

// A variant says how a build differs from the one in the README.
type variant struct{ debug, state bool }

func shell(dir, command string) (string, error) {
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CARGO_TARGET_DIR=target")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// build runs the first block of the README in a copy of the folder, and returns
// the path of the file that the README goes on to install.
func (g exampleGuest) build(tb testing.TB, v variant) string {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	dir := tb.TempDir()
	if output, err := shell(dir, g.toolchain); err != nil {
		tb.Fatalf("examples/%s cannot be built here: install %s\n%s", g.folder, g.install, output)
	}
	must(os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "examples", g.folder))))
	// A Go guest needs a module around it, and no other build minds one.
	must(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module notes\ngo 1.24\n"), 0o600))
	if v.state {
		source, err := os.ReadFile(filepath.Join("testdata", "guests", g.state))
		must(err)
		must(os.WriteFile(filepath.Join(dir, g.main), source, 0o600))
	}

	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	must(err)
	found := regexp.MustCompile("(?s)```sh\n(.*?)```.*?mcprt install (\\S+)").FindStringSubmatch(string(readme))
	if found == nil {
		tb.Fatalf("examples/%s/README.md does not say how to build and install it", g.folder)
	}
	command, module := found[1], found[2]
	if v.debug {
		if command, module = g.debug.Replace(command), g.debug.Replace(module); command == found[1] {
			tb.Fatalf("no debug build is known for: %s", command)
		}
	}
	// What was built by hand in the folder must not pass for this build.
	module = filepath.Join(dir, module)
	must(errors.Join(os.RemoveAll(module), os.RemoveAll(filepath.Join(dir, "target"))))
	if output, err := shell(dir, command); err != nil {
		tb.Fatalf("%s%v\n%s", command, err, output)
	}
	return module
}

// eachBuild runs a test on the release and the debug build of each guest.
func eachBuild(t *testing.T, state bool, test func(t *testing.T, g exampleGuest, module string)) {
	for _, g := range exampleGuests {
		if state && g.state == "" {
			continue
		}
		for name, debug := range map[string]bool{"release": false, "debug": true} {
			t.Run(g.folder+"-"+name, func(t *testing.T) {
				t.Parallel()
				test(t, g, g.build(t, variant{debug: debug, state: state}))
			})
		}
	}
}

// runScript runs a script of testdata/guests, with $MODULE, $ABI and the filesystem $SERVER.
func (g exampleGuest) runScript(t *testing.T, script, module string) {
	server, err := filepath.Abs(filepath.Join("node_modules", ".bin", "mcp-server-filesystem"))
	check(t, err)
	params := build.Params()
	params.Dir, params.Files = "", []string{filepath.Join("testdata", "guests", script)}
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "MODULE="+module, "ABI="+g.abi, "SERVER="+server)
		return setup(env)
	}
	testscript.Run(t, params)
}

// embed returns a function that calls a module, always in the same runtime.
func embed(tb testing.TB, module string) func(tool, arguments string, value any) error {
	code, err := os.ReadFile(module)
	if err != nil {
		tb.Fatal(err)
	}
	rt, err := runtime.Open(&runtime.Options{Guests: map[string][]byte{"notes": code}})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = rt.Close() })
	ctx := tb.Context()
	return func(tool, arguments string, value any) error {
		request := runtime.Request{Integration: "notes", Tool: tool, Arguments: json.RawMessage(arguments), SkipValidation: true}
		result, err := rt.Call(ctx, request)
		if err != nil {
			return err
		}
		return result.Decode(value)
	}
}

func TestExampleGuests(t *testing.T) {
	eachBuild(t, false, func(t *testing.T, g exampleGuest, module string) {
		g.runScript(t, "example.txtar", module)
	})
}

func TestAGuestNeedsAGrantToDestroyFiles(t *testing.T) {
	module := filepath.Join(t.TempDir(), "probe.wasm")
	check(t, wasmtest.BuildGuest("../guests/probe", module))
	exampleGuest{}.runScript(t, "destroy.txtar", module)
}

func TestNothingOutlastsACallInRustOrC(t *testing.T) {
	eachBuild(t, true, func(t *testing.T, g exampleGuest, module string) {
		g.runScript(t, "crash.txtar", module)

		call := embed(t, module)
		tools := strings.Fields("look look look look grow look look crash look look recurse look look")
		var seeds []uint32
		for i, tool := range tools {
			var found struct {
				Calls, Seed uint32
				Heap        string
			}
			err := call(tool, "{}", &found)
			if tool == "crash" || tool == "recurse" {
				if !errors.Is(err, runtime.GuestFault) {
					t.Fatalf("call %d, %s: got %v, want a guest fault", i, tool, err)
				}
			} else if err != nil || found.Calls != 0 || found.Heap != "clean" {
				t.Fatalf("call %d, %s: found %+v, %v", i, tool, found, err)
			}
			seeds = append(seeds, found.Seed)
		}
		// The seed is drawn during initialization, so only a snapshot repeats it.
		if seeds[2] == 0 || seeds[2] != seeds[3] {
			t.Errorf("no snapshot was used: the seeds were %v", seeds)
		}
	})
}

// FuzzExampleGuests holds the examples' JSON readers to encoding/json.
func FuzzExampleGuests(f *testing.F) {
	for _, seed := range []string{
		`{"name":""}`,
		`{"name":"Zoë \u00e9 🙂 \ud83d\ude42 \ud83d"}`,
		`{"name":"\"\\\/\b\f\n\r\t\u0000\u001f%s%n{}\\"}`,
		`{"a":{"name":"no"},"b":[{"name":"no"},"]"],"name":"yes","c":{"name":"no"}}`,
		`{"a":"name","b":"\",\"name\":\"no","name":"yes","names":"no","nam":"no","NAME":"no","name\u0000":"no"}`,
		`{"tool":"first_line","type":"describe","arguments":{"name":"no"},"name":"yes"}`,
		"{ \"a\" : [ 1 , { } ] ,\r\n\t\"b\" : -1.5e3 , \"na\\u006De\" : \"yes\" }",
		`{"name":"no","name":"yes"}`,
		`{"name":"` + strings.Repeat(`é\"`, 100_000) + `"}`,
		`{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `,"name":"yes"}`,
		"{\"name\":\"a\xffb\"}",
		`{}`, `{"name":null}`, `{"name":["no"]}`, `{"a":{"name":"no"}}`,
	} {
		f.Add(seed)
	}
	calls := map[string]func(string, string, any) error{}
	for _, g := range exampleGuests {
		calls[g.folder] = embed(f, g.build(f, variant{}))
	}
	// Decoders differ in how many U+FFFD they make of a run of lone surrogates.
	squeeze := regexp.MustCompile("\uFFFD+").ReplaceAllString
	f.Fuzz(func(t *testing.T, arguments string) {
		var members map[string]any
		if json.Unmarshal([]byte(arguments), &members) != nil || members == nil {
			return
		}
		name, ok := members["name"].(string)
		for folder, call := range calls {
			var got struct{ Greeting string }
			err := call("hello", arguments, &got)
			switch {
			case !utf8.ValidString(arguments):
				if !errors.Is(err, runtime.Usage) {
					t.Errorf("%s: got %q, %v, want a refusal", folder, got.Greeting, err)
				}
			case !ok && !errors.Is(err, runtime.InvalidArguments):
				t.Errorf("%s: got %q, %v, want invalid arguments", folder, got.Greeting, err)
			case ok && (err != nil || squeeze(got.Greeting, "?") != squeeze("Hello, "+name+"!", "?")):
				t.Errorf("%s: got %.200q, %v, want a greeting for %.200q", folder, got.Greeting, err, name)
			}
		}
	})
}
