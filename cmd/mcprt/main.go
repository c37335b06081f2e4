// Command mcprt calls the tools of MCP servers through sandboxed integrations.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// repeatWindow is how long a second signal is taken for a copy of the first. timeout(1) sends
// its signal twice, and a launcher may forward a signal that its child has received already.
const repeatWindow = 250 * time.Millisecond

func main() {
	delayFirstCollection()
	os.Exit(run(os.Args[1:]))
}

// delayFirstCollection lets the heap reach 16 MB, and not 4 MB, before garbage is first
// collected. Most commands end before that. With the usual setting, collecting is a third of a
// first run's time. The first collection frees garbage, whose cleanup restores that setting.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual, garbage := debug.SetGCPercent(400), new([64]byte)
		runtime.AddCleanup(garbage, func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

func run(args []string) int {
	ctx, stop := notifyContext(repeatWindow)
	defer stop()
	a := newApp()
	defer a.closeStores()
	root := a.rootCommand()
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = a.out.err
	}
	if err == nil {
		return 0
	}
	failure := a.report(cmd, args, err)
	if got, ok := errors.AsType[signalled](context.Cause(ctx)); ok && failure.Kind == fault.Cancelled {
		return 128 + int(got.Signal)
	}
	return exitCode(failure.Kind)
}

func exitCode(kind fault.Kind) int {
	switch kind {
	case fault.Usage, fault.Config, fault.NotFound, fault.InvalidArguments:
		return 2
	case fault.NotEnabled, fault.Authorization:
		return 3
	case fault.Transport, fault.Timeout, fault.Protocol, fault.Capacity:
		return 4
	case fault.Denied:
		return 5
	case fault.GuestFault, fault.Limit:
		return 6
	case fault.OutcomeUnknown:
		return 7
	default:
		return 1
	}
}

// signalled is the cause of a context that a signal ended.
type signalled struct{ syscall.Signal }

func (s signalled) Error() string { return s.String() }

// notifyContext returns a context that ends at the first signal to stop. A second signal ends
// the process, once the window has passed.
func notifyContext(window time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case got := <-signals:
			number, _ := got.(syscall.Signal)
			cancel(signalled{number})
		case <-ctx.Done():
			return
		}
		time.Sleep(window)
	}()
	return ctx, func() { cancel(nil) }
}
