package telemetry

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// The names of W3C Trace Context, in HTTP's headers and in MCP's _meta.
const parentKey, stateKey = "traceparent", "tracestate"

// A Parent is the span that a request belongs under. The zero Parent is no span.
type Parent struct{ span trace.SpanContext }

// ReadParent returns the parent that a request names in its _meta, or else in its header, which may
// be nil. meta returns the text of a member. A value that is not valid counts as absent.
func ReadParent(header http.Header, meta func(key string) string) Parent {
	if p := parse(meta(parentKey), meta(stateKey)); p.span.IsValid() {
		return p
	}
	return parse(header.Get("Traceparent"), strings.Join(header["Tracestate"], ","))
}

func parse(parent, state string) Parent {
	if parent == "" {
		return Parent{}
	}
	return ParentOf(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{parentKey: parent, stateKey: state}))
}

// ParentOf returns the span of ctx.
func ParentOf(ctx context.Context) Parent { return Parent{trace.SpanContextFromContext(ctx)} }

// Context returns ctx under the parent.
func (p Parent) Context(ctx context.Context) context.Context {
	if !p.span.IsValid() {
		return ctx
	}
	return trace.ContextWithSpanContext(ctx, p.span)
}

func (p Parent) each(set func(key, value string)) {
	if !p.span.IsValid() {
		return
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(p.Context(context.Background()), fields)
	set(parentKey, fields[parentKey])
	if state := fields[stateKey]; state != "" {
		set(stateKey, state)
	}
}

// Meta returns the members of _meta that name the parent.
func (p Parent) Meta() (members rawjson.Object) {
	p.each(func(key, value string) {
		members = append(members, rawjson.Member{Name: key, Value: rawjson.String(value)})
	})
	return members
}

// AddTo names the parent in a request's header, unless the header names a trace already.
func (p Parent) AddTo(header http.Header) {
	if header["Traceparent"] == nil && header["Tracestate"] == nil {
		p.each(header.Set)
	}
}
