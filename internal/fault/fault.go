// Package fault defines the one error type that crosses package boundaries: a
// kind for programs, a message for people, and a fix that each front end words for its reader.
package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Kind classifies an error. It is itself an error, so that
// errors.Is(err, fault.Denied) works.
type Kind string

// The kinds. Their strings are part of the command line's output and of the
// guest ABI.
const (
	ToolError        Kind = "tool_error"
	Usage            Kind = "usage"
	Config           Kind = "config"
	NotFound         Kind = "not_found"
	InvalidArguments Kind = "invalid_arguments"
	NotEnabled       Kind = "not_enabled"
	Authorization    Kind = "authorization"
	Transport        Kind = "transport"
	Timeout          Kind = "timeout"
	Protocol         Kind = "protocol"
	Capacity         Kind = "capacity"
	Denied           Kind = "denied"
	GuestFault       Kind = "guest_fault"
	Limit            Kind = "limit"
	OutcomeUnknown   Kind = "outcome_unknown"
	Cancelled        Kind = "cancelled"
)

func (k Kind) Error() string { return string(k) }

// Retryable reports whether k promises that no tool has run.
func (k Kind) Retryable() bool {
	return k == Transport || k == Timeout || k == Protocol || k == Capacity
}

// IsRetryable reports whether err has such a kind, as the error of an outage does.
func IsRetryable(err error) bool { return err != nil && From(err, Config).Kind.Retryable() }

// An Error says what went wrong and what to do about it. This package changes only
// copies, so one Error may be shared between goroutines.
type Error struct {
	Kind Kind
	// Message names the cause. It may quote a server or a guest.
	Message string
	Fix     Fix
	// MayHaveRun is true if a tool call reached a server, or may have.
	MayHaveRun bool
	// Result is the whole MCP result of a tool that reported failure, or nil.
	Result json.RawMessage
	// Said is what the guest said of that result, without all that the host adds to Message.
	Said string
	// Rule names the rule or the setting behind a denial, in a few words, or is "".
	Rule string
	// Approval is the id of a denied request that a person can still approve, or "".
	Approval string

	cause   error
	calls   []Call
	notices []string
}

// New returns an error of the given kind. The format may use %w.
func New(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), cause: errors.Unwrap(err)}
}

// Withhold returns an error for a failure of the application's own code, whose text
// may hold anything. That text goes where no guest or model sees it.
func Withhold(kind Kind, message string, cause error) *Error {
	return &Error{Kind: kind, Message: message, Fix: Fix{ForProgram: cause.Error()}, cause: cause}
}

// From returns the *Error in err's chain. A context's error becomes Cancelled
// or Timeout, and any other the fallback kind.
func From(err error, fallback Kind) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, context.Canceled):
		return &Error{Kind: Cancelled, Message: "cancelled", cause: err}
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Kind: Timeout, Message: "the caller's deadline passed", cause: err}
	}
	return New(fallback, "%w", err)
}

// Interrupted returns the reason why ctx, which must be done, has ended.
func Interrupted(ctx context.Context) *Error {
	if e, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
		return e
	}
	return From(ctx.Err(), Cancelled)
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is e's kind: a [Kind], or the public type of the same name.
func (e *Error) Is(target error) bool {
	_, isKind := target.(interface{ Retryable() bool })
	return isKind && target.Error() == string(e.Kind)
}

// AsPublic is set by package runtime, which declares the public error type and so cannot
// be imported here. With it, errors.As finds that type in the errors of package auth too.
var AsPublic = func(*Error, any) bool { return false }

// As serves errors.As.
func (e *Error) As(target any) bool { return AsPublic(e, target) }

// Unwrap returns the underlying error, if there is one.
func (e *Error) Unwrap() error { return e.cause }

// MarshalJSON returns the error as --json prints it.
func (e *Error) MarshalJSON() ([]byte, error) {
	return rawjson.Marshal(struct {
		Kind       Kind   `json:"kind"`
		Message    string `json:"message"`
		Hint       string `json:"hint"`
		MayHaveRun bool   `json:"may_have_run"`
		Approval   string `json:"approval,omitempty"`
	}{e.Kind, e.Message, e.Hint(), e.MayHaveRun, e.Approval})
}

// WithRule returns e as the work of the named rule.
func (e *Error) WithRule(rule string) *Error {
	c := *e
	c.Rule = rule
	return &c
}

// In returns e with its message prefixed by the place where it happened.
func In(e *Error, place string) *Error {
	c := *e
	c.Message = place + ": " + e.Message
	return &c
}

// Wrap is [In] for any error, which it takes as [From] does.
func Wrap(err error, fallback Kind, place string) *Error { return In(From(err, fallback), place) }

// AfterSend returns e as it must be reported once a tool may have run. A kind
// that invites a retry becomes OutcomeUnknown.
func AfterSend(e *Error) *Error {
	c := *e
	c.MayHaveRun = true
	if c.Kind.Retryable() {
		c.Kind = OutcomeUnknown
		const check = "a tool may have run; check at the server before you repeat the call"
		c.Fix.Advice = join("; ", check, e.Fix.Advice)
		if e.Fix.ForProgram != "" {
			c.Fix.ForProgram = join("; ", check, e.Fix.ForProgram)
		}
	}
	return &c
}

// WithNotices returns e with the host's notices on the calls that led to it, each on a
// line of the message.
func WithNotices(e *Error, notices []string) *Error {
	c := *e
	for _, notice := range notices {
		if !slices.Contains(c.notices, notice) {
			c.Message, c.notices = c.Message+"\n"+notice, append(slices.Clip(c.notices), notice)
		}
	}
	return &c
}

// Notices returns those that [WithNotices] added to e.
func Notices(e *Error) []string { return e.notices }

// Excerpt shortens untrusted text to at most limit characters and an ellipsis,
// for use in a message.
func Excerpt(text string, limit int) string {
	for i := range text {
		if limit == 0 {
			return text[:i] + "…"
		}
		limit--
	}
	return text
}
