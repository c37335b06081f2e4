package guest

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
)

// A Kind classifies an [Error]. It is itself an error, for use with errors.Is.
type Kind string

// The kinds that a guest can meet. It may report the first four of its own
// accord; the host accepts the others only if it gave the guest one.
const (
	ToolError        Kind = "tool_error"
	InvalidArguments Kind = "invalid_arguments"
	NotFound         Kind = "not_found"
	GuestFault       Kind = "guest_fault"

	Config         Kind = "config"
	NotEnabled     Kind = "not_enabled"
	Authorization  Kind = "authorization"
	Transport      Kind = "transport"
	Timeout        Kind = "timeout"
	Protocol       Kind = "protocol"
	Capacity       Kind = "capacity"
	Denied         Kind = "denied"
	Limit          Kind = "limit"
	OutcomeUnknown Kind = "outcome_unknown"
)

// Error returns the kind as the ABI spells it.
func (k Kind) Error() string { return string(k) }

// An Error is a failed request to the host, or a tool that reported failure.
type Error struct {
	Kind    Kind
	Message string
	// MayHaveRun is true if the tool ran, or may have.
	MayHaveRun bool
	// Result is the whole MCP result of a tool that reported failure, or nil.
	Result JSON

	mention string // the end of Message, if that only describes Result
}

// Error returns e's Message.
func (e *Error) Error() string { return e.Message }

// Is reports whether target is e's Kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// A kinded error is a Kind or an *Error.
type kinded interface {
	error
	report() Error
}

func (k Kind) report() Error   { return Error{Kind: k} }
func (e *Error) report() Error { return *e }

// fail answers the host with an error.
func fail(err error) {
	report := Error{Kind: ToolError}
	if known, ok := errors.AsType[kinded](err); ok {
		report = known.report()
	}
	members := []Member{{"kind", Quote(string(report.Kind))}, {"message", Quote(err.Error())}}
	if report.mention != "" {
		members = append(members, Member{"mention", Quote(report.mention)})
	}
	host(outputError, Object(members...))
	if report.Result != nil {
		host(outputResult, report.Result)
	}
}

func panicText(p any) string {
	switch p := p.(type) {
	case error:
		return p.Error()
	case interface{ String() string }:
		return p.String()
	case string:
		return p
	case int:
		return strconv.Itoa(p)
	}
	return "with a value that is not text"
}

// logStack logs the stack of a panic that its caller has recovered. Each frame
// gets an entry, since the host's log puts an entry on one line.
func logStack() {
	const own = 3 // Callers, this function and the deferred one
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(own, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			Log("at " + frame.Function + " (" + frame.File + ":" + strconv.Itoa(frame.Line) + ")")
		}
	}
}
