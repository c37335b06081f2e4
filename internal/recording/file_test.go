package recording

import (
	"bytes"
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzRead checks that a recording which opens answers each of its own requests in order, also once it is written again.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"format":"mcprt-recording","version":1,"servers":{"a":{"tools":[{"name":"t"}]},"b":{"error":{"kind":"denied"}}},"exchanges":[
		{"server":"a","method":"call","name":"t","arguments":{"x":{"y":"[REDACTED]"},"n":1e3},"result":{"content":[]}},
		{"server":"a","method":"call","name":"t","error":{"kind":"timeout","message":"m"}}],
		"integrations":{"a":{"settings":{"k":1},"state":{"k":[]},"clock":[{"time":"2026-01-01T00:00:00Z","again":1}],"seed":"s"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Read(data)
		if err != nil {
			return
		}
		written, err := rawjson.Marshal(first.file)
		if err != nil {
			return // such as a time that only the decoder takes
		}
		again, err := Read(written)
		if err != nil {
			t.Fatalf("%s does not open again: %v", written, err)
		}
		for _, p := range []*Player{first, again} {
			for _, e := range first.file.Exchanges {
				got, err := p.take(e)
				if !bytes.Equal(got.Result, e.Result) || (err == nil) != (e.Error == nil) {
					t.Errorf("%s got %s, %v", &e, got.Result, err)
				}
			}
			if len(p.Unused()) > 0 || p.Miss() != nil {
				t.Errorf("%q is unused, and the miss is %v", p.Unused(), p.Miss())
			}
			if _, err := p.take(exchange{Server: "a", Method: "call", Name: "t", Arguments: []byte(`{"x":{"y":"z"}}`)}); err == nil {
				t.Error("a request was answered after every exchange was used")
			}
		}
	})
}
