package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// modernProtocol is the first revision without sessions, and sessionProtocol the last with them.
const modernProtocol, sessionProtocol = "2026-07-28", "2025-11-25"

const methodCall, methodListen, methodCancelled = "tools/call", "subscriptions/listen", "notifications/cancelled"

// A message is what routing needs of a request's body.
type message struct {
	members, params rawjson.Object // nil unless the body is one JSON object
	id              json.RawMessage
	method          string
}

// parseMessage refuses only a member that is given twice: the gateway would check the
// first, and the SDK would act on the last. The SDK finds all other mistakes.
func parseMessage(body []byte) (message, error) {
	members, err := rawjson.Parse(body)
	if err != nil {
		members = nil
	}
	m := message{members: members, id: members.Get("id"), method: rawjson.Text(members.Get("method"))}
	m.params, _ = rawjson.Parse(members.Get("params"))
	if name := cmp.Or(repeated(m.members), repeated(m.params)); name != "" {
		return m, fmt.Errorf("the request has %.40q twice", name)
	}
	return m, nil
}

// repeated returns a name that an object has twice, or "".
func repeated(object rawjson.Object) string {
	seen := map[string]bool{}
	for _, m := range object {
		if seen[m.Name] {
			return m.Name
		}
		seen[m.Name] = m.Name != ""
	}
	return ""
}

// isRequest is false of answers and notices, and true of a batch.
func (m message) isRequest() bool { return m.members == nil || m.id != nil && m.method != "" }

// resumes reports whether the message goes on with a call that asked a question, or became a task.
func (m message) resumes() bool {
	return rawjson.Text(m.params.Get("requestState")) != "" || strings.HasPrefix(m.method, "tasks/")
}

// capabilities returns those that a 2026-07-28 request declares, or nil if they cannot be read.
func (m message) capabilities() *mcp.ClientCapabilities {
	return readCapabilities(rawjson.At(m.params.Get("_meta"), mcp.MetaKeyClientCapabilities))
}

func readCapabilities(encoded json.RawMessage) *mcp.ClientCapabilities {
	var declared *struct {
		mcp.ClientCapabilities
		Roots *mcp.RootCapabilities `json:"roots"` // the SDK's own field cannot say that there are none
	}
	if json.Unmarshal(encoded, &declared) != nil || declared == nil {
		return nil
	}
	declared.RootsV2 = declared.Roots
	return &declared.ClientCapabilities
}

// errorResponse encodes an error for the request of the given id, which may be nil.
func errorResponse(id json.RawMessage, code int64, text string) []byte {
	response, _ := rawjson.Marshal(struct { // all of it is valid
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{"2.0", id, jsonrpc.Error{Code: code, Message: text}})
	return response
}

// A rawResult is sent as it is written, with the _meta that the SDK gives it.
type rawResult struct {
	mcp.ResultBase
	members rawjson.Object
}

// complete returns a final result, as a revision of the protocol wants it.
func complete(protocol string, members rawjson.Object) *rawResult {
	members = members.Without("resultType")
	if protocol >= modernProtocol {
		members = append(members, rawjson.Member{Name: "resultType", Value: json.RawMessage(`"complete"`)})
	}
	return &rawResult{members: members}
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if len(r.Meta) == 0 {
		return r.members.JSON(), nil
	}
	meta, err := rawjson.Marshal(r.Meta)
	return r.signed(meta), err
}

// signed returns the result with the members of signature in its _meta.
func (r *rawResult) signed(signature json.RawMessage) json.RawMessage {
	if own, _ := rawjson.Parse(r.members.Get("_meta")); own != nil {
		added, _ := rawjson.Parse(signature)
		for _, m := range added {
			own = own.With(m.Name, m.Value)
		}
		signature = own.JSON()
	}
	return r.members.With("_meta", signature).JSON()
}

// cacheable returns a list or a resource with the hints that 2026-07-28 requires. Another caller may get another answer.
func cacheable(protocol string, members rawjson.Object) *rawResult {
	ttl := members.Get("ttlMs")
	members = members.Without("ttlMs", "cacheScope")
	if !decodes[uint32](ttl) {
		ttl = json.RawMessage("0")
	}
	if protocol >= modernProtocol {
		members = append(members, rawjson.Member{Name: "ttlMs", Value: ttl}, rawjson.Member{Name: "cacheScope", Value: json.RawMessage(`"private"`)})
	}
	return complete(protocol, members)
}

// rawParams are sent as they are written.
type rawParams struct {
	mcp.ParamsBase
	json json.RawMessage
}

func (p *rawParams) MarshalJSON() ([]byte, error) { return p.json, nil }

// protocolError returns a failure as the error of a request that has no result to carry it.
func protocolError(failure error) *jsonrpc.Error {
	e := fault.From(failure, fault.Transport)
	refusal := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: render.Explain(e)}
	if slices.Contains([]fault.Kind{fault.NotFound, fault.Denied, fault.InvalidArguments, fault.Usage}, e.Kind) {
		refusal.Code = jsonrpc.CodeInvalidParams
	}
	return refusal
}

func invalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
