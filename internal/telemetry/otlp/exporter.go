package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/mcprt/mcprt/internal/quota/deadline"
)

// An exporter sends batches of spans. The SDK gives it one batch at a time.
type exporter struct {
	url     string
	header  http.Header
	gzip    bool
	timeout time.Duration // for one batch, with its retries
	client  *http.Client
	log     *slog.Logger
	failing bool
}

// ExportSpans drops a batch that the collector does not take. It warns once for each outage.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, err := proto.Marshal(encode(spans))
	if err != nil {
		return err
	}
	if e.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // a buffer takes everything
		_ = w.Close()
		body = packed.Bytes()
	}
	err = e.deliver(ctx, body)
	if err != nil && !e.failing {
		e.log.Warn("spans are being dropped", "reason", err.Error(), "hint", "check the collector, and the OTEL_EXPORTER_OTLP_* variables")
	}
	e.failing = err != nil
	return nil
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

// deliver tries again, ever less often, for as long as OTLP allows that and time remains.
func (e *exporter) deliver(ctx context.Context, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		mayRetry, after, err := e.post(ctx, body)
		if !mayRetry || !deadline.Sleep(ctx, max(pause, after)) {
			return err
		}
	}
}

func (e *exporter) post(ctx context.Context, body []byte) (mayRetry bool, after time.Duration, _ error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body)) // the URL has been parsed before
	req.Header = e.header.Clone()
	req.Header.Set("Content-Type", "application/x-protobuf")
	if e.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := e.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return true, 0, failed.Err // without the URL, which may hold a key
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection can be used again
	if resp.StatusCode < http.StatusMultipleChoices {
		return false, 0, nil
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		mayRetry, after = true, time.Duration(seconds)*time.Second
	}
	return mayRetry, after, fmt.Errorf("the collector answered with status %d", resp.StatusCode)
}

// encode takes the spans of one tracer, whose attributes are all text. TracesData has the
// same encoding as OTLP's request, whose package needs gRPC.
func encode(spans []sdk.ReadOnlySpan) *tracepb.TracesData {
	if len(spans) == 0 {
		return &tracepb.TracesData{}
	}
	scope := spans[0].InstrumentationScope()
	batch := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: scope.Name, Version: scope.Version}}
	for _, s := range spans {
		batch.Spans = append(batch.Spans, encodeSpan(s))
	}
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: encodeAttributes(spans[0].Resource().Attributes())}, ScopeSpans: []*tracepb.ScopeSpans{batch},
	}}}
}

func encodeSpan(s sdk.ReadOnlySpan) *tracepb.Span {
	own := s.SpanContext()
	traceID, spanID := own.TraceID(), own.SpanID()
	span := &tracepb.Span{
		TraceId: traceID[:], SpanId: spanID[:], TraceState: own.TraceState().String(), Flags: uint32(own.TraceFlags()),
		Name: valid(s.Name()), Kind: tracepb.Span_SpanKind(s.SpanKind()), // the API numbers the kinds as OTLP does
		StartTimeUnixNano: uint64(s.StartTime().UnixNano()), EndTimeUnixNano: uint64(s.EndTime().UnixNano()),
		Attributes: encodeAttributes(s.Attributes()), DroppedAttributesCount: uint32(s.DroppedAttributes()), DroppedEventsCount: uint32(s.DroppedEvents()),
	}
	if parent := s.Parent().SpanID(); parent.IsValid() {
		span.ParentSpanId = parent[:]
	}
	if s.Status().Code == codes.Error {
		span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
	}
	for _, event := range s.Events() {
		span.Events = append(span.Events, &tracepb.Span_Event{Name: event.Name, TimeUnixNano: uint64(event.Time.UnixNano()), Attributes: encodeAttributes(event.Attributes)})
	}
	return span
}

func encodeAttributes(all []attribute.KeyValue) (encoded []*commonpb.KeyValue) {
	for _, a := range all {
		text := &commonpb.AnyValue_StringValue{StringValue: valid(a.Value.AsString())}
		encoded = append(encoded, &commonpb.KeyValue{Key: valid(string(a.Key)), Value: &commonpb.AnyValue{Value: text}})
	}
	return encoded
}

// valid mends text that is not UTF-8, for which protobuf would refuse the whole batch.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
