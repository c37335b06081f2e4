package upstream

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	methodInitialize   = "initialize"
	methodCallTool     = "tools/call"
	methodListTools    = "tools/list"
	methodReadResource = "resources/read"
	methodListen       = "subscriptions/listen"
	methodCancelled    = "notifications/cancelled"

	// maxDepth is how deeply a message may nest. It is the SDK's limit too.
	maxDepth = 1000
)

// params holds the parameters of every method that mcprt sends.
type params struct {
	Meta           mcp.Meta        `json:"_meta,omitempty"`
	Name           string          `json:"name,omitempty"`
	Arguments      json.RawMessage `json:"arguments,omitempty"`
	URI            string          `json:"uri,omitempty"`
	Cursor         *string         `json:"cursor,omitempty"`
	RequestState   json.RawMessage `json:"requestState,omitempty"`
	InputResponses json.RawMessage `json:"inputResponses,omitempty"`
	Notifications  json.RawMessage `json:"notifications,omitempty"`
}

// encodeRequest returns a request as one line of JSON. An id of 0 makes it a notification.
func encodeRequest(id int64, method string, params any) ([]byte, error) {
	return rawjson.Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int64  `json:"id,omitempty"`
		Method  string `json:"method"`
		Params  any    `json:"params,omitempty"`
	}{"2.0", id, method, params})
}

// decodeMessage decodes a message from a server. A result may be large, so it is returned as a
// slice of data, without a copy. The SDK decodes every other kind of message.
func decodeMessage(data []byte) (jsonrpc.Message, error) {
	var version string
	var response jsonrpc.Response
	err := rawjson.Scan(data, func(m rawjson.Member) bool {
		switch m.Name {
		case "jsonrpc":
			version = rawjson.Text(m.Value)
		case "id":
			response.ID = parseID(m.Value)
		case "result":
			response.Result = m.Value
		}
		return m.Name != "method" && m.Name != "error"
	})
	if err == nil && version == "2.0" && response.ID.IsValid() && rawjson.Depth(response.Result) < maxDepth {
		return &response, nil
	}
	return jsonrpc.DecodeMessage(data)
}

// damagedAnswer returns a failure for the request that an undecodable message answers, so that
// the request need not wait for its timeout. It returns nil if the message names no request.
func damagedAnswer(message []byte) *jsonrpc.Response {
	members, _ := rawjson.Parse(message)
	id := parseID(members.Get("id"))
	if members.Get("jsonrpc") == nil || members.Get("method") != nil || !id.IsValid() {
		return nil
	}
	return &jsonrpc.Response{ID: id, Error: fault.New(fault.Protocol, "the server's answer is not valid JSON-RPC, or nests too deeply")}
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

// numberOf returns the number in an id. It returns 0 for a string, which no request of ours has.
func numberOf(id jsonrpc.ID) int64 {
	number, _ := id.Raw().(int64)
	return number
}
