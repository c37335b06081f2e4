package guest

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"
)

// A Call names a tool to call.
type Call struct {
	// Server is the integration's own if it is empty.
	Server string
	Tool   string
	// Arguments is an object, or nil for none.
	Arguments JSON
}

func (c Call) request() JSON {
	return Object(Member{"server", Quote(c.Server)}, Member{"tool", Quote(c.Tool)}, Member{"arguments", c.Arguments})
}

// CallTool calls a tool and waits for it. A tool that reports failure gives an
// [*Error] of kind [ToolError].
func CallTool(call Call) (*Result, error) { return toolResult(ask(callTool, call.request())) }

// ListTools returns the array of MCP tool definitions that the guest may call
// on a server, or on its own if server is empty.
func ListTools(server string) (JSON, error) {
	result, err := ask(listTools, Object(Member{"server", Quote(server)}))
	return result.Get("tools"), err
}

// ReadResource returns the MCP result of reading uri from a server, or from
// the guest's own if server is empty.
func ReadResource(server, uri string) (JSON, error) {
	return ask(readResource, Object(Member{"server", Quote(server)}, Member{"uri", Quote(uri)}))
}

// Log writes a line to the host's log, which --verbose shows.
func Log(message string) { host(logMessage, []byte(message)) }

// Pause waits for a server's sake, as after a rate limit. Unlike time.Sleep,
// it does not use up the guest's compute time.
func Pause(d time.Duration) {
	host(waitAny, Object(Member{"ids", Array()}, Member{"timeout_ms", Int(min(max(0, d.Milliseconds()), 1<<32-1))}))
}

// A Pending is a call that has been started and not yet collected.
type Pending int64

// Start begins a call without waiting for it. If too many are pending, the
// error has the kind [Capacity]: wait for one, and try again.
func Start(call Call) (Pending, error) {
	result, err := ask(startCall, call.request())
	id, _ := result.Int()
	return Pending(id), err
}

// Wait collects whichever of the calls ends first. It returns that call, and
// what [CallTool] would have.
func Wait(calls ...Pending) (Pending, *Result, error) {
	var ids []JSON
	for _, call := range calls {
		ids = append(ids, Int(int64(call)))
	}
	reply := JSON(host(waitAny, Object(Member{"ids", Array(ids...)})))
	var id int64
	if bytes.HasPrefix(reply, []byte(`{"id":`)) {
		id, _ = reply.Get("id").Int()
	}
	result, err := toolResult(unwrap(reply))
	return Pending(id), result, err
}

// Cancel abandons the call. The tool may have run all the same.
func (p Pending) Cancel() { host(cancelCall, Object(Member{"id", Int(int64(p))})) }

// An Outcome is what one of several calls returned.
type Outcome struct {
	Result *Result
	Err    error
}

// CallAll makes the calls, as many at once as the host allows, and returns
// their outcomes in the same order.
func CallAll(calls []Call) []Outcome {
	outcomes := make([]Outcome, len(calls))
	pending := map[Pending]int{}
	for next := 0; next < len(calls) || len(pending) > 0; {
		if next < len(calls) {
			id, err := Start(calls[next])
			if err == nil {
				pending[id] = next
			}
			if !errors.Is(err, Capacity) || len(pending) == 0 {
				outcomes[next].Err = err
				next++
				continue
			}
		}
		id, result, err := Wait(slices.Collect(maps.Keys(pending))...)
		outcomes[pending[id]] = Outcome{result, err}
		delete(pending, id)
	}
	return outcomes
}

// A function is one that the host offers.
type function int

const (
	callTool function = iota
	listTools
	readResource
	startCall
	waitAny
	cancelCall
	logMessage
	outputJSON
	outputText
	outputNote
	outputResult
	outputError
	getSettings
	getState
	setState
	deleteState
	listState
	swapState
)

func ask(f function, request JSON) (JSON, error) { return unwrap(host(f, request)) }

// unwrap opens a reply. The host puts "result" last and adds no space, so a
// large one is sliced out without being scanned.
func unwrap(reply JSON) (JSON, error) {
	const key, head = `"result":`, len(`{"id":9223372036854775807,"result":`)
	if at := bytes.Index(reply[:min(len(reply), head)], []byte(key)); at >= 0 {
		return reply[at+len(key) : len(reply)-1], nil
	}
	failure := reply.Get("error")
	return nil, &Error{
		Kind: Kind(failure.Get("kind").Text()), Message: failure.Get("message").Text(), MayHaveRun: failure.Get("may_have_run").Bool(),
	}
}
