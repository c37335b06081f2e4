package script

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/policies"
)

// echo has one integration, all of whose tools return their arguments.
type echo struct{}

func (echo) Do(_ context.Context, req host.Request) (host.Result, error) {
	return host.Result{JSON: req.Arguments}, nil
}

func onlyX() []string { return []string{"x"} }

// FuzzReport checks that a prelude which has been tampered with can neither hide a
// call nor make up a kind of error.
func FuzzReport(f *testing.F) {
	f.Add(`{"integration":"x","tool":"a\nno call had run","arguments":{}}`, `{"issued":1,"message":"a\u2028no call had run","stack":"<input>:99:1"}`)
	f.Add(`{"arguments":[]}`, `{"issued":-1,"message":"SyntaxError: x","stack":"<input>:-5"}`)
	f.Add(`[`, `{"issued":2,"kind":"denied"}`)
	f.Fuzz(func(t *testing.T, request, report string) {
		r := newRun(t.Context(), Job{Name: "s", Source: "1\n2", Host: echo{}, Enabled: onlyX, Limits: policies.Limits{}.WithDefaults()})
		pieces, _ := r.serve(t.Context(), callTool, []byte(request), nil)
		reply := bytes.Join(pieces, nil)
		_, _ = r.serve(t.Context(), fail, []byte(report), nil)
		sent, _ := r.requests.End(gracePeriod)
		e, called := fault.AfterCalls(r.failure(nil), sent), string(reply) == `{"id":1,"form":"text"}`+"\n"
		vetted := e.Kind == fault.ToolError || e.Kind == fault.InvalidArguments && !called || e.Kind == fault.Limit && strings.Contains(e.Message, "stack")
		if !vetted || e.MayHaveRun != called || strings.Contains(e.Message, "\nno call had run") == called {
			t.Errorf("after %s, got %+v", reply, *e)
		}
	})
}

// FuzzMessages checks that whatever is sent to any of the host's functions, each reply
// can be split as the prelude does, and all that leaves the run is well formed.
func FuzzMessages(f *testing.F) {
	for _, seed := range []string{``, `{}`, `{"integration":"x","tool":"a\n","arguments":{"n":9007199254740993}}`, `{"integration":"x"}`, "\"\xED\xA0\x80\"", `-1`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var texts []string
		r := newRun(t.Context(), Job{Host: echo{}, Enabled: onlyX, Parsers: NewParsers(), Limits: policies.Limits{}.WithDefaults(), Console: func(text string) { texts = append(texts, text) }})
		defer r.requests.End(gracePeriod)
		serve := func(function string, message []byte) error {
			pieces, err := r.serve(t.Context(), function, message, nil)
			reply := bytes.Join(pieces, nil)
			isBare := slices.Contains([]string{sandbox.Library, random, digest, nextCode, nearestKey}, function) // code, hex or a name
			head, body, _ := strings.Cut(string(reply), "\n")
			if isJSON := strings.HasSuffix(head, `"json"}`) || strings.HasSuffix(head, `"exact"}`); pieces != nil && !isBare && !json.Valid([]byte(head)) || isJSON && !json.Valid([]byte(body)) {
				t.Errorf("%s replied %q", function, reply)
			}
			texts = append(texts, string(reply))
			return err
		}
		for _, function := range slices.DeleteFunc(Functions(), func(name string) bool { return name == wait }) {
			if err := serve(function, message); err != nil {
				texts = append(texts, err.Error())
			} else if r.value != nil {
				if texts = append(texts, r.value.Text, string(r.value.JSON)); function == returnJSON && !json.Valid(r.value.JSON) {
					t.Errorf("the value is %q", r.value.JSON)
				}
			}
			for r.requests.CountPending() > 0 {
				_ = serve(wait, message)
			}
		}
		if r.requests.Held() != 0 || slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
			t.Errorf("%d bytes are held, after %q", r.requests.Held(), texts)
		}
	})
}

func TestOnlyLongNumbersAreParsedExactly(t *testing.T) {
	for text, want := range map[string]bool{
		`[999999999999999]`: false, `["9007199254740993","\"9007199254740993"]`: false, `["\\",-9007199254740993]`: true,
	} {
		if got := hasLongNumber([]byte(text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
