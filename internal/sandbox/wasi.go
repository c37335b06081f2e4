package sandbox

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/tetratelabs/wazero"
)

// moduleConfig gives a guest the real clock, real randomness and an output.
// It has no arguments, variables, files or sockets, which is wazero's default.
// Sleep counts as the guest's own time.
func (r *run) moduleConfig(ctx context.Context) wazero.ModuleConfig {
	return wazero.NewModuleConfig().
		WithName("").
		WithStartFunctions().
		WithStdout(&r.output).
		WithStderr(&r.output).
		WithRandSource(rand.Reader).
		WithSysWalltime().
		WithSysNanotime().
		WithNanosleep(func(ns int64) {
			select {
			case <-time.After(time.Duration(ns)):
			case <-ctx.Done():
				abortIfDone(ctx)
			}
		})
}

// An output passes a guest's writes to the log, and keeps the first of them
// for the message if it crashes.
type output struct {
	ctx  context.Context
	log  io.Writer
	head []byte
}

func (o *output) Write(p []byte) (int, error) {
	abortIfDone(o.ctx)
	o.head = append(o.head, p[:min(len(p), 4*maxQuoted-len(o.head))]...)
	return o.log.Write(p)
}
