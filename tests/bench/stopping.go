//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/runtime"
)

// stopping finds the longest that any hostile guest, under the default limits,
// keeps a call from returning after its deadline.
func (b *bench) stopping() {
	const memory, target = 256 << 20, 100 * time.Millisecond
	home := b.home("/")
	check(os.Mkdir(filepath.Join(home, "skills"), 0o700))
	rt := b.open(home)
	defer rt.Close()
	for _, kind := range []string{"native", "extism"} {
		var worst duration
		var culprit string
		for i, misdeed := range wasmtest.Misdeeds() {
			if misdeed.OnlyExtism && kind != "extism" {
				continue
			}
			name := fmt.Sprint(kind, i)
			check(os.WriteFile(filepath.Join(home, "skills", name+".wasm"), misdeed.Guest(kind == "extism", wasmtest.InCall, memory), 0o600))
			must(rt.Tools(ctx, name))
			for _, after := range []time.Duration{5, 20, 50, 120, 250} {
				if late := lateness(rt, name, after*time.Millisecond); late > worst {
					worst, culprit = late, misdeed.Name
				}
			}
		}
		row("Stopping a hostile "+kind+" guest, at worst ("+culprit+")", worst, "", "", "at most 100 ms", worst <= duration(target))
	}
}

func lateness(rt *runtime.Runtime, name string, after time.Duration) duration {
	ctx, cancel := context.WithTimeout(ctx, after)
	defer cancel()
	_, err := rt.Call(ctx, runtime.Request{Integration: name, Tool: "op"})
	if !errors.Is(err, runtime.Timeout) && !errors.Is(err, runtime.Limit) {
		panic(fmt.Sprint(name, " ended with: ", err))
	}
	deadline, _ := ctx.Deadline()
	return duration(time.Since(deadline))
}
