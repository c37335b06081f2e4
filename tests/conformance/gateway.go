//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// inapplicable gives the reason for each scenario that is left out. Every other that a revision requires must pass.
var inapplicable = map[string]string{
	"tools-call-with-logging":    "a server's log goes to the gateway's trace, not to its clients",
	"tasks-required-task-error":  "a tool that needs a task is a plain call to a client that takes none",
	"tasks-status-notifications": "the notifications are optional, and a client polls",
}

// excused gives the reason for each check that need not pass, in a scenario that is run.
var excused = map[string]string{
	"sep-2106-composition-keywords-preserved": "the model APIs refuse a request in which a tool's schema has allOf or anyOf at its top",

	"sep-2575-server-rejects-undeclared-capability": needsNothing,
	"sep-2575-missing-capability-http-400":          needsNothing,
}

const needsNothing = "no call needs a capability: a question that the client cannot take is declined"

// optional lists the scenarios that apply though their revision does not require them.
var optional = map[string][]string{"2026-07-28": {
	"json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation",
	"tasks-lifecycle", "tasks-capability-negotiation", "tasks-wire-fields", "tasks-request-state-removal", "tasks-mrtr-input",
	"tasks-request-headers", "tasks-dispatch-and-envelope", "tasks-status-notifications", "tasks-required-task-error", "tasks-mrtr-composition",
}}

func runGateway() (passed, failed int, _ error) {
	build, err := harness.New()
	if err != nil {
		return 0, 0, err
	}
	defer build.Remove()
	url, stop, err := startGateway(build)
	if err != nil {
		return 0, 0, err
	}
	defer stop()
	for _, revision := range revisions {
		scenarios, err := required(revision.name, "server")
		if err != nil || len(scenarios) == 0 {
			return 0, 0, fmt.Errorf("no server scenarios for %s: %w", revision.name, errors.Join(err, os.ErrNotExist))
		}
		results := filepath.Join(build.Dir, revision.name)
		output, ran := exec.Command("node", suite+"/dist/index.js", "server", "--url", url, "--requirements", revision.name, "--output-dir", results).CombinedOutput()
		if _, err := os.Stat(results); err != nil {
			return 0, 0, fmt.Errorf("the suite, which needs Node.js 22 or newer, did not run: %w\n%s", errors.Join(ran, err), output)
		}
		before, applied := passed, 0
		for _, scenario := range append(scenarios, optional[revision.name]...) {
			if reason := inapplicable[scenario]; reason != "" {
				fmt.Printf("skip %s %s: %s\n", revision.name, scenario, reason)
				continue
			}
			applied++
			if err := judge(filepath.Join(results, "server-"+scenario), slices.Collect(maps.Keys(excused))...); err != nil {
				failed++
				fmt.Printf("FAIL %s %s: %v\n", revision.name, scenario, err)
			} else {
				passed++
			}
		}
		fmt.Printf("%s: %d of the %d that apply\n", revision.name, passed-before, applied)
	}
	for _, check := range slices.Sorted(maps.Keys(excused)) {
		fmt.Printf("skip the check %s: %s\n", check, excused[check])
	}
	return passed, failed, nil
}

// startGateway puts mcprt serve between the suite's tools and the adapter, whose address it returns.
func startGateway(build harness.Build) (url string, stop func(), _ error) {
	const token = "conformance-4be1d07a93c5"
	upstream, home := httptest.NewServer(suiteTools()), filepath.Join(build.Dir, "home")
	config := fmt.Sprintf("[gateway]\nstop_timeout = '1s'\n[servers.%s]\nurl = %q\nallow_insecure_http = true\nsampling = true\n", integration, upstream.URL)
	cmd := exec.Command(build.Binary(), "serve", "--http", "0", "--json")
	cmd.Dir, cmd.Stderr, cmd.Env = home, os.Stderr, []string{"MCPRT_HOME=" + home, "MCPRT_GATEWAY_TOKEN=" + token}
	if err := errors.Join(build.MakeHome(home), os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600)); err != nil {
		return "", nil, err
	}
	// Some scenarios wait less than a second, which is too little to compile the guest.
	warm := exec.Command(build.Binary(), "call", integration, "test_simple_text")
	warm.Dir, warm.Env, warm.Stderr = cmd.Dir, cmd.Env, os.Stderr
	if err := warm.Run(); err != nil {
		return "", nil, err
	}
	url, err := harness.Serve(cmd)
	if err != nil {
		return "", nil, err
	}
	front := httptest.NewServer(adapter(url, token))
	return front.URL + "/mcp", func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
		front.Close()
		upstream.Close()
	}, nil
}
