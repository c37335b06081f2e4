//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// suiteTools is the upstream: a 2026-07-28 server with all that the scenarios ask for.
func suiteTools() http.Handler {
	s := fixture{mcp.NewServer(&mcp.Implementation{Name: "suite", Version: "1"}, &mcp.ServerOptions{
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{"paris", "park"}}}, nil
		},
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})}
	mcptest.AddTasks(s.Server, nil)
	s.addResources()
	s.addPrompts()
	s.addOtherQuestions()
	s.addResults()
	s.addQuestions()
	s.addSchemas()
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

type fixture struct{ *mcp.Server }

type handler func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult

const anyArguments = `{"type":"object"}`

func (s fixture) add(name, schema string, handle handler) {
	s.AddTool(&mcp.Tool{Name: name, Description: "For the suite.", InputSchema: json.RawMessage(schema)},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return handle(ctx, req), nil
		})
}

func text(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

func returns(content ...mcp.Content) handler {
	return func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: content}
	}
}

var (
	words = &mcp.TextContent{Text: "Some words."}
	image = &mcp.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG")}
)

func (s fixture) addResults() {
	resource := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://note", MIMEType: "text/plain", Text: "A note."}}
	s.add("test_simple_text", anyArguments, returns(words))
	s.add("test_logging_tool", anyArguments, returns(words))
	s.add("test_image_content", anyArguments, returns(image))
	s.add("test_audio_content", anyArguments, returns(&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF")}))
	s.add("test_embedded_resource", anyArguments, returns(resource))
	s.add("test_multiple_content_types", anyArguments, returns(words, image, resource))
	s.add("test_error_handling", anyArguments, func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{words}, IsError: true}
	})
	s.add("test_tool_with_progress", anyArguments, func(ctx context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
		for _, done := range []float64{0, 50, 100} {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: done, Total: 100})
		}
		return text("Done.")
	})
	s.add("test_trigger_tool_change", anyArguments, func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		s.add("test_added_"+rand.Text(), anyArguments, returns(words))
		return text("Added.")
	})
}

// asks puts one form after another, under the given keys. Its state is the key that it waits for.
func asks(properties string, keys ...string) handler {
	return func(_ context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
		next := keys[0]
		for i, key := range keys {
			if req.Params.RequestState != key && (i > 0 || req.Params.RequestState != "") {
				continue
			}
			switch answer, answered := req.Params.InputResponses[key].(*mcp.ElicitResult); {
			case !answered:
				next = key
			case i+1 < len(keys):
				next = keys[i+1]
			case req.Params.RequestState == key:
				return text("state-ok: %s %v", answer.Action, answer.Content)
			default:
				return text("%s %v", answer.Action, answer.Content)
			}
		}
		form := &mcp.ElicitParams{Message: "Please answer.", RequestedSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`)}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{next: form}, RequestState: next}
	}
}

func (s fixture) addQuestions() {
	const name, ok = `"name":{"type":"string"}`, `"ok":{"type":"boolean"}`
	s.add("test_input_required_result_elicitation", anyArguments, asks(name, "user_name"))
	s.add("test_input_required_result_request_state", anyArguments, asks(ok, "confirm"))
	s.add("test_input_required_result_tampered_state", anyArguments, asks(ok, "confirm"))
	s.add("test_input_required_result_multi_round", anyArguments, asks(name+`,"color":{"type":"string"}`, "step1", "step2"))
	s.add("test_streaming_elicitation", anyArguments, asks(name, "q"))
	s.add("test_elicitation", anyArguments, asks(`"username":{"type":"string"},"email":{"type":"string"}`, "q"))
	s.add("test_elicitation_sep1034_defaults", anyArguments, asks(`
"name":{"type":"string","default":"John Doe"},"age":{"type":"integer","default":30},"score":{"type":"number","default":95.5},
"status":{"type":"string","enum":["active","inactive","pending"],"default":"active"},"verified":{"type":"boolean","default":true}`, "q"))
	const plain, titled = `["option1","option2","option3"]`, `[{"const":"value1","title":"One"},{"const":"value2","title":"Two"}]`
	s.add("test_elicitation_sep1330_enums", anyArguments, asks(`
"untitledSingle":{"type":"string","enum":`+plain+`},"titledSingle":{"type":"string","oneOf":`+titled+`},
"legacyEnum":{"type":"string","enum":["opt1","opt2"],"enumNames":["One","Two"]},
"untitledMulti":{"type":"array","items":{"type":"string","enum":`+plain+`}},"titledMulti":{"type":"array","items":{"anyOf":`+titled+`}}`, "q"))
}

// addOtherQuestions adds the tools that ask for sampling and for roots.
func (s fixture) addOtherQuestions() {
	sample := &mcp.CreateMessageParams{MaxTokens: 100, Messages: []*mcp.SamplingMessage{{Role: "user", Content: words}}}
	roots := &mcp.ListRootsParams{}
	for name, questions := range map[string]mcp.InputRequestMap{
		"test_sampling":                              {"q": sample},
		"test_input_required_result_sampling":        {"capital_question": sample},
		"test_input_required_result_list_roots":      {"client_roots": roots},
		"test_input_required_result_multiple_inputs": {"user_name": nameForm, "greeting": sample, "client_roots": roots},
		"test_input_required_result_capabilities":    {"user_name": nameForm, "greeting": sample},
	} {
		s.add(name, anyArguments, func(_ context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
			if len(req.Params.InputResponses) < len(questions) {
				return &mcp.CallToolResult{InputRequests: questions, RequestState: "asked"}
			}
			answers, _ := json.Marshal(req.Params.InputResponses) // they were JSON
			return text("LLM response: %s", answers)
		})
	}
}

var nameForm = &mcp.ElicitParams{Message: "Who?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"context":{"type":"string"}}}`)}

func (s fixture) addSchemas() {
	s.add("test_with_header", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`, returns(words))
	s.add("json_schema_2020_12_tool", `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",
"$defs":{"address":{"$anchor":"addressDef","type":"object"}},
"properties":{"address":{"$ref":"#/$defs/address"},"phone":{"type":"string"},"email":{"type":"string"}},
"allOf":[{"anyOf":[{"required":["phone"]},{"required":["email"]}]}],
"if":{"required":["address"]},"then":{"required":["phone"]},"else":{"required":["email"]},"additionalProperties":false}`, returns(words))
}
