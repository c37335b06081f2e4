// Package script runs JavaScript that calls integrations, and describes their tools
// to whoever writes it. It is the host's side of prelude.js, which is what a script sees.
//
// A script and its prelude are untrusted. The host keeps its own record of the calls
// and their errors, and takes the kind, the hint and what has run from that alone.
package script

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the prelude
	"encoding/hex"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// Prelude is the JavaScript that the engine evaluates before any script.
//
//go:embed prelude.js
var Prelude string

// maxSource bounds a script.
const maxSource = 32 * bytesize.MiB

// Integrations is what a script can reach. It must be safe for concurrent use.
type Integrations interface {
	// Names returns every integration that gets a global, usable or not.
	Names() []string
	// Enabled returns those that can be used, without connecting to any.
	Enabled() []string
	// Tools returns the tools of one that may be called.
	Tools(ctx context.Context, integration string) ([]Tool, error)
	// Call runs a tool. With raw, the value is its whole MCP result.
	Call(ctx context.Context, integration, tool string, arguments json.RawMessage, raw bool) (Value, error)
}

// A Value is valid JSON or, if that is nil, text.
type Value struct {
	JSON json.RawMessage
	Text string
	// Calls are those that were sent to get the value, and Notices what the host must
	// tell its caller of them.
	Calls   []fault.Call
	Notices []string
}

// A Job is one run of a script.
type Job struct {
	// Name is what errors call the source.
	Name, Source string
	Integrations Integrations
	// Limits has no zero field.
	Limits policies.Limits
	// RaiseLimit is the hint for passing one of Limits.
	RaiseLimit string
	// Console, unless nil, receives each message that the script prints.
	Console func(text string)
}

// Run runs a script in an engine that was compiled with [Prelude] and [Functions].
// No call is under way once it has returned. Its memory is charged to the lease of ctx, if any.
func Run(ctx context.Context, engine *sandbox.Module, job Job) (Value, error) {
	if len(job.Source) > int(maxSource) {
		return Value{}, fault.New(fault.Limit, "%s is over the limit of %s for a script", job.Name, maxSource)
	}
	digest := sha256.Sum256([]byte(job.Source))
	ctx, cancel := context.WithTimeoutCause(audit.WithScript(ctx, hex.EncodeToString(digest[:])), job.Limits.RunTimeout,
		fault.New(fault.Limit, "the script took longer than its run_timeout of %s", job.Limits.RunTimeout).WithHint("%s", job.RaiseLimit))
	defer cancel()

	h := newHost(ctx, job)
	_, err := engine.Run(ctx, sandbox.Invocation{Input: h.input(), Host: h.serve, Setup: h.serve, Log: io.Discard, Limits: job.Limits, Subject: "the script"})
	h.calls.end()
	h.lastReply.Release()
	sent, notices := h.calls.account()
	if failure := h.failure(err); failure != nil {
		return Value{}, fault.AfterCalls(fault.WithNotices(failure, notices), sent)
	}
	h.value.Calls, h.value.Notices = sent, notices
	return *h.value, nil
}

// code returns the source as the engine gets it.
func (h *host) code() string {
	source := strings.TrimPrefix(h.Source, "\uFEFF")
	if rest, ok := strings.CutPrefix(source, "#!"); ok {
		return "//" + rest
	}
	return source
}

func (h *host) input() []byte {
	input, _ := rawjson.Marshal(struct { // plain fields always encode
		Source  string    `json:"source"`
		Globals []string  `json:"globals"`
		Seed    [4]uint32 `json:"seed"`
	}{
		h.code(),
		slices.DeleteFunc(append([]string{}, h.Integrations.Names()...), func(name string) bool { return !isGlobal(name) }),
		[4]uint32{rand.Uint32(), rand.Uint32(), rand.Uint32(), rand.Uint32() | 1},
	})
	return input
}
