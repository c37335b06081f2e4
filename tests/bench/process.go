//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// home returns a new home whose server "bench" is at the given path of ours.
func (b *bench) home(path string) string {
	home := must(os.MkdirTemp(b.build.Dir, "home-"))
	config := fmt.Sprintf("[servers.bench]\nurl = %q\nallow_insecure_http = true\nheaders = { Authorization = %q }\n", b.url+path, "Bearer "+token)
	check(os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))
	return home
}

// run returns a measurement of a command, whose output must hold want.
func (b *bench) run(home, want string, command ...string) func() harness.Usage {
	return func() harness.Usage {
		var output bytes.Buffer
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = b.build.Dir, &output, os.Stderr
		cmd.Env = []string{"HOME=" + home, "MCPRT_HOME=" + home, "PATH=" + os.Getenv("PATH")}
		usage := must(b.build.Measure(cmd))
		if !bytes.Contains(output.Bytes(), []byte(want)) {
			panic(fmt.Sprintf("%s printed %.200q", command, &output))
		}
		return usage
	}
}

func (b *bench) mcprt(home, want string, args ...string) func() harness.Usage {
	return b.run(home, want, append([]string{b.build.Binary()}, args...)...)
}

// usage is the medians of several runs.
type usage struct {
	time   duration
	memory megabytes
}

// usages runs each command once unmeasured, and then both in turn.
func usages(rounds int, ours, theirs func() harness.Usage) (a, b usage) {
	summary := func(runs []harness.Usage) usage {
		var times []duration
		var peaks []megabytes
		for _, run := range runs[1:] {
			times, peaks = append(times, duration(run.Time)), append(peaks, megabytes(run.PeakBytes))
		}
		return usage{median(times), median(peaks)}
	}
	one, other := alternate(1+rounds, ours, theirs)
	return summary(one), summary(other)
}

func (b *bench) process() {
	home := b.home("/")
	config := filepath.Join(home, "mcporter.json")
	check(os.WriteFile(config, fmt.Appendf(nil, `{"imports":[],"mcpServers":{"bench":{"baseUrl":%q,"headers":{"Authorization":%q}}}}`, b.url, "Bearer "+token), 0o600))
	script := must(filepath.Abs("tests/bench/node_modules/mcporter/dist/cli.js"))
	mcporter := b.run(home, "hello", "node", script, "--config", config, "call", "bench.echo", "text=hello")
	call := func(home string) func() harness.Usage {
		return b.mcprt(home, "hello", "call", "bench.echo", "text=hello")
	}

	ours, theirs := usages(21, call(home), mcporter)
	faster(12, "One-shot call, caches warm", ours.time, "mcporter", theirs.time)
	atMost(0.5, "Its peak memory", ours.memory, "mcporter", theirs.memory)
	ours, theirs = usages(9, func() harness.Usage { return call(b.home("/"))() }, mcporter)
	atMost(1.5, "One-shot call, first ever run", ours.time, "mcporter", theirs.time)
}
