package runtime

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/mcprt/mcprt/internal/fault"
)

// An Error says what went wrong, and what to do about it.
type Error struct {
	// Kind says what went wrong, for programs.
	Kind Kind `json:"kind"`
	// Message names the cause. It may quote a server or a guest.
	Message string `json:"message"`
	// Hint names the fix, or is "". It is for you, and may name this package's options and
	// methods. A model that is given the error reads only what its user could act on.
	Hint string `json:"hint"`
	// MayHaveRun is true if a tool call reached a server, or may have.
	MayHaveRun bool `json:"may_have_run"`
	// Result is the MCP result of a tool that reported failure, or nil.
	Result json.RawMessage `json:"-"`
	// Approval is the id by which [Runtime.Approve] can let the call be made, or "".
	Approval string `json:"approval,omitempty"`

	made *fault.Error // nil in an Error that a program has made
}

// Error returns the message alone.
func (e *Error) Error() string { return e.Message }

// Is reports whether target is e's [Kind].
func (e *Error) Is(target error) bool { return target == e.Kind || target == fault.Kind(e.Kind) }

// Unwrap returns the underlying error, if there is one.
func (e *Error) Unwrap() error { return cmp.Or(e.made, &fault.Error{}).Unwrap() }

// WithHint returns a copy of e with another hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}

// As lets mcprt read an Error that a program gives it. Programs need not call it.
func (e *Error) As(target any) bool {
	into, ok := target.(**fault.Error)
	if !ok {
		return false
	}
	c := *cmp.Or(e.made, &fault.Error{})
	if e.Hint != c.Hint() {
		c.Fix = fault.Fix{Advice: e.Hint}
	}
	if e.Message != c.Message {
		c.Said = e.Message
	}
	c.Kind, c.Message, c.MayHaveRun, c.Result, c.Approval = fault.Kind(e.Kind), e.Message, e.MayHaveRun, e.Result, e.Approval
	*into = &c
	return true
}

func init() {
	fault.AsPublic = func(e *fault.Error, target any) bool {
		into, ok := target.(**Error)
		if ok {
			*into = publicError(e)
		}
		return ok
	}
}

// publicError returns nil for nil.
func publicError(e *fault.Error) *Error {
	if e == nil {
		return nil
	}
	return &Error{Kind(e.Kind), e.Message, e.Hint(), e.MayHaveRun, e.Result, e.Approval, e}
}

// public returns an error of the core as an [*Error], and nil for nil.
func public(err error) error {
	if err == nil {
		return nil
	}
	return publicError(fault.From(err, fault.Config))
}

// A Kind classifies an [Error]. It is itself an error, so that
// errors.Is(err, runtime.Denied) works.
type Kind string

// Error returns the kind as the command line spells it, such as "not_found".
func (k Kind) Error() string { return string(k) }

// Retryable reports whether a call that failed with this kind is safe to repeat.
func (k Kind) Retryable() bool { return fault.Kind(k).Retryable() }

// The kinds of error. Transport, Timeout, Protocol and Capacity are given only
// if no tool can have run, so the call is safe to repeat.
const (
	ToolError        = Kind(fault.ToolError)        // the tool or operation reported failure
	Usage            = Kind(fault.Usage)            // the request is malformed
	Config           = Kind(fault.Config)           // a config file or entry has a mistake
	NotFound         = Kind(fault.NotFound)         // there is no such integration, tool or resource
	InvalidArguments = Kind(fault.InvalidArguments) // the arguments do not fit the tool
	NotEnabled       = Kind(fault.NotEnabled)       // the server is disabled or has no credentials
	Authorization    = Kind(fault.Authorization)    // the server rejected the credentials
	Transport        = Kind(fault.Transport)        // the server could not be reached
	Timeout          = Kind(fault.Timeout)          // the server did not answer in time
	Protocol         = Kind(fault.Protocol)         // the server does not speak MCP as it should
	Capacity         = Kind(fault.Capacity)         // the server is limiting requests, or the pool is full
	Denied           = Kind(fault.Denied)           // a filter, a rule, a missing grant, a hook or a person refused
	GuestFault       = Kind(fault.GuestFault)       // the module is unusable, or crashed
	Limit            = Kind(fault.Limit)            // a limit of time, memory, size or count was passed
	OutcomeUnknown   = Kind(fault.OutcomeUnknown)   // a call was sent, and no answer came
	Cancelled        = Kind(fault.Cancelled)        // the context was cancelled, or the runtime closed
)
