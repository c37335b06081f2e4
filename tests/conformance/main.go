//go:build linux

// Command conformance runs the official MCP client suite against the driver, and
// judges each of its scenarios, the optional ones too. "make conformance" runs it. With
// -gateway it runs the server suite against mcprt serve, as "make interop" does.
//
// The suite's own verdict is not enough: it ignores the client's exit code, and
// passes some scenarios for a client that does nothing.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const suite = "tests/conformance/node_modules/@modelcontextprotocol/conformance"

// revisions gives how many scenarios each requires, so that none can go missing.
var revisions = []struct {
	name     string
	required int
}{{"2026-07-28", 32}, {"2025-11-25", 18}}

const noSkills = "mcprt does not speak the skills extension: it never asks for skills/list, and loads no skill from a server"

// unmet gives the reason for each optional scenario that does not pass.
var unmet = map[string]string{
	"sep-2640-client-no-prefetch":        noSkills,
	"sep-2640-client-verify-digest":      noSkills,
	"sep-2640-client-verify-size":        noSkills,
	"sep-2640-client-verify-frontmatter": noSkills,
}

func main() {
	if len(os.Args) != 2 {
		fail(errors.New("usage: conformance DRIVER | -gateway"))
	}
	run := func() (int, int, error) { return runAll(os.Args[1]) }
	if os.Args[1] == "-gateway" {
		run = runGateway
	} else if code, isolated := isolate(); isolated {
		os.Exit(code)
	}
	passed, failed, err := run()
	if err != nil {
		fail(err)
	}
	if fmt.Printf("%d passed, %d failed\n", passed, failed); failed > 0 {
		os.Exit(1)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, "conformance:", err)
	os.Exit(1)
}

func runAll(driver string) (passed, failed int, _ error) {
	dir, err := os.MkdirTemp("", "mcprt-conformance-")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	// All scenarios start at once. One runs first, so that they find the guest compiled.
	if err := runSuite(driver, dir, "warm", "--scenario", "tools_call"); err != nil {
		return 0, 0, err
	}
	optional, err := clientScenarios()
	if err != nil {
		return 0, 0, err
	}
	for _, revision := range revisions {
		scenarios, err := required(revision.name, "client")
		if err == nil && len(scenarios) != revision.required {
			err = fmt.Errorf("%s requires %d scenarios, not %d", revision.name, len(scenarios), revision.required)
		}
		if err = errors.Join(err, runSuite(driver, dir, revision.name, "--requirements", revision.name)); err != nil {
			return 0, 0, err
		}
		before := passed
		for _, scenario := range scenarios {
			if err := judge(filepath.Join(dir, revision.name, scenario)); err != nil {
				failed++
				fmt.Printf("FAIL %s %s: %v\n", revision.name, scenario, err)
			} else {
				passed++
			}
		}
		fmt.Printf("%s: %d of %d\n", revision.name, passed-before, len(scenarios))
		optional = slices.DeleteFunc(optional, func(scenario string) bool { return slices.Contains(scenarios, scenario) })
	}
	before := passed
	for _, scenario := range optional {
		switch err, reason := judgeOptional(driver, dir, scenario), unmet[scenario]; {
		case err == nil && reason == "":
			passed++
		case err == nil:
			failed++
			fmt.Printf("FAIL optional %s: it passes, but is listed as unmet\n", scenario)
		case reason != "":
			fmt.Printf("UNMET optional %s: %s\n", scenario, reason)
		default:
			failed++
			fmt.Printf("FAIL optional %s: %v\n", scenario, err)
		}
	}
	fmt.Printf("optional: %d of %d\n", passed-before, len(optional))
	return passed, failed, nil
}

// clientScenarios returns every client scenario that the suite has.
func clientScenarios() (scenarios []string, _ error) {
	output, err := exec.Command("node", suite+"/dist/index.js", "list", "--client").Output()
	for line := range strings.Lines(string(output)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "-" {
			scenarios = append(scenarios, words[1])
		}
	}
	if len(scenarios) == 0 {
		return nil, errors.Join(errors.New("the suite listed no scenarios"), err)
	}
	return scenarios, nil
}

// judgeOptional judges a scenario under each revision that ran it. If no revision did, it runs the scenario alone.
func judgeOptional(driver, dir, scenario string) (err error) {
	ran := false
	for _, revision := range revisions {
		if verdict := judge(filepath.Join(dir, revision.name, scenario)); !errors.Is(verdict, errNotRun) {
			ran, err = true, errors.Join(err, verdict)
		}
	}
	if ran {
		return err
	}
	if err := runSuite(driver, dir, "optional", "--scenario", scenario); err != nil {
		return err
	}
	return judge(filepath.Join(dir, "optional", scenario))
}

// runSuite fails only if the suite left no results.
func runSuite(driver, dir, results string, args ...string) error {
	cache, results := filepath.Join(dir, "cache"), filepath.Join(dir, results)
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	cmd := exec.Command("node", append([]string{suite + "/dist/index.js", "client", "--command", driver, "--output-dir", results}, args...)...)
	cmd.Env = append(os.Environ(), "DRIVER_CACHE="+cache)
	output, ran := cmd.CombinedOutput()
	if _, err := os.Stat(results); err != nil {
		return fmt.Errorf("the suite, which needs Node.js 22 or newer, did not run: %w\n%s", errors.Join(ran, err), output)
	}
	return nil
}

// required reads the list under "client:" or "server:" in the suite's file for a revision.
func required(revision, side string) (scenarios []string, _ error) {
	text, err := os.ReadFile(filepath.Join(suite, "requirements", revision+".yaml"))
	_, list, _ := strings.Cut(string(text), "\n"+side+":\n")
	for line := range strings.Lines(list) {
		if name, listed := strings.CutPrefix(line, "  - "); listed {
			scenarios = append(scenarios, strings.TrimSpace(name))
		} else if line[0] > '#' { // the next key
			break
		}
	}
	return scenarios, err
}

var errNotRun = errors.New("it did not run")

type check struct{ ID, Status, ErrorMessage string }

// judge demands a passed check of the scenario's own, and no failure or warning
// but of the excused checks.
func judge(prefix string, excused ...string) error {
	folders, _ := filepath.Glob(prefix + "-20??-??-??T*")
	if len(folders) != 1 {
		return errNotRun
	}
	var checks []check
	text, err := os.ReadFile(filepath.Join(folders[0], "checks.json"))
	if err = errors.Join(err, json.Unmarshal(text, &checks)); err != nil {
		return err
	}
	for _, c := range checks {
		if (c.Status == "FAILURE" || c.Status == "WARNING") && !slices.Contains(excused, c.ID) {
			err = errors.Join(err, fmt.Errorf("%s: %s: %s", c.Status, c.ID, c.ErrorMessage))
		}
	}
	if !slices.ContainsFunc(checks, func(c check) bool { return c.Status == "SUCCESS" && !strings.HasPrefix(c.ID, "wire-schema") }) {
		err = errors.Join(err, errors.New("no check passed"))
	}
	if said, _ := os.ReadFile(filepath.Join(folders[0], "stderr.txt")); err != nil && len(said) > 0 {
		err = fmt.Errorf("%w\nthe driver said: %s", err, said)
	}
	return err
}
