package runtime

import (
	"context"
	"time"

	"github.com/mcprt/mcprt/internal/audit"
)

// An AuditEntry is one decision on a request to a server.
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
	// Action is "call", "list", "read", or another action of the audit log.
	Action string `json:"action"`
	// Tool is the tool's name, or "".
	Tool string `json:"tool"`
	// Decision is "denied" if a rule or a tool set refused the request, or else "allowed".
	Decision string `json:"decision"`
	// Outcome is "pending", "ok", or the [Kind] of the request's error.
	Outcome  string        `json:"outcome"`
	Duration time.Duration `json:"-"`

	// Session, Call and Parent are ids. The requests of one operation share a Call. Parent is
	// the Call of the script that made the call, or "".
	Session string `json:"session,omitempty"`
	Call    string `json:"call,omitempty"`
	Parent  string `json:"parent,omitempty"`
	// Client is the calling program, as it names itself, or "".
	Client string `json:"client,omitempty"`
	// Operation is the integration's own operation that made the request, or "".
	Operation string `json:"operation,omitempty"`
	// Rule is the rule or the setting that decided, and By the person who did. Either may be "".
	Rule string `json:"rule,omitempty"`
	By   string `json:"by,omitempty"`
	// Approval is the id of the approval that the request waits for or has used, or "".
	Approval string `json:"approval,omitempty"`
	// Arguments is JSON, and Source a script's text. Both are scrubbed and bounded, and are ""
	// unless arguments are to be recorded.
	Arguments string `json:"-"`
	Source    string `json:"source,omitempty"`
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
