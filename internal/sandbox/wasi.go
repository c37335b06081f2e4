package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/sys"
)

// This is all the WASI that a guest has: clocks, randomness and an output. It
// is not wazero's, which keeps a table of descriptors that one run could change
// for the next, and lets one call work for as long as the guest's lengths say.

const wasiModule = "wasi_snapshot_preview1"

type errno uint32

const (
	success       errno = 0
	badDescriptor errno = 8
	badAddress    errno = 21
	invalid       errno = 28
)

// maxList bounds the buffers of one write, and the subscriptions of one poll.
const maxList = 1024

type wasiCall struct {
	ctx context.Context
	run *run
	memory
	args []uint64
}

const (
	twoArguments  = "(i32, i32) -> (i32)"
	fourArguments = "(i32, i32, i32, i32) -> (i32)"
)

var wasi = map[string]struct {
	typ   string
	serve func(wasiCall) errno
}{
	"args_get":          {twoArguments, wasiCall.nothing},
	"args_sizes_get":    {twoArguments, wasiCall.noSizes},
	"environ_get":       {twoArguments, wasiCall.nothing},
	"environ_sizes_get": {twoArguments, wasiCall.noSizes},
	"clock_res_get":     {twoArguments, func(c wasiCall) errno { return c.put64(c.args[1], uint64(time.Microsecond)) }},
	"clock_time_get":    {"(i32, i64, i32) -> (i32)", func(c wasiCall) errno { return c.put64(c.args[2], c.now(uint32(c.args[0]))) }},
	"fd_fdstat_get":     {twoArguments, wasiCall.describe},
	"fd_read":           {fourArguments, wasiCall.read},
	"fd_write":          {fourArguments, wasiCall.write},
	"poll_oneoff":       {fourArguments, wasiCall.poll},
	"proc_exit":         {"(i32) -> ()", func(c wasiCall) errno { panic(sys.NewExitError(uint32(c.args[0]))) }},
	"random_get":        {twoArguments, wasiCall.random},
	"sched_yield":       {"() -> (i32)", wasiCall.nothing},
}

// wasiType returns the type that a function must have, or "" if there is no such
// function. A function that always fails here may have any plausible type. For an
// implausible type, wasiType returns words that complete the hint "declare it as".
func wasiType(name, declared string) string {
	const longest = len("(i32, i32, i32, i32, i32, i64, i64, i32, i32) -> (i32)")
	area, _, _ := strings.Cut(name, "_")
	switch {
	case wasi[name].serve != nil:
		return wasi[name].typ
	case area != "fd" && area != "path" && area != "sock" && name != "proc_raise":
		return ""
	case len(declared) <= longest && strings.HasSuffix(declared, "-> (i32)") && !strings.ContainsAny(declared, "fv"):
		return declared
	}
	return "WASI preview 1 does"
}

func wasiFunction(name string) hostFunc {
	serve := wasi[name].serve
	return func(ctx context.Context, r *run, stack []uint64) {
		result := badDescriptor
		if serve != nil {
			result = serve(wasiCall{ctx, r, r.guestMemory(), stack})
		}
		stack[0] = uint64(result)
	}
}

// A memory is a guest's. Its addresses are the low 32 bits of an argument.
type memory []byte

func (m memory) at(ptr, size uint64) ([]byte, bool) {
	ptr = uint64(uint32(ptr))
	if size > uint64(len(m)) || ptr > uint64(len(m))-size {
		return nil, false
	}
	return m[ptr : ptr+size], true
}

func (m memory) put(ptr uint64, content []byte) errno {
	to, ok := m.at(ptr, uint64(len(content)))
	if !ok {
		return badAddress
	}
	copy(to, content)
	return success
}

var little = binary.LittleEndian

func (m memory) put32(ptr uint64, n uint32) errno { return m.put(ptr, little.AppendUint32(nil, n)) }
func (m memory) put64(ptr, n uint64) errno        { return m.put(ptr, little.AppendUint64(nil, n)) }

