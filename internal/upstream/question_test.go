package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

var bothEras = []string{"http asking", "http asking legacy", "http asking sse", "stdio asking", "stdio asking legacy"}

func answering(content string, err error) Ask {
	return func(context.Context, Question) (json.RawMessage, error) { return json.RawMessage(content), err }
}

func (f *fixture) answers(elicit Ask, tool, want string) {
	f.Helper()
	c := f.client()
	got, err := callFrom(f.Context(), &Caller{Ask: elicit}, c, tool, `{}`)
	if err != nil || !strings.Contains(strings.ReplaceAll(got, `\"`, `"`), want) {
		f.Errorf("%s: got %s, %v; want %s", tool, got, err, want)
	}
}

func TestQuestionsAreAnsweredInBothEras(t *testing.T) {
	each(t, bothEras, func(f *fixture) {
		f.answers(answering(`{"name":"Ada"}`, nil), "form", `"accept","content":{"name":"Ada","seats":2}`)
		f.answers(answering(`{"name":7}`, nil), "form", `"cancel"`)
		f.answers(answering("", fault.Denied), "form", `"decline"`)
		f.answers(answering("", errors.New("no display")), "form", `"cancel"`)
		f.answers(nil, "form", `"decline"`)
		f.answers(answering("", nil), "script", `"decline"`)
		f.answers(answering("{}", nil), "huge", `"decline"`)
		f.answers(func(_ context.Context, q Question) (json.RawMessage, error) {
			if q.Server != "acme" || q.Message != "Pay here." || q.URL != "https://pay.example/1" || q.Schema != nil {
				f.Errorf("got %+v", q)
			}
			return nil, nil
		}, "visit", `{"action":"accept"}`)
	})
}

func TestAQuestionOnTheSideStreamIsAnswered(t *testing.T) {
	// The first stream of the second is cut at once, and must be opened again.
	for words, streams := range map[string]int{"side": 1, "side cut-side": 2} {
		each(t, []string{"http asking legacy " + words}, func(f *fixture) {
			c := f.client()
			ask := answering(`{"name":"Ada"}`, nil)
			// The server fails the question until it sees the stream.
			for got := ""; !strings.Contains(got, "Ada"); time.Sleep(20 * time.Millisecond) {
				ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
				var err error
				got, err = callFrom(ctx, &Caller{Ask: ask}, c, "aside", `{}`)
				if cancel(); err != nil || mcptest.Count(f.journal, "tools/call") > 1000 {
					f.Fatalf("got %s, %v", got, err)
				}
			}
			f.saw(streams, "GET")
		})
	}
}

func TestTheUsersTimeIsNotTheTools(t *testing.T) {
	each(t, bothEras, func(f *fixture) {
		f.endpoint.ToolTimeout = time.Second
		f.answers(func(context.Context, Question) (json.RawMessage, error) {
			time.Sleep(f.endpoint.ToolTimeout + 100*time.Millisecond)
			return json.RawMessage(`{"name":"Ada"}`), nil
		}, "form", `"accept"`)
	})
}

func TestAQuestionEndsWithItsCall(t *testing.T) {
	type key struct{}
	each(t, bothEras, func(f *fixture) {
		ctx, cancel := context.WithCancel(context.WithValue(f.Context(), key{}, "the caller's"))
		c, withdrawn := f.client(), make(chan any)
		ask := func(ctx context.Context, _ Question) (json.RawMessage, error) {
			cancel()
			<-ctx.Done()
			go func() { withdrawn <- ctx.Value(key{}) }()
			return nil, ctx.Err()
		}
		_, err := callFrom(ctx, &Caller{Ask: ask}, c, "form", `{}`)
		if f.fails(err, fault.Cancelled, true, ""); <-withdrawn != "the caller's" {
			f.Error("the question did not have the call's values")
		}
	})
}
