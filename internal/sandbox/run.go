package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// maxQuoted bounds the guest's own text in an error message.
const maxQuoted = 300

// A Host serves a guest's host functions. It is called on the goroutine of the
// run. request is a view of the guest's memory, which is gone after the run. To
// wait for anything it uses clock, which lets another guest have the core. An error
// ends the run.
type Host func(ctx context.Context, function string, request []byte, clock *quota.Clock) (Reply, error)

// A Reply is a message for a guest, in pieces, so that a large result is not copied to be wrapped.
type Reply = [][]byte

// An Invocation is one run of a guest.
type Invocation struct {
	// Entry is the function to run in an Extism module.
	Entry string
	Input []byte
	// Host serves the guest once it is initialized, and Setup until then.
	Host, Setup Host
	// Log receives the guest's standard output and error. It must be quick,
	// however much it is given.
	Log    io.Writer
	Limits policies.Limits
	// Lease pays for the run's memory and its turns on the cores. It may be nil.
	Lease *quota.Lease
	// Leeway, unless nil, returns by how many bytes a message may pass Limits.OutputSize.
	Leeway func() int
	// Config, unless nil, returns a value of an Extism guest's config, or "" if the key is not set.
	Config func(ctx context.Context, key string) string
	// Now, unless nil, takes the place of the real-time clock once the guest is initialized.
	Now func() time.Time
	// Random, unless nil, takes the place of the system's randomness once the guest is initialized.
	Random func([]byte)
	// Subject is what errors call the guest. The default is "the integration".
	Subject string
}

// A Return is what an Extism function left behind. A native guest answers
// through host functions, and its Return is empty.
type Return struct {
	Code   uint32
	Output []byte
	Error  string
}

// A run is the state of one Invocation.
type run struct {
	Invocation
	stop     context.CancelCauseFunc
	clock    *quota.Clock
	memory   memoryBudget
	stack    bytesize.Size // the largest at any tick
	maxStack bytesize.Size
	printed  []byte

	initialized bool
	pending     Reply // the message that a native guest has yet to read

	variables     map[string]string // an Extism guest's
	variablesSize int

	js *jsRun // or nil, unless the guest is QuickJS
}

type runKey struct{}

// abortIfDone unwinds the guest's stack: wazero turns a panic in a host
// function into the error of the call.
func abortIfDone(ctx context.Context) {
	if err := ctx.Err(); err != nil {
		panic(err)
	}
}

// abort ends the run with err, from inside a host function.
func (r *run) abort(err error) {
	r.stop(err)
	panic(err)
}

// Run runs the guest once, from a clean state. It ends when the guest returns,
// a limit is passed or ctx is done.
func (m *Module) Run(ctx context.Context, in Invocation) (ret Return, err error) {
	in.Subject = cmp.Or(in.Subject, "the integration")
	r := &run{Invocation: in, maxStack: maxStack}
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	r.clock = quota.StartClock(ctx, in.Lease, in.Limits.ComputeTimeout, func() {
		r.stop(fault.New(fault.Limit, "%s ran for longer than its compute_timeout of %s", in.Subject, in.Limits.ComputeTimeout))
	})
	defer r.clock.Stop()
	r.memory = memoryBudget{
		ctx: ctx, left: min(uint64(in.Limits.Memory), maxMemory), reserve: m.reserve,
		lease: in.Lease.Part(), clock: r.clock, uncharged: m.uncharged,
	}
	defer r.memory.release()

	defer func() {
		// A lack of memory during instantiation arrives as a panic.
		if p := recover(); p != nil {
			if !r.memory.exceeded {
				panic(p)
			}
			err = errNoMemory
		}
		if err != nil {
			ret, err = Return{}, r.explain(ctx, err)
		}
	}()
	running := experimental.WithMemoryAllocator(ctx, &r.memory)
	return m.engine.run(experimental.WithSnapshotter(context.WithValue(running, runKey{}, r)), r)
}

// explain finds the reason behind the error with which a guest ended.
func (r *run) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}
	if r.memory.exceeded {
		return r.outOfMemory()
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	message := r.withPrinted(firstLine(strings.Replace(err.Error(), " (recovered by wazero)", "", 1)))
	failure := fault.New(fault.GuestFault, "%s crashed: %s", r.Subject, message)
	if strings.Contains(string(r.printed), "called before runtime initialization") {
		return failure.WithHint("build it with: %s", goBuild)
	}
	return failure
}

// withPrinted adds the first line that the guest printed to a message about its end.
func (r *run) withPrinted(message string) string {
	if said := firstLine(string(r.printed)); said != "" {
		return message + ", after printing: " + said
	}
	return message
}

func (r *run) outOfMemory() error {
	return fault.New(fault.Limit, "%s needs more than its memory limit of %s", r.Subject, r.Limits.Memory)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return fault.Excerpt(line, maxQuoted)
}

// checkSize refuses a message from the guest that is over the limit.
func (r *run) checkSize(size uint64) error {
	limit := uint64(r.Limits.OutputSize)
	if size > limit && (r.Leeway == nil || size > limit+uint64(r.Leeway())) {
		return fault.New(fault.Limit, "%s sent a message of %d bytes, over its max_output_size of %s", r.Subject, size, r.Limits.OutputSize)
	}
	return nil
}

// checkMessage is checkSize from inside a host function.
func (r *run) checkMessage(size uint64) {
	if err := r.checkSize(size); err != nil {
		r.abort(err)
	}
}

// call serves one of the functions of [Options].
func (r *run) call(ctx context.Context, function string, request []byte) Reply {
	host := r.Host
	if !r.initialized {
		host = r.Setup
	}
	reply, err := host(ctx, function, request, r.clock)
	if err != nil {
		r.abort(err)
	}
	abortIfDone(ctx)
	return reply
}

// guestMemory is empty if the guest has none.
func (r *run) guestMemory() memory {
	if n := len(r.memory.memories); n > 0 {
		return r.memory.memories[n-1].data
	}
	return nil
}

// print logs what the guest wrote, and keeps the start for the message if it crashes.
func (r *run) print(text []byte) {
	r.printed = append(r.printed, text[:min(len(text), 4*maxQuoted-len(r.printed))]...)
	_, _ = r.Log.Write(text)
}

func outOfBounds(function string) error {
	return fault.New(fault.GuestFault, "the guest gave %s an address outside its memory", function)
}
