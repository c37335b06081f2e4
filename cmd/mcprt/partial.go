package main

import (
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// encodePartial prints an array of objects from which the problems may have kept some.
// The first object gains the member "problems". An empty array has no place for that and
// would pass for a whole answer, so it is an error, of the first problem's kind.
func encodePartial[T any](out *output, objects []T, problems []*fault.Error) error {
	if len(objects) == 0 && len(problems) > 0 {
		var causes []string
		for _, problem := range problems {
			causes = append(causes, problem.Message)
		}
		return fault.New(problems[0].Kind, "found nothing, but some integrations were left out: %s", strings.Join(causes, "; ")).WithFix(problems[0].Fix)
	}
	items := make([]json.RawMessage, len(objects))
	for i, object := range objects {
		items[i], _ = rawjson.Marshal(object) // the command line's own types always encode
	}
	if len(problems) > 0 {
		first, _ := rawjson.Parse(items[0])
		list, _ := rawjson.Marshal(problems)
		items[0] = append(first, rawjson.Member{Name: "problems", Value: list}).JSON()
	}
	out.json(rawjson.Array(items))
	return nil
}
