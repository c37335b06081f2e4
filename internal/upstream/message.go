package upstream

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	methodInitialize   = "initialize"
	methodCallTool     = "tools/call"
	methodListTools    = "tools/list"
	methodReadResource = "resources/read"
	methodGetPrompt    = "prompts/get"
	methodComplete     = "completion/complete"
	methodListen       = "subscriptions/listen"
	methodCancelled    = "notifications/cancelled"

	// maxDepth is how deeply a message may nest. It is the SDK's limit too.
	maxDepth = 1000
)

// params holds the parameters of every method that mcprt sends.
// Callers must give valid JSON: encode does not check it.
type params struct {
	Meta                                    rawjson.Object
	Name, URI, TaskID                       string
	Cursor                                  *string
	Arguments, RequestState, InputResponses json.RawMessage
	// Others holds the parameters that only one method has.
	Others rawjson.Object
}

// encode leaves out the parameters that are not set.
func (p *params) encode() json.RawMessage {
	members := make(rawjson.Object, 0, 4)
	add := func(name string, value json.RawMessage) {
		if len(value) > 0 {
			members = append(members, rawjson.Member{Name: name, Value: value})
		}
	}
	if len(p.Meta) > 0 {
		add("_meta", p.Meta.JSON())
	}
	if p.Name != "" {
		add("name", rawjson.String(p.Name))
	}
	if p.URI != "" {
		add("uri", rawjson.String(p.URI))
	}
	if p.TaskID != "" {
		add("taskId", rawjson.String(p.TaskID))
	}
	if p.Cursor != nil {
		add("cursor", rawjson.String(*p.Cursor))
	}
	add("arguments", p.Arguments)
	add("requestState", p.RequestState)
	add("inputResponses", p.InputResponses)
	return append(members, p.Others...).JSON()
}

// encodeRequest returns a request as one line of JSON. An id of 0 makes it a notification.
func encodeRequest(id int64, method string, params json.RawMessage) []byte {
	request := append(make([]byte, 0, 64+len(method)+len(params)), `{"jsonrpc":"2.0"`...)
	if id != 0 {
		request = strconv.AppendInt(append(request, `,"id":`...), id, 10)
	}
	request = rawjson.AppendString(append(request, `,"method":`...), method)
	if len(params) > 0 {
		request = append(append(request, `,"params":`...), rawjson.Compact(params)...)
	}
	return append(request, '}')
}

// damagedAnswer returns a failure for the request that an undecodable message answers, so that
// the request need not wait for its timeout. It returns nil if the message names no request.
func damagedAnswer(message []byte) *answer {
	members, _ := rawjson.Parse(message)
	id := parseID(members.Get("id"))
	if members.Get("jsonrpc") == nil || members.Get("method") != nil || !id.IsValid() {
		return nil
	}
	return failedAnswer(id, fault.New(fault.Protocol, "the server's answer is not valid JSON-RPC, or nests too deeply"))
}

// errorIn returns the JSON-RPC error in a message, even if the message has no id, or nil.
func errorIn(message []byte) *jsonrpc.Error {
	var envelope struct {
		Error *jsonrpc.Error `json:"error"`
	}
	if json.Unmarshal(message, &envelope) != nil || envelope.Error == nil || envelope.Error.Code == 0 {
		return nil
	}
	return envelope.Error
}

// cancelledBy returns the id of the request that msg cancels, or an ID that is not valid.
func cancelledBy(msg *jsonrpc.Request) jsonrpc.ID {
	if msg.Method != methodCancelled {
		return jsonrpc.ID{}
	}
	members, _ := rawjson.Parse(msg.Params)
	return parseID(members.Get("requestId"))
}

// parseID returns an ID that is not valid unless raw is an integer or a string.
func parseID(raw json.RawMessage) jsonrpc.ID {
	var value any = json.Number(raw)
	if bytes.HasPrefix(raw, []byte(`"`)) {
		value = rawjson.Text(raw)
	}
	id, _ := jsonrpc.MakeID(value)
	return id
}

// numberOf returns the number in an id. It returns 0 for a string.
func numberOf(id jsonrpc.ID) int64 {
	number, _ := id.Raw().(int64)
	return number
}
