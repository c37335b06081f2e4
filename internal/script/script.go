// Package script runs JavaScript that calls integrations, and describes their tools
// to whoever writes it. It is the host's side of prelude.js, which is what a script sees.
//
// A script and its prelude are untrusted. The host keeps its own record of the calls and their
// errors, and only that record decides an error's kind, its hint and which calls have run.
package script

import (
	"context"
	_ "embed" // for the prelude
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

//go:embed locale.js
var localeJS string

//go:embed prelude.js
var preludeJS string

// Prelude is the JavaScript that the engine evaluates before any script. Its value is
// the value of its last statement, so prelude.js comes last.
var Prelude = localeJS + preludeJS

// gracePeriod is how long the calls under way get to finish once a script has ended.
// Nobody can tell whether a cancelled call ran.
const gracePeriod = 2 * time.Second

const maxSource = 32 * bytesize.MiB

// A Job is one run of a script.
type Job struct {
	// Name is what errors call the source.
	Name, Source string
	// Host serves the script's calls and listings. Their Server is an integration's name.
	Host host.Host
	// Globals names every integration that gets a global, usable or not.
	Globals []string
	// Enabled returns the integrations that can be used, without connecting to any.
	Enabled func() []string
	// Lease pays for the script's memory. It may be nil.
	Lease *quota.Lease
	// Limits has no zero field.
	Limits policies.Limits
	// RaiseLimit is the fix for passing one of the Limits.
	RaiseLimit fault.Fix
	// Console, unless nil, receives each message that the script prints.
	Console func(text string)
}

// Run runs a script in an engine that was compiled with [Prelude] and [Functions].
// No call is under way once it has returned.
func Run(ctx context.Context, engine *sandbox.Module, job Job) (host.Result, error) {
	if len(job.Source) > int(maxSource) {
		return host.Result{}, fault.New(fault.Limit, "%s is over the limit of %s for a script", job.Name, maxSource)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, job.Limits.RunTimeout,
		fault.New(fault.Limit, "the script took longer than its run_timeout of %s", job.Limits.RunTimeout).WithFix(job.RaiseLimit))
	defer cancel()

	r := newRun(ctx, job)
	_, err := engine.Run(ctx, sandbox.Invocation{Input: r.input(), Host: r.serve, Setup: r.serve, Log: io.Discard, Limits: job.Limits, Lease: job.Lease, Subject: "the script"})
	sent, notices := r.requests.End(gracePeriod)
	r.lastReply.Release()
	if failure := r.failure(err); failure != nil {
		return host.Result{}, fault.AfterCalls(fault.WithNotices(failure, notices), sent)
	}
	r.value.Calls, r.value.Notices = sent, notices
	return *r.value, nil
}

// code returns the source as the engine gets it.
func (r *run) code() string {
	if rest, ok := strings.CutPrefix(r.Source, "#!"); ok {
		return "//" + rest
	}
	return r.Source
}

func (r *run) input() []byte {
	input, _ := rawjson.Marshal(struct { // plain fields always encode
		Source  string    `json:"source"`
		Globals []string  `json:"globals"`
		Seed    [4]uint32 `json:"seed"`
	}{
		r.code(),
		slices.DeleteFunc(append([]string{}, r.Globals...), func(name string) bool { return !isGlobal(name) }),
		[4]uint32{rand.Uint32(), rand.Uint32(), rand.Uint32(), rand.Uint32() | 1},
	})
	return input
}
