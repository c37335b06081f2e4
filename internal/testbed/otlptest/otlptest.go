// Package otlptest is a collector of traces for tests, which decodes them with OTLP's own types.
package otlptest

import (
	"compress/gzip"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Collector takes spans at URL/v1/traces.
type Collector struct {
	URL string

	mu       sync.Mutex
	received strings.Builder
	spans    map[string]*tracepb.Span // by id, in hex
}

// Start starts a collector that ends with the test.
func Start(t *testing.T) *Collector {
	c := &Collector{spans: map[string]*tracepb.Span{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch tracepb.TracesData
		body, err := read(r)
		if err == nil {
			err = proto.Unmarshal(body, &batch)
		}
		if err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" {
			t.Errorf("a bad export to %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = r.Header.Write(&c.received)
		c.received.Write(body)
		for _, resource := range batch.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					c.spans[hex.EncodeToString(span.SpanId)] = span
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func read(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	plain, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

// Received returns every header and body that has come.
func (c *Collector) Received() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.ToValidUTF8(c.received.String(), "?")
}

// Paths returns a line for each span of a trace. A line has the id of the caller's span, the kinds
// and names from there down to the span, and then the span's id, status and attributes.
func (c *Collector) Paths(traceID string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines []string
	for id, span := range c.spans {
		if hex.EncodeToString(span.TraceId) != traceID {
			continue
		}
		line, above := " | "+id+" "+span.Status.GetCode().String(), id
		for _, a := range span.Attributes {
			line += " " + a.Key + "=" + a.Value.GetStringValue()
		}
		for s := span; s != nil; s = c.spans[above] {
			line, above = " > "+strings.TrimPrefix(s.Kind.String(), "SPAN_KIND_")+" "+s.Name+line, hex.EncodeToString(s.ParentSpanId)
		}
		lines = append(lines, above+line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
