package upstream

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An answer is a server's response to a request, or the failure that takes its place.
type answer struct {
	jsonrpc.Response
	head resultHead
	// scrubbed is true if the transport has had to remove a secret itself.
	scrubbed bool
	// mayBeLog is true of an error with neither a jsonrpc member nor an id.
	mayBeLog bool
}

func failedAnswer(id jsonrpc.ID, err error) *answer {
	return &answer{Response: jsonrpc.Response{ID: id, Error: err}}
}

// A resultHead is what the client itself needs of a result.
type resultHead struct {
	resultType                   string
	requestState, structured     json.RawMessage
	inputRequests                rawjson.Object
	isError, hasTask, hasContent bool
}

// isTask reports whether the result only says that a task has begun, in either era's form.
func (head *resultHead) isTask() bool {
	return head.resultType == "task" || head.hasTask && !head.hasContent
}

// add takes note of one member of the result. It treats a member of the wrong type as absent.
func (head *resultHead) add(m rawjson.Member) bool {
	switch m.Name {
	case "resultType":
		head.resultType = rawjson.Text(m.Value)
	case "requestState":
		if m.Value[0] == '"' {
			head.requestState = m.Value
		}
	case "structuredContent":
		head.structured = m.Value
	case "isError":
		head.isError = string(m.Value) == "true"
	case "task":
		head.hasTask = m.Value[0] == '{'
	case "content":
		head.hasContent = m.Value[0] == '['
	case "inputRequests":
		head.inputRequests, _ = rawjson.Parse(m.Value)
	}
	return true
}

// decodeMessage returns an *answer or a *jsonrpc.Request. A result may be large, so it is
// checked in one pass and is not copied. The SDK decodes every other kind of message.
func decodeMessage(data []byte) (jsonrpc.Message, error) {
	var version string
	var results int
	a := &answer{}
	err := rawjson.ScanNested(data, "result", a.head.add, func(m rawjson.Member) bool {
		switch m.Name {
		case "jsonrpc":
			version = rawjson.Text(m.Value)
		case "id":
			a.ID = parseID(m.Value)
		case "result":
			a.Result, results = m.Value, results+1
		}
		return m.Name != "method" && m.Name != "error"
	})
	if err != nil || version != "2.0" || !a.ID.IsValid() || rawjson.Depth(a.Result) >= maxDepth {
		msg, err := jsonrpc.DecodeMessage(data)
		response, ok := msg.(*jsonrpc.Response)
		if !ok {
			return msg, err
		}
		a.Response, results = *response, 0
	}
	if results != 1 { // the result was repeated, or the SDK has decoded it
		a.head = resultHead{}
		_ = rawjson.Scan(a.Result, a.head.add)
	}
	return a, nil
}
