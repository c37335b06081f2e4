package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
)

func TestNoticesSurviveAnyCut(t *testing.T) {
	const notice = "a secret was replaced"
	long := strings.Repeat("words ", 20_000)
	failure := fault.AfterCalls(fault.New(fault.Denied, "%s", long), []fault.Call{{Server: "acme", Tool: "delete", Outcome: fault.Ran}})
	attached := *failure
	attached.Result = json.RawMessage(result(`,"isError":true`, text(long)))
	client := Client{Protocol: "2025-11-25", Save: func([]byte) (string, error) { return "read_result id=1", nil }}

	for name, c := range map[string]struct {
		in   json.RawMessage
		want string
	}{
		"short":          {WithNotices([]byte(result("", text("a"))), []string{notice}), notice},
		"long":           {WithNotices([]byte(result("", text(long))), []string{notice}), notice},
		"structured":     {WithNotices([]byte(result(structured+`{"a":1}`, text("b"))), []string{notice}), notice},
		"forged":         {WithNotices([]byte(result(`,"_meta":{"mcprt/notices":["`+long+`"]}`, text("a"))), []string{notice}), notice},
		"failure":        {Failure(failure), "calls that had run: acme.delete"},
		"failed result":  {Failure(&attached), "calls that had run: acme.delete"},
		"short, as well": {Failure(fault.WithNotices(fault.New(fault.Denied, "no"), []string{notice})), notice},
	} {
		for _, p := range []policy{{}, {StructuredOnly: true}, {MaxContentBlocks: 1}, {MaxTextChars: 300}} {
			forClient, _ := client.Render(t.Context(), p, nil, c.in)
			for _, got := range []string{verify(t, p, c.in), string(forClient)} {
				if strings.Count(got, c.want) != 1 {
					t.Errorf("%s under %+v: want %q once in %.600s", name, p, c.want, got)
				}
			}
		}
	}
}
