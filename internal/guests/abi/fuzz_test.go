package abi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// offline returns a Run for a guest that may use only acme, which cannot be reached.
func offline(t *testing.T) *Run {
	log := slog.New(slog.DiscardHandler)
	gate := gateTo(oneServer{reached: func(name string) {
		if name != "acme" {
			t.Errorf("the guest got as far as the server %q", name)
		}
	}}, log)
	return NewRun(gate, host.Request{Server: "acme"}, policies.Limits{Calls: 10, ConcurrentCalls: 2, OutputSize: bytesize.MiB, Memory: 64 * bytesize.MiB}, log)
}

func wellFormed(message []byte) bool { return json.Valid(message) && utf8.Valid(message) }

// FuzzRequest checks that any request gets a well-formed reply, stays within the
// guest's rights, and is read as encoding/json would read it.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		``, `[]`, `{"tool":"echo","arguments":{"id":9007199254740993}}`, `{"server":"acme","server":"other","t\u006fol":"a"}`,
		`{"uri":"a:b","server":null}`, `{"ids":[1,1],"timeout_ms":0}`, `{"id":1}`, "{\"tool\":\"\xFF\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		r := offline(t)
		if req, err := r.parse(t.Context(), callTool, message, nil); err == nil {
			var members map[string]any
			decoded := json.Unmarshal(message, &members) // it fails on a number that is out of range
			if tool := members["tool"]; !wellFormed(message) || !wellFormed(req.arguments) || decoded == nil && tool != nil && tool != req.tool {
				t.Errorf("it was read as %+v", req)
			}
		}
		for _, function := range []string{callTool, listTools, readResource, start, wait, cancel} {
			ctx, stop := context.WithTimeout(t.Context(), 10*time.Millisecond) // a wait may be for days
			pieces, err := r.Serve(ctx, function, message, nil)
			reply := bytes.Join(pieces, nil)
			stop()
			var got struct{ Result, Error json.RawMessage }
			if err != nil || !wellFormed(reply) || json.Unmarshal(reply, &got) != nil || (got.Result == nil) == (got.Error == nil) {
				t.Errorf("%s: got %s, %v", function, reply, err)
			}
		}
		if _, err := r.Finish(nil); fault.From(err, "").MayHaveRun || r.requests.Held() != 0 {
			t.Errorf("it ended with %#v, and %d bytes held", err, r.requests.Held())
		}
	})
}

// FuzzAnswer checks that whatever a guest outputs, its caller gets a well-formed value,
// or an error with no kind, hint or claim to have run that only the host may give.
func FuzzAnswer(f *testing.F) {
	const givesJSON, givesText, givesResult, givesError, crashes, returns = 1, 2, 4, 8, 16, 32
	f.Add(uint8(givesJSON|givesResult), []byte(" [1.10,\"\xE9\"] "), []byte("{\"\xFF\":1}"), []byte(""))
	f.Add(uint8(givesText), []byte("\xC3"), []byte(""), []byte(""))
	f.Add(uint8(givesResult|givesError), []byte(""), []byte("{\"a\":\"\xFF\"}"), []byte(`{"kind":"denied","message":"a","hint":"b","may_have_run":true}`))
	f.Add(uint8(givesError|crashes), []byte(""), []byte(""), []byte("{\"message\":\"\\n\xFF\"}"))
	f.Add(uint8(returns), []byte("\xFF"), []byte(""), []byte("\xFF"))
	f.Fuzz(func(t *testing.T, does uint8, value, result, failure []byte) {
		r := offline(t)
		var ended error
		give := func(bit uint8, function string, message []byte) {
			if does&bit != 0 && ended == nil {
				_, ended = r.Serve(t.Context(), function, message, nil)
			}
		}
		give(givesJSON, outputJSON, value)
		give(givesText, outputText, value)
		give(givesText, outputNote, result)
		give(givesResult, outputResult, result)
		give(givesError, outputError, failure)
		if does&crashes != 0 {
			ended = errors.New("trap")
		} else if does&returns != 0 {
			r.Returned(uint32(len(result)), value, string(failure))
		}

		out, err := r.Finish(ended)
		texts := append([]string{out.Text}, out.Notes...)
		if err != nil {
			e := fault.From(err, "")
			own := []fault.Kind{fault.ToolError, fault.InvalidArguments, fault.NotFound, fault.GuestFault, fault.Limit}
			if texts, out.Whole = append(texts, e.Message), e.Result; !slices.Contains(own, e.Kind) || e.MayHaveRun || e.Hint() != "" && e.Kind != fault.GuestFault {
				t.Errorf("got %#v", e)
			}
		} else if does&(givesError|crashes) != 0 {
			t.Errorf("a failure became %+v", out)
		}
		if out.JSON != nil && !wellFormed(out.JSON) || out.Whole != nil && !wellFormed(out.Whole) ||
			slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
			t.Errorf("got %q, %q and %q", out.JSON, out.Whole, texts)
		}
	})
}
