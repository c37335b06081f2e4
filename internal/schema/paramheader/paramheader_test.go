package paramheader

import (
	"encoding/json"
	"net/http"
	"testing"
)

func TestAHeaderForANumberIsComparedAsOne(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}`)
	for _, tc := range []struct {
		argument, header string
		matches          bool
	}{{`42`, "42", true}, {`42`, "42.0", true}, {`42`, "42.5", false}, {`"42"`, "42.0", false}, {`0`, "null", false}} {
		err := Check(schema, json.RawMessage(`{"n":`+tc.argument+`}`), http.Header{"Mcp-Param-N": {tc.header}})
		if (err == nil) != tc.matches {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
