package gateway

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// The SDK can only decode a client's answer into its own types, which round numbers and drop
// fields. So it is given a placeholder, with the answer as text in its _meta.

const rawAnswerKey = "mcprt/answer"

// wrapAnswers puts a placeholder in place of each answer in the message, and reports whether there is one.
func (m *message) wrapAnswers() (changed bool) {
	if result := m.members.Get("result"); m.method == "" && isFormOrSample(result) {
		m.members = m.members.With("result", placeholderFor(result))
		return true
	} else if m.method == methodUpdateTask { // its params have a type of our own
		return false
	}
	answers, _ := rawjson.Parse(m.params.Get("inputResponses"))
	for i, answer := range answers {
		if isFormOrSample(answer.Value) {
			answers[i].Value, changed = placeholderFor(answer.Value), true
		}
	}
	if changed {
		m.params = m.params.With("inputResponses", answers.JSON())
		m.members = m.members.With("params", m.params.JSON())
	}
	return changed
}

// isFormOrSample is false of roots. Those are left to the SDK, so that equal roots have equal JSON.
func isFormOrSample(answer json.RawMessage) bool {
	return rawjson.At(answer, "action") != nil || rawjson.At(answer, "role") != nil
}

// placeholderFor returns JSON that the SDK can decode as the result of either kind of question.
func placeholderFor(answer json.RawMessage) json.RawMessage {
	return rawjson.Object{
		{Name: "_meta", Value: rawjson.Object{{Name: rawAnswerKey, Value: rawjson.String(string(answer))}}.JSON()},
		{Name: "role", Value: json.RawMessage(`"assistant"`)},
		{Name: "content", Value: json.RawMessage(`{"type":"text","text":""}`)},
	}.JSON()
}

// unwrapAnswer returns the answer that the client sent, given what the SDK has decoded.
func unwrapAnswer(decoded mcp.Result) json.RawMessage {
	if text, _ := decoded.GetMeta()[rawAnswerKey].(string); rawjson.Valid([]byte(text)) { // a client could have set the key itself
		return rawjson.Compact([]byte(text))
	}
	answer, _ := rawjson.Marshal(decoded) // it was JSON
	return answer
}

// unwrapAnswers is unwrapAnswer for a request's inputResponses. It returns nil if there are none.
func unwrapAnswers(responses mcp.InputResponseMap) map[string]json.RawMessage {
	if len(responses) == 0 {
		return nil
	}
	answers := map[string]json.RawMessage{}
	for key, response := range responses {
		answers[key] = unwrapAnswer(response.(mcp.Result))
	}
	return answers
}