// list returns count items of the given size.
func (m memory) list(ptr, count, size uint64) ([]byte, errno) {
	count = uint64(uint32(count))
	if count > maxList {
		return nil, invalid
	}
	items, ok := m.at(ptr, count*size)
	if !ok {
		return nil, badAddress
	}
	return items, success
}

func (wasiCall) nothing() errno   { return success }
func (c wasiCall) noSizes() errno { return max(c.put32(c.args[0], 0), c.put32(c.args[1], 0)) }

// started is the zero of every clock but the real-time clock. It outlasts snapshots.
var started = time.Now().Add(-time.Second)

func (c wasiCall) now(clock uint32) uint64 {
	const realTime = 0
	if clock == realTime && c.run.Now != nil && c.run.initialized {
		return uint64(c.run.Now().UnixNano())
	} else if clock == realTime {
		return uint64(time.Now().UnixNano())
	}
	return uint64(time.Since(started))
}

// describe says that the standard streams are terminals, so that C flushes each line.
func (c wasiCall) describe() errno {
	const characterDevice, mayRead, mayWrite = 2, 1 << 1, 1 << 6
	if uint32(c.args[0]) > 2 {
		return badDescriptor
	}
	return c.put(c.args[1], []byte{0: characterDevice, 8: mayRead | mayWrite, 23: 0})
}

func (c wasiCall) read() errno {
	if uint32(c.args[0]) != 0 {
		return badDescriptor
	}
	return c.put32(c.args[3], 0)
}

func (c wasiCall) write() errno {
	const bufferSize = 8
	if descriptor := uint32(c.args[0]); descriptor != 1 && descriptor != 2 {
		return badDescriptor
	}
	buffers, failed := c.list(c.args[1], c.args[2], bufferSize)
	if failed != success {
		return failed
	}
	written := 0
	for buffer := range slices.Chunk(buffers, bufferSize) {
		text, ok := c.at(uint64(little.Uint32(buffer)), uint64(little.Uint32(buffer[4:])))
		if !ok {
			return badAddress
		}
		text = text[:min(len(text), math.MaxInt32-written)]
		c.run.print(text)
		written += len(text)
	}
	return c.put32(c.args[3], uint32(written))
}

func (c wasiCall) random() errno {
	buffer, ok := c.at(c.args[0], uint64(uint32(c.args[1])))
	if !ok {
		return badAddress
	}
	for piece := range slices.Chunk(buffer, 1<<20) {
		abortIfDone(c.ctx)
		if c.run.Random != nil && c.run.initialized {
			c.run.Random(piece)
		} else {
			_, _ = rand.Read(piece) // it never fails
		}
	}
	return success
}

// poll sleeps until the first subscription is due, which for a descriptor is at
// once. Sleep counts as the guest's own time.
func (c wasiCall) poll() errno {
	const subscriptionSize, eventSize, clockEvent, absolute = 48, 32, 0, 1
	subscriptions, failed := c.list(c.args[0], c.args[2], subscriptionSize)
	if failed != success {
		return failed
	} else if len(subscriptions) == 0 {
		return invalid
	}
	var events []byte
	soonest := uint64(math.MaxInt64)
	for s := range slices.Chunk(subscriptions, subscriptionSize) {
		event, kind, target, wait := make([]byte, eventSize), s[8], little.Uint32(s[16:]), uint64(0)
		copy(event, s[:8]) // the guest's own tag
		event[10] = kind
		if kind == clockEvent {
			wait = little.Uint64(s[24:])
			if s[40]&absolute != 0 {
				wait -= min(wait, c.now(target))
			}
		} else if target > 2 {
			event[8] = byte(badDescriptor)
		}
		if wait < soonest {
			soonest, events = wait, event
		} else if wait == soonest {
			events = append(events, event...)
		}
	}
	c.run.clock.Spend(func() {
		select {
		case <-time.After(time.Duration(soonest)):
		case <-c.ctx.Done():
		}
	})
	abortIfDone(c.ctx)
	return max(c.put(c.args[1], events), c.put32(c.args[3], uint32(len(events)/eventSize)))
}
