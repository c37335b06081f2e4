package core

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzURIs checks that a result's qualified URIs lead back to their server, and that nothing else is changed.
func FuzzURIs(f *testing.F) {
	f.Add(`{"content":[{"uri":"file:///{a}"},{"resource":{"uri":"ui://mcprt/b/c"}},1],"n":9007199254740993}`)
	f.Add(`{"messages":[{"content":{"uri":"mcprt://b/c"}}],"_meta":{"ui":{"resourceUri":"ui://a"}}}`)
	f.Fuzz(func(t *testing.T, result string) {
		if !rawjson.Valid([]byte(result)) {
			return
		}
		public := renameURIs([]byte(result), func(uri string, _ uriRole) string { return qualify("acme", uri) })
		restored := renameURIs(public, func(uri string, _ uriRole) string {
			integration, own := unqualify(uri)
			if integration != "acme" {
				t.Errorf("%s leads to %q", uri, integration)
			}
			return own
		})
		var want, got any
		if json.Unmarshal([]byte(result), &want) == nil && (json.Unmarshal(restored, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("%s came back as %s", result, restored)
		}
	})
}
