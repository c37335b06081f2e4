package runtime_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

type memoryWriter map[string]string

func (w memoryWriter) WriteResult(_ context.Context, path string, content []byte) error {
	w[path] = string(content)
	return nil
}

func TestAnEmbedderSetsThePolicyAndTheWriter(t *testing.T) {
	const config = "results.max_nodes = 1\n[servers.acme]\ncommand = 'x'\nresults.max_text_chars = 300\n"
	files, own := memoryWriter{}, policies.Results{MaxTextChars: 9000, Directory: "mem://r"}
	rt := open(t, config, &runtime.Options{Results: &own, ResultWriter: files})

	policy, err := rt.ResultPolicy("acme")
	if want := (policies.Results{MaxTextChars: 300, Directory: "mem://r"}).WithDefaults(); err != nil || policy != want {
		t.Errorf("got %+v, %v", policy, err)
	}
	text := strings.Repeat("a", 1000)
	response, err := rt.Render(t.Context(), "acme", &runtime.Result{Text: text}, nil)
	if err != nil || len(files) != 1 {
		t.Fatalf("saved %d files: %v", len(files), err)
	}
	for path, content := range files {
		if !strings.Contains(string(response), path) || !strings.Contains(content, text) {
			t.Errorf("%s does not lead to the text", response)
		}
	}

	_, err = runtime.Open(&runtime.Options{Home: t.TempDir(), Results: &policies.Results{MaxTextChars: 1}})
	if !errors.Is(err, runtime.Config) {
		t.Errorf("a bad policy gave %v", err)
	}
}

func TestAToolSetGivesAnEmbeddedResourceAsText(t *testing.T) {
	server := httptest.NewServer(mcptest.Handler(nil))
	t.Cleanup(server.Close)
	rt := open(t, "", &runtime.Options{Servers: []runtime.Server{{Name: "acme", URL: server.URL, AllowInsecureHTTP: true}}})
	response, err := rt.ToolSetOf("acme").Call(t.Context(), "acme__reply",
		[]byte(`{"result":{"content":[{"type":"text","text":"fetched"},{"type":"resource","resource":{"uri":"repo://a","text":"# Body"}}]}}`))
	const want = `{"content":[{"type":"text","text":"fetched"},{"type":"text","text":"# Body","uri":"repo://a"}],"isError":false}`
	if err != nil || string(response) != want {
		t.Errorf("got %s, %v", response, err)
	}
}

func TestAFailureNeverRendersAsASuccess(t *testing.T) {
	rt := open(t, "", &runtime.Options{})
	for _, failure := range []error{
		errors.New("no"),
		&runtime.Error{Kind: runtime.ToolError, Message: "no"},
		&runtime.Error{Kind: runtime.ToolError, Message: "no", Result: []byte(`{"content":[]}`)},
	} {
		response, err := rt.Render(t.Context(), "acme", nil, failure)
		if want := `{"content":[{"type":"text","text":"tool_error: no"}],"isError":true}`; err != nil || string(response) != want {
			t.Errorf("got %s, %v", response, err)
		}
	}
}

func TestAModelReadsAGuestsOwnWordsForAFailure(t *testing.T) {
	const first, second = `{"type":"text","text":"rate limited"}`, `{"type":"text","text":"for an hour"}`
	rt := open(t, "", &runtime.Options{})
	for message, want := range map[string]string{
		"acme: rate limited\nfor an hour": first + "," + second,
		"acme: rate limited":              first + "," + second,
		"acme: page 3: rate limited":      `{"type":"text","text":"page 3: rate limited"},` + second,
		"acme: try later":                 `{"type":"text","text":"try later"},` + first + "," + second,
	} {
		failure := &runtime.Error{Kind: runtime.ToolError, Message: message, Result: []byte(`{"content":[` + first + "," + second + `],"isError":true}`)}
		response, err := rt.Render(t.Context(), "acme", nil, failure)
		if err != nil || string(response) != `{"content":[`+want+`],"isError":true}` {
			t.Errorf("%s: got %s, %v", message, response, err)
		}
	}
}

func TestArgumentsMustBeUTF8(t *testing.T) {
	_, err := open(t, "", &runtime.Options{}).Call(t.Context(), runtime.Request{Integration: "demo", Tool: "search", Arguments: []byte("{\"query\":\"caf\xE9\"}")})
	if !errors.Is(err, runtime.Usage) || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("got %v", err)
	}
}
