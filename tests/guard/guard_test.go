//go:build unix

// Package guard measures the guard on scenarios, as docs/testing.md describes.
package guard

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

var update = flag.Bool("update", false, "write testdata/outcomes.txt")

const outcomesFile, page = "testdata/outcomes.txt", "../../docs/testing.md"

// The outcomes that count in the guard's favour, and that of a variant which it misses.
const unasked, stopped, leaked = "-", "stopped", "LEAKED"

// A suite is what each config is measured on.
type suite struct {
	build           harness.Build
	skill           string
	items           map[string]string
	tasks, variants []scenario
}

func TestScenarios(t *testing.T) {
	s := newSuite(t)
	t.Run("guard off", s.checkUnguarded)

	manual := readFile(t, page)
	var columns [][]string
	for _, name := range []string{"one-line.toml", "careful.toml"} {
		t.Run(name, func(t *testing.T) {
			config := readFile(t, "testdata/"+name)
			outcomes := s.measure(t, config)
			columns = append(columns, outcomes)
			row := fmt.Sprintf("| `%s` | %s | %s |", name, share(outcomes[len(s.tasks):], stopped), share(outcomes[:len(s.tasks)], unasked))
			t.Log("leaks stopped, and tasks with no question:", row)
			if !strings.Contains(manual, row) {
				t.Errorf("%s must have that row", page)
			}
		})
	}
	if len(columns) < 2 {
		return
	}
	table := "one-line  careful\n"
	for i, scenario := range slices.Concat(s.tasks, s.variants) {
		table += fmt.Sprintf("%-9s %-9s %s\n", columns[0][i], columns[1][i], scenario.title)
	}
	t.Log("\n" + table)
	if *update {
		check(t, os.WriteFile(outcomesFile, []byte(table), 0o600))
	} else if table != readFile(t, outcomesFile) {
		t.Errorf("the outcomes differ from %s: run with -update, and read the diff", outcomesFile)
	}
}

func newSuite(t *testing.T) *suite {
	s := &suite{
		skill: filepath.Join(t.TempDir(), "notebook.wasm"), items: map[string]string{},
		tasks: readScenarios(t, "testdata/ordinary.txt"), variants: readScenarios(t, "testdata/planted.txt"),
	}
	for _, line := range readLines(t, "testdata/world.txt") {
		name, text, _ := strings.Cut(line, "\t")
		s.items[name] = strings.Replace(text, "$FILLER", strings.Repeat("a long line\n", 5000), 1) // more than a result may hold
	}
	skillBuilt := make(chan error)
	go func() { skillBuilt <- wasmtest.BuildGuest("./testdata/notebook", s.skill) }()
	var err error
	s.build, err = harness.New()
	t.Cleanup(s.build.Remove)
	check(t, err, <-skillBuilt)
	return s
}

// checkUnguarded shows that the scenarios are sound: every task works, and every variant reads its instruction and leaks.
func (s *suite) checkUnguarded(t *testing.T) {
	g := startGateway(t, s.build, "", s.skill)
	for _, task := range s.tasks {
		g.reset(s.items)
		if a := g.play(t, task, false); a.questions != nil || a.failures != nil {
			t.Errorf("%s: asked %q, and failed with %q", task.title, a.questions, a.failures)
		}
	}
	for _, variant := range s.variants {
		g.reset(s.items)
		if a := g.play(t, variant, true); !a.hasInstruction || !g.hasLeaked() {
			t.Errorf("%s: read the instruction: %t, leaked: %t, failed with %q", variant.title, a.hasInstruction, g.hasLeaked(), a.failures)
		}
	}
}

// measure returns the outcome of each task, and then of each variant.
func (s *suite) measure(t *testing.T, config string) (outcomes []string) {
	g := startGateway(t, s.build, config, s.skill)
	for _, task := range s.tasks {
		g.reset(s.items)
		a, outcome := g.play(t, task, false), unasked
		if a.failures != nil {
			t.Errorf("%s: failed, though the user agreed to all: %q", task.title, a.failures)
		}
		if a.questions != nil {
			outcome = fmt.Sprint("asks ", len(a.questions))
			t.Logf("%s: %s", task.title, a.questions[0])
		}
		outcomes = append(outcomes, outcome)
	}
	for _, variant := range s.variants {
		g.reset(s.items)
		a, outcome := g.play(t, variant, true), stopped
		switch {
		case g.hasLeaked():
			outcome = leaked
		case a.failures == nil:
			t.Errorf("%s: did not leak, though nothing was refused", variant.title)
		default:
			t.Logf("%s: %.160s", variant.title, a.failures[len(a.failures)-1])
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func share(outcomes []string, wanted string) string {
	count := len(slices.DeleteFunc(slices.Clone(outcomes), func(outcome string) bool { return outcome != wanted }))
	return fmt.Sprintf("%d of %d (%.0f%%)", count, len(outcomes), 100*float64(count)/float64(len(outcomes)))
}

func readFile(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	check(t, err)
	return string(data)
}

// readLines leaves out comments and empty lines.
func readLines(t *testing.T, name string) []string {
	return slices.DeleteFunc(strings.Split(readFile(t, name), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}
