//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/testbed/otlptest"
)

func TestAScriptIsTracedAndPrometheusTakesTheMetrics(t *testing.T) {
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	fetch := func(req *http.Request) []byte {
		resp, err := http.DefaultClient.Do(req)
		check(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		check(err)
		return body
	}
	home, collector := t.TempDir(), otlptest.Start(t)
	wasm, err := engine.Load(engineHome(t))
	server, pathErr := filepath.Abs("node_modules/.bin/mcp-server-everything")
	config := "[gateway]\nmetrics = '0'\nlist_timeout = '1m'\n[servers.everything]\ncommand = '" + server + "'\n"
	check(err, pathErr, build.MakeHome(home), engine.Install(home, wasm), os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))

	const token, traceID = "a-token-for-this-test-that-is-long-enough", "4bf92f3577b34da6a3ce929d0e0e4736"
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), build.Binary(), "serve", "--code", "--http", "0", "--json", "--log-format", "json")
	cmd.Dir, cmd.Stderr = home, &log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "MCPRT_HOME=" + home, "MCPRT_GATEWAY_TOKEN=" + token, "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}
	stdout, err := cmd.StdoutPipe()
	check(err, cmd.Start())
	var serving map[string]string
	check(json.NewDecoder(stdout).Decode(&serving))

	call, err := http.NewRequest(http.MethodPost, serving["url"], strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"code":"return await everything.echo({message: 'MARKER'})"}}}`))
	check(err)
	call.Header = http.Header{"Authorization": {"Bearer " + token}, "Traceparent": {"00-" + traceID + "-00f067aa0ba902b7-01"}}
	if answer := fetch(call); !bytes.Contains(answer, []byte("Echo: MARKER")) {
		t.Errorf("the script gave %s", answer)
	}
	scrape, err := http.NewRequest(http.MethodGet, serving["metrics_url"], nil)
	check(err)
	metrics := fetch(scrape)
	check(cmd.Process.Signal(os.Interrupt), cmd.Wait())

	promtool := exec.Command("promtool", "check", "metrics")
	promtool.Stdin = bytes.NewReader(metrics)
	if output, err := promtool.CombinedOutput(); err != nil || !regexp.MustCompile(`(?s)action="run".*tool="echo".*process_cpu_seconds_total`).Match(metrics) {
		t.Errorf("promtool: %v: %s\n%s", err, output, metrics)
	}
	const path = "00f067aa0ba902b7 > SERVER tools/call run > INTERNAL run > INTERNAL call everything.echo > CLIENT tools/call echo |"
	if paths := collector.Paths(traceID); !strings.Contains(paths, path) {
		t.Errorf("the spans are:\n%s", paths)
	}
	if all := collector.Received() + string(metrics) + log.String(); strings.Contains(all, "MARKER") || strings.Contains(all, token) {
		t.Errorf("a value is in:\n%s", all)
	}
}
