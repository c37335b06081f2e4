package upstream

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// plainEvents reads a whole stream in the simplest way that the standard allows.
func plainEvents(stream string) (events [][2]string) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF"))
	var name string
	var data []string
	for line := range strings.Lines(stream) {
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "\n":
			events = append(events, [2]string{cmp.Or(name, messageEvent), strings.Join(data, "\n")})
			name, data = "", nil
		case field == "event":
			name = value
		case field == "data":
			data = append(data, value)
		}
	}
	return events
}

// FuzzEvents checks that the events are those of plainEvents however the bytes
// arrive, up to one that is over the limit.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{
		"\uFEFFdata: a\r\ndata\r\ndata:  b\r\n\r\n", "event: endpoint\rdata:/m\r\r\n\n", ":\n\ndata\ndata: x\n\n\uFEFFdata: y\n\ndata: cut",
		"id: 1\nretry: 5\n\nid: \x00\n\n", "data: " + strings.Repeat("a", 65) + "\n\n",
	} {
		f.Add(seed)
	}
	const limit = 64
	endpoint := config.Endpoint{Tuning: config.Tuning{MaxMessageSize: limit}}
	f.Fuzz(func(t *testing.T, stream string) {
		want := plainEvents(stream)
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got [][2]string
			events := newEventReader(io.NopCloser(source), endpoint)
			name, data, err := events.next()
			for ; err == nil; name, data, err = events.next() {
				if got = append(got, [2]string{name, string(data)}); len(data) > limit {
					t.Fatalf("an event has %d bytes", len(data))
				}
			}
			if errors.Is(err, fault.Limit) && len(stream) > limit {
				want = want[:min(len(got), len(want))]
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q gave %q and %v, want %q", stream, got, err, want)
			}
		}
	})
}
