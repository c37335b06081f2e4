package gateway

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzMendRequest checks that a mended request is JSON with the same method and tool, so
// that the SDK acts on what the gateway has checked.
func FuzzMendRequest(f *testing.F) {
	f.Add([]byte(`{"id":1,"method":"tools/call","params":{"name":"a","arguments":"{\"b\":1}","_meta":[]}}`))
	f.Add([]byte(`{"id":1,"method":"initialize","params":{"capabilities":{"roots":true,"sampling":1},"clientInfo":"a"}}`))
	f.Add([]byte(`{"id":1,"method":"prompts/get","params":{"name":"a","arguments":{"b":null,"c":[1]}}}`))
	f.Add([]byte(`{"id":1,"method":"notifications/initialized","params":null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := parseMessage(body)
		method, name := m.method, m.params.Get("name")
		if err != nil || !m.mend() {
			return
		}
		mended := m.members.JSON()
		again, err := parseMessage(mended)
		if err != nil || !json.Valid(mended) || again.method != method || !bytes.Equal(again.params.Get("name"), name) || !bytes.Equal(again.id, m.id) {
			t.Errorf("%s became %s: %v", body, mended, err)
		}
		if got := mendBatch(rawjson.Array([]json.RawMessage{body})); rawjson.Valid(got) && string(got) != "["+string(mended)+"]" {
			t.Errorf("%s became %s alone, and %s in a batch", body, mended, got)
		}
	})
}
