package runtime

import "github.com/mcprt/mcprt/internal/fault"

// An Error has these fields:
//
//	Kind       Kind            what went wrong, for programs
//	Message    string          the cause; it may quote a server or a guest
//	Hint       string          the fix, or ""
//	MayHaveRun bool            whether a tool call reached a server, or may have
//	Result     json.RawMessage the MCP result of a tool that reported failure, or nil
//
// Its method WithHint(format, args...) returns a copy with another hint.
type Error = fault.Error

// A Kind classifies an [Error]. It is itself an error, so that
// errors.Is(err, runtime.Denied) works. Its method Retryable reports whether a
// call that failed so is safe to repeat.
type Kind = fault.Kind

// The kinds of error. Transport, Timeout, Protocol and Capacity are given only
// if no tool can have run, so the call is safe to repeat.
const (
	ToolError        = fault.ToolError        // the tool or operation reported failure
	Usage            = fault.Usage            // the request is malformed
	Config           = fault.Config           // a config file or entry has a mistake
	NotFound         = fault.NotFound         // there is no such integration, tool or resource
	InvalidArguments = fault.InvalidArguments // the arguments do not fit the tool
	NotEnabled       = fault.NotEnabled       // the server is disabled or has no credentials
	Authorization    = fault.Authorization    // the server rejected the credentials
	Transport        = fault.Transport        // the server could not be reached
	Timeout          = fault.Timeout          // the server did not answer in time
	Protocol         = fault.Protocol         // the server does not speak MCP as it should
	Capacity         = fault.Capacity         // the server is limiting requests, or the pool is full
	Denied           = fault.Denied           // a filter, a restriction, a missing grant or a hook refused
	GuestFault       = fault.GuestFault       // the module is unusable, or crashed
	Limit            = fault.Limit            // a limit of time, memory, size or count was passed
	OutcomeUnknown   = fault.OutcomeUnknown   // a call was sent, and no answer came
	Cancelled        = fault.Cancelled        // the context was cancelled, or the runtime closed
)
