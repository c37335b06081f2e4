package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestAFailedResultGainsWhatOnlyItsMessageSays(t *testing.T) {
	text := func(words string) string { return `{"type":"text","text":"` + words + `"}` }
	failed := func(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + `],"isError":true}` }
	const image = `{"type":"image"}`
	many := strings.Repeat(text("no")+",", mostCompared) + text("no")
	for name, tc := range map[string]struct{ message, result, want string }{
		"it says the same":     {"one\ntwo", failed(text("one"), image, text("two")), failed(text("one"), image, text("two"))},
		"it was cut":           {"on…", failed(text("one")), failed(text("one"))},
		"it says more":         {"at step 2: no", failed(text("no"), image, text("yes")), failed(text("at step 2: no"), image, text("yes"))},
		"there is no content":  {"no", `{"isError":true}`, failed(text("no"))},
		"it is not a list":     {"no", `{"isError":true,"content":{"a":1,"b":2}}`, failed(text("no"))},
		"few are searched for": {"at step 2: no", failed(many), failed(text("at step 2: no"), text("no"))},
	} {
		got := Failure(&fault.Error{Kind: fault.ToolError, Said: tc.message, Result: json.RawMessage(tc.result)})
		if string(got) != tc.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
