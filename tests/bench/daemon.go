//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

func (b *bench) daemon() {
	bare := filepath.Join(b.build.Dir, "bare")
	check(harness.GoBuild("github.com/mcprt/mcprt/tests/bench/bare", bare))

	home := b.home("/")
	b.mcprt(home, "Started", "daemon", "start", "--idle-timeout", "1m")()
	defer b.mcprt(home, "Stopped", "daemon", "stop")()
	call := b.mcprt(home, "hello", hello...)

	const quickRounds, slowRounds, largeRounds = 201, 21, 9
	ours, theirs := usages(quickRounds, call, b.run(home, "hello", bare, b.url, token, "hello"))
	atMost(2, "One-shot call through the daemon", ours.time, "a bare go-sdk program", theirs.time)

	ours, theirs = usages(slowRounds, call, b.mcporter("hello", hello...))
	faster(40, "The same call", ours.time, "mcporter", theirs.time)

	large := []string{"call", "bench.rows", "bytes=10485760"}
	ours, theirs = usages(largeRounds, b.mcprt(home, "null]}", large...), b.mcprt(b.home("/"), "null]}", large...))
	atMost(1.1, "A result of 10 MiB through the daemon", ours.time, "without it", theirs.time)

	// A command that cannot use the daemon still succeeds. The last may not be logged yet.
	log := must(os.ReadFile(filepath.Join(home, "daemon", "log")))
	if bytes.Count(log, []byte("outcome=ok")) < quickRounds+slowRounds+largeRounds+2 {
		panic("some calls did not go through the daemon")
	}
}
