package guest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/guest-sdk/internal/bridge"
)

// hosted makes serve the host for the length of a test.
func hosted(t *testing.T, serve func(function string, request JSON) string) {
	bridge.Host = func(function string, request []byte) []byte { return []byte(serve(function, request)) }
	t.Cleanup(func() { bridge.Host = nil })
}

// outputs runs an operation, and returns what it gave each host function.
func outputs(t *testing.T, run Func) map[string]string {
	got := map[string]string{}
	hosted(t, func(function string, request JSON) string {
		got[function] += string(request)
		return ""
	})
	registered = []Integration{{Handle: run}}
	defer func() { registered = nil }()
	serve(JSON(`{"type":"call"}`))
	return got
}

func failing(err error) Func { return func(*Request) (Output, error) { return Output{}, err } }

func TestAnErrorHasItsOutermostKind(t *testing.T) {
	denied := &Error{Kind: Denied, Message: "no"}
	for err, want := range map[error]string{
		errors.New("no"):                       `{"kind":"tool_error","message":"no"}`,
		fmt.Errorf("page 2: %w", denied):       `{"kind":"denied","message":"page 2: no"}`,
		fmt.Errorf("ENG-1: %w", NotFound):      `{"kind":"not_found","message":"ENG-1: not_found"}`,
		fmt.Errorf("%w: %w", NotFound, denied): `{"kind":"not_found","message":"not_found: no"}`,
		errors.Join(errors.New("a"), denied):   `{"kind":"denied","message":"a\nno"}`,
	} {
		if got := outputs(t, failing(err))["output_error"]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAWrappedFailureKeepsItsResult(t *testing.T) {
	raw := `{"structuredContent":{"code":1.10},` + content("busy") + `,"isError":true}`
	_, failure := toolResult(JSON(raw), nil)
	if got := outputs(t, failing(fmt.Errorf("page 2: %w", failure)))["output_result"]; got != raw {
		t.Errorf("got %s", got)
	}
}

func outOfRange(req *Request) (Output, error) { return Output{Text: req.Tool[:1]}, nil }

func TestAPanicIsAnErrorWithItsStackInTheLog(t *testing.T) {
	got := outputs(t, outOfRange)
	if !strings.HasPrefix(got["output_error"], `{"kind":"guest_fault","message":"the guest panicked: runtime error: slice bounds`) {
		t.Errorf("got %s", got["output_error"])
	}
	if first, _, _ := strings.Cut(got["log"], ")"); !strings.Contains(first, ".outOfRange (") || !strings.Contains(first, "errors_test.go:") {
		t.Errorf("the stack does not start at the panic: %s", got["log"])
	}
}
