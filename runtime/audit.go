package runtime

import (
	"context"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
)

// An AuditEntry is one decision on a request to a server. It holds no argument values.
type AuditEntry struct {
	// Time is when the request was made.
	Time time.Time `json:"time"`
	// Identity is the account's key, or else [Options.Identity].
	Identity    string `json:"identity"`
	Integration string `json:"integration"`
	// SHA256 is the digest of the guest that asked, or "" if none ran.
	SHA256 string `json:"sha256"`
	// Script is the digest of the script that called the integration, or "".
	Script string `json:"script,omitempty"`
	Server string `json:"server"`
	// Action is "call", "list" or "read".
	Action string `json:"action"`
	// Tool is the tool's name, or "".
	Tool string `json:"tool"`
	// Decision is "denied" if a rule or a tool set refused the request, or else "allowed".
	Decision string `json:"decision"`
	// Outcome is "pending", "ok", or the [Kind] of the request's error.
	Outcome  string        `json:"outcome"`
	Duration time.Duration `json:"-"`
}

// MarshalJSON returns the entry as a line of audit.jsonl.
func (e AuditEntry) MarshalJSON() ([]byte, error) { return audit.Entry(e).MarshalJSON() }

// auditSink returns [Options.Audit] as the core calls it.
func (o *Options) auditSink() audit.Sink {
	record := o.Audit
	if record == nil {
		return nil
	}
	return func(ctx context.Context, e audit.Entry) (func(audit.Entry), error) {
		finish, err := record(ctx, AuditEntry(e))
		if finish == nil {
			return nil, err
		}
		return func(e audit.Entry) { finish(AuditEntry(e)) }, err
	}
}
