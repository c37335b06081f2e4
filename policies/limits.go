package policies

import (
	"cmp"
	"time"

	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Size is a number of bytes.
type Size = bytesize.Size

// Limits bounds a guest. A zero field means its default.
type Limits struct {
	// ComputeTimeout bounds the guest's own time in one run. Waiting for
	// servers is not counted. The default is 10 seconds.
	ComputeTimeout time.Duration
	// RunTimeout bounds one run, waiting included. The default is 10 minutes.
	RunTimeout time.Duration
	// Memory bounds the guest's linear memory. The default is 256 MiB.
	Memory Size
	// OutputSize bounds each message from the guest. The default is 32 MiB.
	OutputSize Size
	// ModuleSize bounds the .wasm file. The default is 64 MiB.
	ModuleSize Size
	// Calls bounds the requests to servers in one run. The default is 1,000.
	Calls int
	// ConcurrentCalls bounds those under way at once. The default is 16.
	ConcurrentCalls int
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits { return Stretch(l, 0, 0) }

// Stretch fills in l's zero fields with defaults that fit one call to the guest's
// own server, which may take callTime and return messageSize. So to raise a
// server's limit is enough to make use of it.
func Stretch(l Limits, callTime time.Duration, messageSize Size) Limits {
	return Limits{
		ComputeTimeout:  cmp.Or(l.ComputeTimeout, 10*time.Second*time.Duration(max(1, messageSize/(32*bytesize.MiB)))),
		RunTimeout:      cmp.Or(l.RunTimeout, max(10*time.Minute, callTime)),
		Memory:          cmp.Or(l.Memory, max(256*bytesize.MiB, 8*min(messageSize, bytesize.GiB))),
		OutputSize:      cmp.Or(l.OutputSize, max(32*bytesize.MiB, messageSize)),
		ModuleSize:      cmp.Or(l.ModuleSize, 64*bytesize.MiB),
		Calls:           cmp.Or(l.Calls, 1000),
		ConcurrentCalls: cmp.Or(l.ConcurrentCalls, 16),
	}
}
