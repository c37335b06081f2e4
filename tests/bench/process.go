//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// home returns a new home whose server "bench" is at the given path of ours.
func (b *bench) home(path string) string {
	home := must(os.MkdirTemp(b.build.Dir, "home-"))
	config := fmt.Sprintf("[servers.bench]\nurl = %q\nallow_insecure_http = true\nheaders = { Authorization = %q }\n", b.url+path, "Bearer "+token)
	check(os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))
	return home
}

// run returns a measurement of a command, whose output must have want in its last MiB.
func (b *bench) run(home, want string, command ...string) func() harness.Usage {
	return func() harness.Usage {
		file := must(os.Create(filepath.Join(b.build.Dir, "output"))) // mcporter cuts short what it writes to a pipe
		defer file.Close()
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = b.build.Dir, file, os.Stderr
		cmd.Env = []string{"HOME=" + home, "MCPRT_HOME=" + home, "PATH=" + os.Getenv("PATH")}
		usage := must(b.build.Measure(cmd))
		if output := must(os.ReadFile(file.Name())); !bytes.Contains(output[max(0, len(output)-1<<20):], []byte(want)) {
			panic(fmt.Sprintf("%s printed %.200q", command, output))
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

// requireNode ends the program unless the PATH has a Node.js that mcporter supports. With an older one, the ratios differ.
func requireNode() {
	const oldest = 24
	version, _ := exec.Command("node", "--version").Output() // a failure leaves no version
	var major int
	if _, err := fmt.Sscanf(string(version), "v%d", &major); err != nil || major < oldest {
		fmt.Fprintf(os.Stderr, "mcporter needs Node.js %d or newer, and the PATH has %s\nput such a node first on the PATH, or leave out the groups process, large and daemon with -only\n",
			oldest, cmp.Or(strings.TrimSpace(string(version)), "none"))
		os.Exit(2)
	}
}

// mcporter returns a measurement of mcporter, with the same server as a home of ours has.
func (b *bench) mcporter(want string, args ...string) func() harness.Usage {
	home := b.home("/")
	config := filepath.Join(home, "mcporter.json")
	check(os.WriteFile(config, fmt.Appendf(nil, `{"imports":[],"mcpServers":{"bench":{"baseUrl":%q,"headers":{"Authorization":%q}}}}`, b.url, "Bearer "+token), 0o600))
	script := must(filepath.Abs("tests/bench/node_modules/mcporter/dist/cli.js"))
	return b.run(home, want, append([]string{"node", script, "--config", config}, args...)...)
}

var hello = []string{"call", "bench.echo", "text=hello"}

func (b *bench) process() {
	ours, theirs := usages(21, b.mcprt(b.home("/"), "hello", hello...), b.mcporter("hello", hello...))
	faster(50, "One-shot call, caches warm", ours.time, "mcporter", theirs.time)
	atMost(0.5, "Its peak memory", ours.memory, "mcporter", theirs.memory)
	ours, theirs = usages(9, func() harness.Usage { return b.mcprt(b.home("/"), "hello", hello...)() }, b.mcporter("hello", hello...))
	faster(10, "One-shot call, first ever run", ours.time, "mcporter", theirs.time)
}

func (b *bench) large() {
	const size = 10_000_000
	for _, form := range []struct{ name, work string }{{asText, "10 MB of JSON in text"}, {asBoth, "10 MB as text with structured content"}} {
		call := []string{"call", "bench.rows", fmt.Sprint("bytes=", size), "as=" + form.name}
		ours, theirs := usages(7, b.mcprt(b.home("/"), "null]}", call...), b.mcporter("null", call...))
		faster(3, form.work, ours.time, "mcporter", theirs.time)
		atMost(6, "Its peak memory", ours.memory, "the MCP result", megabytes(len(must(json.Marshal(resultOf(rowsOf(size), form.name))))))
	}
}
