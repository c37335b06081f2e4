package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const testKey = "sk-for-tests"

// cache is shared, so that mcprt and the guest are each compiled once.
var cache string

func TestMain(m *testing.M) {
	var err error
	if cache, err = os.MkdirTemp("", "agent"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	m.Run()
}

// A turn is a scripted model's reply to one request, as the JSON of a message.
type turn func(chatRequest) string

// scripted is an endpoint that takes the turns in order, and wants all of them used.
func scripted(t *testing.T, turns ...turn) http.HandlerFunc {
	var taken atomic.Int32
	t.Cleanup(func() {
		if int(taken.Load()) != len(turns) {
			t.Errorf("the model was asked %d times, want %d", taken.Load(), len(turns))
		}
	})
	return func(w http.ResponseWriter, r *http.Request) {
		n := int(taken.Add(1))
		var request chatRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || n > len(turns) {
			http.Error(w, "off the script", http.StatusBadRequest)
			return
		}
		got := fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("Authorization"), request.Model)
		if want := "POST /v1/chat/completions Bearer " + testKey + " scripted\n"; got != want {
			t.Errorf("request = %q, want %q", got, want)
		}
		checkTools(t, request.Tools)
		fmt.Fprintf(w, `{"choices":[{"message":%s}]}`, turns[n-1](request))
	}
}

func checkTools(t *testing.T, tools []toolDefinition) {
	var got []string
	for _, tool := range tools {
		var schema struct {
			Type     string
			Required []string
		}
		if err := json.Unmarshal(tool.Function.Parameters, &schema); err != nil {
			t.Error(err)
		}
		got = append(got, fmt.Sprintf("%s %s %v %s", tool.Type, tool.Function.Name, schema, tool.Function.Description))
	}
	want := []string{
		"function meetings__get {object [id]} Get the notes of one meeting.",
		"function meetings__list {object []} List the meetings, newest first, a page at a time.",
		"function meetings__search {object [query]} Search the meeting notes.",
		"function read_resource {object [uri]} Read a resource, such as the target of a resource_link in a tool's result.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("tools = %q, want %q", got, want)
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

// calls is a message that calls tools, each given as its id, name and arguments.
func calls(each ...[3]string) string {
	var list []string
	for _, c := range each {
		list = append(list, fmt.Sprintf(`{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`, quote(c[0]), quote(c[1]), quote(c[2])))
	}
	return `{"role":"assistant","content":null,"tool_calls":[` + strings.Join(list, ",") + `]}`
}

func says(text string) string { return fmt.Sprintf(`{"role":"assistant","content":%s}`, quote(text)) }

type rendered struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent struct {
		Results []struct{ ID string }
		Title   string
		Notes   []string
	}
}

// resultOf returns the answer to a call, which must follow the message that made it.
func resultOf(t *testing.T, request chatRequest, id string) (result rendered) {
	made := false
	for _, m := range request.Messages {
		made = made || slices.ContainsFunc(m.ToolCalls, func(c toolCall) bool { return c.ID == id })
		if made && m.Role == "tool" && m.ToolCallID == id {
			if err := json.Unmarshal([]byte(m.Content), &result); err != nil {
				t.Errorf("result of %s: %v", id, err)
			}
			return result
		}
	}
	t.Errorf("no result of %s in %+v", id, request.Messages)
	return result
}

// ask runs the program against an endpoint, and returns what main would print.
func ask(t *testing.T, model http.Handler, args ...string) (stdout, stderr string) {
	server := httptest.NewServer(model)
	defer server.Close()
	env := map[string]string{"OPENAI_BASE_URL": server.URL + "/v1/", "OPENAI_API_KEY": testKey, "OPENAI_MODEL": "scripted"}
	var out, diagnostics strings.Builder
	if err := run(t.Context(), append([]string{"-cache", cache}, args...), func(name string) string { return env[name] }, &out, &diagnostics); err != nil {
		report(&diagnostics, err)
	}
	return out.String(), diagnostics.String()
}

func TestToolLoop(t *testing.T) {
	stdout, stderr := ask(t, scripted(t,
		func(r chatRequest) string {
			if last := r.Messages[len(r.Messages)-1]; last.Role != "user" || last.Content != "When is the launch?" {
				t.Errorf("last message = %+v, want the question", last)
			}
			return calls(
				[3]string{"search", "meetings__search", `{"query":"launch"}`},
				[3]string{"failing", "meetings__get", `{"id":"m99"}`},
				[3]string{"unknown", "meetings__delete\x1b[2J", `{}`},
				[3]string{"malformed", "meetings__get", `{"id":`},
				[3]string{"empty", "meetings__list", ``})
		},
		func(r chatRequest) string {
			for id, want := range map[string]string{"failing": `no meeting has the id "m99"`, "unknown": "there is no tool named", "malformed": "JSON"} {
				if got := resultOf(t, r, id); !got.IsError || !strings.Contains(fmt.Sprint(got.Content), want) {
					t.Errorf("result of %s = %+v, want an error with %q", id, got, want)
				}
			}
			if got := resultOf(t, r, "empty"); got.IsError {
				t.Errorf("a call with no arguments failed: %+v", got)
			}
			hits := resultOf(t, r, "search").StructuredContent.Results
			if len(hits) == 0 {
				return says("The search found nothing.")
			}
			return calls([3]string{"get", "meetings__get", `{"id":"` + hits[0].ID + `"}`})
		},
		func(r chatRequest) string {
			meeting := resultOf(t, r, "get").StructuredContent
			return says("\x1b]0;title\a\u009b\u202e" + meeting.Title + "\r\n" + strings.Join(meeting.Notes, "\n"))
		},
	), "When is the launch?")

	want := `�]0;title���Launch review
Decision: the launch moves to 24 March, to leave a week for the billing fix.
Support needs the help articles by 17 March.
`
	if stdout != want {
		t.Errorf("stdout = %q, want %q", stdout, want)
	}
	want = `agent: meetings__search {"query":"launch"}
agent: meetings__get {"id":"m99"}
agent: meetings__delete�[2J {}
agent: meetings__get {"id":
agent: meetings__list
agent: meetings__get {"id":"m7"}
`
	if stderr != want {
		t.Errorf("stderr = %q, want %q", stderr, want)
	}
}

func TestTurnsAreBounded(t *testing.T) {
	again := func(chatRequest) string { return calls([3]string{"list", "meetings__list", `{}`}) }
	stdout, stderr := ask(t, scripted(t, again, again), "-turns", "2", "Anything?")
	if stdout != "" || !strings.Contains(stderr, "no answer after 2 turns") {
		t.Errorf("stdout = %q, stderr = %q", stdout, stderr)
	}
}

func TestEndpointRefuses(t *testing.T) {
	_, stderr := ask(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "\x1b[31mbad key "+testKey, http.StatusUnauthorized)
	}), "Anything?")
	if want := "agent: error: ask the model: 401 Unauthorized: �[31mbad key [REDACTED]\n"; stderr != want {
		t.Errorf("stderr = %q, want %q", stderr, want)
	}
}

func TestMissingSettings(t *testing.T) {
	for want, args := range map[string][]string{
		"no question":                      nil,
		"no endpoint: set OPENAI_BASE_URL": {"-base-url=", "Anything?"},
		"no model: set OPENAI_MODEL":       {"-model=", "Anything?"},
	} {
		if _, stderr := ask(t, scripted(t), args...); !strings.Contains(stderr, want) {
			t.Errorf("%q: stderr = %q, want %q", args, stderr, want)
		}
	}
}
