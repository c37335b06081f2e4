//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

const smallMemory, processLimit = 16 << 20, 150e6

// confined calls a guest under a memory limit of 16 MiB, and checks the peak of
// the whole process. It returns the exit code and what was printed.
func (u *user) confined(wasm []byte, computeTimeout string, args ...string) (int, string) {
	u.Helper()
	u.write("skills/bad.wasm", string(wasm))
	u.write("config.toml", "[integrations.bad]\nmemory = '16MiB'\ncompute_timeout = '"+computeTimeout+"'\n")
	var output bytes.Buffer
	cmd := u.command(append([]string{"call", "bad"}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	usage, _ := build.Measure(cmd)
	if usage.PeakBytes == 0 || usage.PeakBytes > processLimit {
		u.Errorf("the process took %d MB", usage.PeakBytes/1e6)
	}
	return cmd.ProcessState.ExitCode(), output.String()
}

func TestNoGuestEscapesItsLimits(t *testing.T) {
	places := []string{"a call", "describe", "initialization", "a start function"}
	anywhere := []string{"a loop", "endless recursion", "filling memory", "growing a table", "sleep"}
	for _, misdeed := range wasmtest.Misdeeds() {
		for kind, extism := range map[string]bool{"native": false, "extism": true} {
			for place, where := range places {
				if misdeed.OnlyExtism && !extism || place > 0 && !slices.Contains(anywhere, misdeed.Name) {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/%s", misdeed.Name, kind, where), func(t *testing.T) {
					code, said := newUser(t).confined(misdeed.Guest(extism, wasmtest.Place(place), smallMemory), "300ms", "op")
					stopped := strings.Contains(said, "compute_timeout of 300ms") || misdeed.EndsItself != "" && strings.Contains(said, misdeed.EndsItself)
					if code != 6 || !stopped {
						t.Errorf("exit %d: %.300s", code, said)
					}
				})
			}
		}
	}
}

func TestNoAnswerTakesTheProcessPastItsBound(t *testing.T) {
	// Each note is a MiB of the text.
	for args, want := range map[string]int{
		"text=a notes:=14": 0, "text=a notes:=14 --json": 0, "text=a notes:=28 --json": 6,
		"text=\x01 notes:=1": 0, "text=\x01 notes:=1 --json": 0, "text=\x01 notes:=14": 6,
	} {
		t.Run(args, func(t *testing.T) {
			u := newUser(t)
			wasm, err := os.ReadFile(built("probe.wasm"))
			u.check(err)
			if code, said := u.confined(wasm, "10s", append([]string{"shout"}, strings.Fields(args)...)...); code != want {
				t.Errorf("exit %d: %.300q", code, said)
			}
		})
	}
}

// largest returns, within an eighth, the largest n that is allowed.
func largest(allowed func(n int) bool) int {
	n := 1
	for allowed(2 * n) {
		n *= 2
	}
	for step := n / 2; step >= max(1, n/8); step /= 2 {
		if allowed(n + step) {
			n += step
		}
	}
	return n
}

func TestAModuleIsCompiledWithinTheBoundOrRefused(t *testing.T) {
	const budget = 116 << 20 // what the sandbox allows under this limit
	for name, module := range wasmtest.Costly() {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			n := largest(func(n int) bool {
				_, err := meter.Rewrite(module(n).Bytes(), meter.Options{Budget: budget})
				return err == nil
			})
			// Whatever it does when it runs, it gets as far as that.
			if code, said := u.confined(module(n).Bytes(), "100ms", "op"); code != 6 || !strings.Contains(said, "describing itself") {
				t.Errorf("with %d, exit %d: %.300s", n, code, said)
			}
			code, said := u.confined(module(2*n).Bytes(), "100ms", "op")
			if code != 6 || !strings.Contains(said, " to compile") && !strings.Contains(said, "more than") {
				t.Errorf("with %d, exit %d: %.300s", 2*n, code, said)
			}
		})
	}
}
