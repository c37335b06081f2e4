//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/runtime"
)

// A load is one amount of some work. Its time is taken embedded, where the start
// of a process cannot hide its growth, and its memory from the command line.
type load struct {
	home    string
	do      func(*runtime.Runtime)
	want    string
	command []string
}

func (b *bench) scale() {
	b.tenfold("A result of 30 MiB", "3 MiB", 3<<20, func(bytes int) load {
		do := func(rt *runtime.Runtime) { caller(rt, "rows", rows(bytes), bytes-100)() }
		return load{b.home("/"), do, "null]}", []string{"call", "bench.rows", "--args", rows(bytes)}}
	})
	b.tenfold("Listing 9,000 tools", "900", 900, func(tools int) load {
		do := func(rt *runtime.Runtime) {
			check(rt.Refresh(ctx, "bench"))
			atLeast(tools, must(rt.Tools(ctx, "bench")))
		}
		return load{b.home(fmt.Sprint("/", tools)), do, fmt.Sprint("tool_", tools-1), []string{"tools", "bench", "--refresh"}}
	})
	b.tenfold("Listing 1,000 skills", "100", 100, func(skills int) load {
		do := func(rt *runtime.Runtime) { atLeast(skills, rt.Integrations()) }
		return load{b.skilledHome(skills), do, fmt.Sprint("skill-", skills-1), []string{"list"}}
	})

	many, none := usages(41, b.mcprt(b.skilledHome(1000), "hello", hello...), b.mcprt(b.home("/"), "hello", hello...))
	atMost(1.05, "One-shot call beside 1,000 unused skills", many.time, "none", none.time)
}

func atLeast[T any](n int, list []T) {
	if len(list) < n {
		panic(fmt.Sprintf("%d items, of %d", len(list), n))
	}
}

func (b *bench) tenfold(work, tenth string, n int, prepare func(n int) load) {
	large, small := prepare(10*n), prepare(n)
	one, other := b.open(large.home), b.open(small.home)
	defer one.Close()
	defer other.Close()
	doLarge, doSmall := timed(func() { large.do(one) }), timed(func() { small.do(other) })
	alternate(2, doLarge, doSmall)
	more, less := medians(9, doLarge, doSmall)
	atMost(11, work+": time", more, tenth, less)
	most, least := usages(3, b.mcprt(large.home, large.want, large.command...), b.mcprt(small.home, small.want, small.command...))
	atMost(11, work+": peak memory", most.memory, tenth, least.memory)
}

// skilledHome has that many names for one Go guest.
func (b *bench) skilledHome(skills int) string {
	home := b.home("/")
	module := filepath.Join(home, "module")
	check(os.WriteFile(module, integrations.Operations(), 0o600), os.Mkdir(filepath.Join(home, "skills"), 0o700))
	for i := range skills {
		check(os.Link(module, filepath.Join(home, "skills", fmt.Sprintf("skill-%d.wasm", i))))
	}
	return home
}
