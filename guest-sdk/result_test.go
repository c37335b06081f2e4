package guest

import (
	"errors"
	"strings"
	"testing"
)

func content(blocks ...string) string {
	for i, block := range blocks {
		if !strings.HasPrefix(block, `{"type"`) {
			blocks[i] = `{"type":"text","text":` + string(Quote(block)) + `}`
		}
	}
	return `"content":[` + strings.Join(blocks, ",") + `]`
}

func TestOutput(t *testing.T) {
	const (
		image      = `{"type":"image","data":"AA=="}`
		structured = `,"structuredContent":{"id":7,"body":"é\n","rows":[1,2]}`
		value      = `json {"id":7,"body":"é\n","rows":[1,2]}`
	)
	for name, tc := range map[string]struct{ result, want string }{
		"text":                {content("hello"), "text hello"},
		"texts in order":      {content(`{"a":1}`, "[2]"), "text {\"a\":1}\n[2]"},
		"JSON in text":        {content(" {\"n\": 9007199254740993}\n"), `json {"n": 9007199254740993}`},
		"a scalar stays text": {content("007"), "text 007"},
		"nearly JSON":         {content("[1] Smith"), "text [1] Smith"},
		"only blocks":         {content(image), "json [" + image + "]"},
		"nothing":             {`"content":null,"structuredContent":null`, "json []"},
		"text beside a block": {content("see", image), "text see | (the whole result, which --json prints, has 1 more block: image)"},
		"repeats the value":   {content("{\n \"rows\": [1, 2], \"id\": 7, \"body\": \"\\u00e9\\n\"}") + structured, value},
		"repeats a field":     {content("é\n", "[1, 2]", "7") + structured, value},
		"repeats a list":      {content("1", "2") + structured, value},
		"an unknown shape":    {`"toolResult":1`, `json {"toolResult":1}`},
		"adds something":      {content("The body.", "[2,1]", `{"id":7}`) + structured, value + ` | The body. | [2,1] | {"id":7}`},
	} {
		result, err := toolResult(JSON("{"+tc.result+"}"), nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		out, got := result.Output(), ""
		if got = "text " + out.Text; out.JSON != nil {
			got = "json " + string(out.JSON)
		}
		if got = strings.Join(append([]string{got}, out.Notes...), " | "); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestAReportedFailureIsAnError(t *testing.T) {
	for result, want := range map[string]string{
		content("no", "way"):             "no\nway",
		`"structuredContent":{"code":1}`: `{"code":1}`,
		content():                        "the tool reported failure",
	} {
		raw := `{"isError":true,` + result + `}`
		_, err := toolResult(JSON(raw), nil)
		if failure, _ := errors.AsType[*Error](err); !errors.Is(err, ToolError) || failure.Message != want || string(failure.Result) != raw {
			t.Errorf("%s: got %v", raw, err)
		}
	}
}
