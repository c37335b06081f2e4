// Package script runs JavaScript that calls integrations, and describes their tools
// to whoever writes it. It is the host's side of prelude.js, which is what a script sees.
//
// A script and its prelude are untrusted. The host keeps its own record of the calls and their
// errors, and only that record decides an error's kind, its hint and which calls have run.
package script

import (
	"context"
	_ "embed" // for the prelude
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/bytesize"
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

// A Job is one run of a script or a skill.
type Job struct {
	// Name is what errors call the source.
	Name, Source string
	// Skill, unless nil, runs in place of a Source, in the module from [Skill.In].
	Skill *Skill
	// Arguments is a JSON object: a script's args, or the request that a skill is to serve.
	Arguments json.RawMessage
	// Parsers is shared by all scripts.
	Parsers Parsers
	// Saved, unless nil, returns the value of the saved result that a marker names.
	Saved func(marker string) (host.Result, error)
	// Host serves the calls and listings. A script's name an integration as their Server. If Host
	// is nil, a skill has no permissions.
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
	// Now, unless nil, gives the script the time of day.
	Now func() time.Time
	// Random, unless nil, fills a buffer with the script's random bytes.
	Random func([]byte)
}

// Run runs a script in an engine that was compiled with [Prelude] and [Functions].
// No call is under way once it has returned.
func Run(ctx context.Context, engine *sandbox.Module, job Job) (host.Result, error) {
	if len(job.Source) > int(maxSource) {
		return host.Result{}, fault.New(fault.Limit, "%s is over the limit of %s for a script", job.Name, maxSource)
	}
	limited := deadline.New(ctx, job.Limits.RunTimeout, func() error {
		return fault.New(fault.Limit, "%s took longer than its run_timeout of %s", job.subject(), job.Limits.RunTimeout).WithFix(job.RaiseLimit)
	})
	defer limited.Stop()

	r := newRun(limited, job)
	_, err := engine.Run(limited, sandbox.Invocation{Input: r.input(), Host: r.serve, Setup: r.serve, Log: io.Discard, Limits: job.Limits, Lease: job.Lease, Now: job.Now, Subject: job.subject()})
	sent, notices := r.requests.End(gracePeriod)
	r.lastReply.Release()
	if failure := r.failure(err); failure != nil && job.Skill != nil && len(sent) == 0 { // a guest's failure names calls only if there were some
		return host.Result{}, fault.WithNotices(failure, notices)
	} else if failure != nil {
		return host.Result{}, fault.AfterCalls(fault.WithNotices(failure, notices), sent)
	}
	r.value.Calls, r.value.Notices = sent, notices
	return *r.value, nil
}

// subject is what errors call the code.
func (j *Job) subject() string {
	if j.Skill != nil {
		return "the integration"
	}
	return "the script"
}

// input returns what the prelude's start takes, which has the form of a reply.
func (r *run) input() []byte {
	globals, _ := json.Marshal(slices.DeleteFunc(append([]string{}, r.Globals...), func(name string) bool { return !isGlobal(name) })) // strings always encode
	arguments := r.Arguments
	if arguments == nil {
		arguments = json.RawMessage("{}")
	}
	return fmt.Appendf(nil, `{"globals":%s,"form":%q}`+"\n%s", globals, formOf(arguments), arguments)
}
