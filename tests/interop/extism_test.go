//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
)

// A stockPlugin is what to expect of a plugin that was written for Extism alone.
type stockPlugin struct {
	// tools lists its tools. Each must do what it does on the Extism SDK.
	tools string
	// input is "héllo wide world" unless it is set.
	input string
	// cause matches the error of each tool, or that of doctor if there is no tool.
	cause string
	// wantsHTTP keeps it from being run on the SDK, so that nothing but mcprt stands between it and a host.
	wantsHTTP bool
}

const (
	needsItsHost = `which the host does not offer\s+fix: it needs a host function or a second module`
	needsFiles   = `code to open files, and mcprt gives it none`
	needsHTTP    = `tried an HTTP request, which is not allowed`
)

var prebuilt = map[string]stockPlugin{
	"alloc": {tools: "run_test"}, "config": {tools: "run_test"}, "hello": {tools: "run_test"}, "log": {tools: "run_test"},
	"noop": {tools: "run_test"}, "println": {tools: "run_test"}, "replace": {tools: "run_test"}, "sleep": {tools: "run_test"}, "var": {tools: "run_test"},
	"count_vowels": {tools: "count_vowels"}, "count_vowels_std": {tools: "_start"}, "std_command": {tools: "_start"},
	"hello_haskell": {tools: "testing"}, "input_offset": {tools: "input_offset_length"},

	"fail":           {tools: "run_test", cause: "Some error message"},
	"exit":           {tools: "_start", cause: `exited with status 2\s+the plugin asked for "code" in Extism's config`},
	"fs":             {tools: "run_test", cause: needsFiles},
	"fs_std":         {tools: "run_test", cause: needsFiles},
	"read_write":     {tools: "try_read try_write", cause: `asked for "path" in Extism's config(?s:.*)` + needsFiles},
	"http":           {tools: "run_test", cause: needsHTTP, wantsHTTP: true},
	"http_headers":   {tools: "http_get", input: `{"url":"http://plugin.invalid/"}`, cause: needsHTTP, wantsHTTP: true},
	"host":           {cause: `"mult".*` + needsItsHost},
	"host_memory":    {cause: `"to_upper".*` + needsItsHost},
	"host_multiple":  {cause: `"hostGreenMessage".*` + needsItsHost},
	"main":           {cause: `"capitalize" from "lib".*` + needsItsHost},
	"nested.c.instr": {cause: `"dylibso_observe".*` + needsItsHost},
	"lib":            {cause: `has no tools`},
}

func TestTheExtismSDKsPrebuiltPlugins(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/extism/go-sdk").Output()
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "wasm", "*.wasm"))
	if err != nil || len(files) != len(prebuilt) {
		t.Fatalf("found %d plugins, and expected %d: %v", len(files), len(prebuilt), err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".wasm")
		t.Run(name, func(t *testing.T) { prebuilt[name].try(t, file) })
	}
}

func TestAnAssemblyScriptPlugin(t *testing.T) {
	compile := func(flags string) string {
		file := filepath.Join(t.TempDir(), "words.wasm")
		if output, err := shell(".", "node_modules/.bin/asc testdata/guests/words.ts --outFile "+file+flags); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return file
	}
	stockPlugin{tools: "shout count refuse", cause: "no use for héllo"}.try(t, compile(" --use abort=testdata/guests/words/stop"))
	stockPlugin{cause: `"abort" from "env"(?s:.*)--use abort=`}.try(t, compile(""))
}

func (p stockPlugin) try(t *testing.T, file string) {
	t.Helper()
	home := t.TempDir()
	wasm, err := os.ReadFile(file)
	if err := errors.Join(err, os.Mkdir(filepath.Join(home, "skills"), 0o700), os.WriteFile(filepath.Join(home, "skills", "plugin.wasm"), wasm, 0o600)); err != nil {
		t.Fatal(err)
	}
	mcprt := func(args ...string) (stdout, stderr string, err error) {
		var said strings.Builder
		cmd := exec.Command(build.Binary(), args...)
		cmd.Dir, cmd.Env, cmd.Stderr = home, []string{"MCPRT_HOME=" + home, "HOME=" + home}, &said
		printed, err := cmd.Output()
		return string(printed), said.String(), err
	}
	cause, input := regexp.MustCompile(p.cause), cmp.Or(p.input, "héllo wide world")

	report, _, err := mcprt("doctor", "plugin")
	if (err != nil) != (p.tools == "") || err != nil && !cause.MatchString(report) {
		t.Fatalf("doctor ended with %v: %s", err, report)
	}
	listed, _, _ := mcprt("tools", "plugin")
	if got := strings.Join(strings.Fields(strings.ReplaceAll(listed, "(raw_input?: string)", "")), " "); got != p.tools {
		t.Fatalf("its tools are %q", got)
	}
	for tool := range strings.FieldsSeq(p.tools) {
		want, succeeds := "", false
		if !p.wantsHTTP {
			want, succeeds = onExtism(t, wasm, tool, input)
		}
		got, said, err := mcprt("call", "plugin", tool, "raw_input="+input)
		if succeeds && (err != nil || strings.TrimSuffix(got, "\n") != want) {
			t.Errorf("%s gave %q, and %q on Extism: %s", tool, got, want, said)
		} else if !succeeds && (err == nil || p.cause == "" || !cause.MatchString(said)) {
			t.Errorf("%s fails on Extism, and gave %q: %s", tool, got, said)
		}
	}
}

// onExtism calls a plugin on the SDK, with no config, hosts or paths. It compacts JSON, as mcprt prints it.
func onExtism(t *testing.T, wasm []byte, function, input string) (output string, succeeded bool) {
	t.Helper()
	plugin, err := extism.NewPlugin(t.Context(), extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}},
		extism.PluginConfig{EnableWasi: true, RuntimeConfig: wazero.NewRuntimeConfigInterpreter()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer plugin.Close(t.Context())
	code, data, err := plugin.Call(function, []byte(input))
	if compact := new(bytes.Buffer); json.Compact(compact, data) == nil {
		data = compact.Bytes()
	}
	return strings.TrimSuffix(string(data), "\n"), code == 0 && err == nil
}
