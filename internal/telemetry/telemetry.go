// Package telemetry turns the steps of a call into spans, metrics and log lines. All three are
// made from an [Event], which has no field for an argument, a URI, a result or an error's text.
//
// Of OpenTelemetry it links only the API. Package otlp has the SDK and the exporter.
package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
)

// An Observer is told of each step. Any field may be nil. A nil Observer does nothing.
type Observer struct {
	Tracer  trace.Tracer
	Metrics *Metrics
	// Log gets a line for each call and each denial.
	Log *slog.Logger
}

// TracerOf returns mcprt's tracer, or nil if the provider is nil.
func TracerOf(provider trace.TracerProvider) trace.Tracer {
	if provider == nil {
		return nil
	}
	return provider.Tracer("github.com/mcprt/mcprt", trace.WithInstrumentationVersion(version.String()))
}

// A Layer is the part of mcprt that takes a step.
type Layer int

const (
	// Received is a client's MCP request to the gateway.
	Received Layer = iota
	// Call is a script, or a request to an integration that is no listing.
	Call
	// Listing is a request for what an integration offers.
	Listing
	// Sent is a request to a server.
	Sent
)

var spanKinds = [...]trace.SpanKind{Received: trace.SpanKindServer, Call: trace.SpanKindInternal, Listing: trace.SpanKindInternal, Sent: trace.SpanKindClient}

// OK is the outcome of a step that has not failed.
const OK = "ok"

// OutcomeOf returns OK, or the kind of err.
func OutcomeOf(err error) string {
	if err == nil {
		return OK
	}
	return string(fault.From(err, fault.Transport).Kind)
}

// An Event describes a step that has ended. Any field but Outcome may be "".
type Event struct {
	// Server is a name from the config, and Tool a name from a catalogue or a manifest.
	// Neither may be a name that a caller has only made up.
	Server, Tool string
	Outcome      string
	// Identity and CallID are as in the audit log. Guest is the SHA-256 of a guest or a script.
	Identity, CallID, Guest string
	// Protocol is the revision of MCP.
	Protocol string
}

// A Step is under way until [Step.End].
type Step struct {
	observer *Observer
	layer    Layer
	method   string
	began    time.Time
	span     trace.Span // nil without a tracer
}

// Begin starts a step under the span of ctx. method is MCP's for Received and Sent, and otherwise
// the audit log's action. The step is nil if nothing would be made of it.
func (o *Observer) Begin(ctx context.Context, layer Layer, method string) (context.Context, *Step) {
	if o == nil || o.Tracer == nil && o.Metrics == nil && o.Log == nil {
		return ctx, nil
	}
	s := &Step{observer: o, layer: layer, method: method, began: time.Now()}
	if o.Tracer != nil {
		ctx, s.span = o.Tracer.Start(ctx, method, trace.WithSpanKind(spanKinds[layer]))
	}
	if o.Metrics != nil && layer == Call {
		o.Metrics.running.Add(1)
	}
	return ctx, s
}

// End reports the step. ctx is the context that Begin returned.
func (s *Step) End(ctx context.Context, e Event) {
	o, took := s.observer, time.Since(s.began)
	if s.span != nil {
		if s.span.IsRecording() {
			s.describe(e)
		}
		s.span.End()
	}
	if o.Metrics != nil {
		o.Metrics.count(s.layer, s.method, e, took)
	}
	if s.layer == Call {
		o.log(ctx, "call", s.method, e, slog.String("outcome", e.Outcome), slog.Duration("took", took))
	}
}

// Denied reports that the gate has refused a request.
func (o *Observer) Denied(ctx context.Context, action string, e Event) {
	if span := trace.SpanFromContext(ctx); o.Tracer != nil && span.IsRecording() {
		span.AddEvent("mcprt.denied", trace.WithAttributes(attribute.String("mcprt.action", action), attribute.String("mcprt.server", e.Server)))
	}
	if o.Metrics != nil {
		o.Metrics.denials.add(labels{e.Server, action}, 0)
		o.Metrics.users.saw(e.Identity, time.Now())
	}
	o.log(ctx, "denied", action, e)
}

func (o *Observer) log(ctx context.Context, message, action string, e Event, more ...slog.Attr) {
	if o.Log == nil {
		return
	}
	attrs := append([]slog.Attr{
		slog.String("identity", e.Identity), slog.String("action", action), slog.String("server", e.Server), slog.String("tool", e.Tool), slog.String("call", e.CallID),
	}, more...)
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		attrs = append(attrs, slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	o.Log.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}

// describe gives the span its name, attributes and status, by the semantic conventions for MCP where those apply.
func (s *Step) describe(e Event) {
	attrs := make([]attribute.KeyValue, 0, 8)
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, attribute.String(key, value))
		}
	}
	target := e.Tool
	if s.layer == Received || s.layer == Sent {
		add("mcp.method.name", s.method)
		if s.method == "tools/call" {
			add("gen_ai.operation.name", "execute_tool")
		}
	} else {
		add("mcprt.action", s.method)
		target = strings.TrimSuffix(e.Server+"."+e.Tool, ".")
	}
	add("gen_ai.tool.name", e.Tool)
	add("mcp.protocol.version", e.Protocol)
	add("mcprt.server", e.Server)
	add("mcprt.call", e.CallID)
	add("mcprt.guest.sha256", e.Guest)
	if e.Outcome != OK && e.Outcome != "input_required" { // a question is no failure
		add("error.type", e.Outcome)
		s.span.SetStatus(codes.Error, "")
	}
	s.span.SetName(strings.TrimSpace(s.method + " " + target))
	s.span.SetAttributes(attrs...)
}
