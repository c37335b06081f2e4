package runtime_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/runtime"
)

// A traceTap notes the address and the traceparent of each request.
type traceTap struct {
	mu   sync.Mutex
	seen [][2]string
}

func (tap *traceTap) RoundTrip(req *http.Request) (*http.Response, error) {
	tap.mu.Lock()
	tap.seen = append(tap.seen, [2]string{req.URL.String(), req.Header.Get("Traceparent")})
	tap.mu.Unlock()
	req = req.Clone(req.Context())
	req.Close = true
	return http.DefaultTransport.RoundTrip(req)
}

func TestSpansGoToTheProgramsProviderAndNoTraceToAnIssuer(t *testing.T) {
	for _, given := range []bool{true, false} {
		issuer := oauthtest.Start(t, oauthtest.Options{
			Handler:  mcptest.Handler(nil),
			Metadata: map[string]any{"token_endpoint_auth_methods_supported": []string{"client_secret_basic"}},
			Clients:  map[string]oauthtest.Client{"ours": {Secret: "the-secret", Method: "client_secret_basic"}},
		})
		recorder, tap := tracetest.NewSpanRecorder(), &traceTap{}
		provider := trace.NewTracerProvider(trace.WithSpanProcessor(recorder))
		opts := &runtime.Options{Transport: tap, LookupEnv: func(name string) (string, bool) { return "the-secret", name == "SECRET" }}
		if given {
			opts.TracerProvider = provider
		}
		rt := open(t, fmt.Sprintf("[servers.acme]\nurl = %q\nallow_insecure_http = true\nclient_credentials = true\nclient_id = 'ours'\nclient_secret = '${SECRET}'", issuer.Resource), opts)
		ctx, own := provider.Tracer("program").Start(t.Context(), "program")
		_, err := rt.Call(ctx, runtime.Request{Integration: "acme", Tool: "echo"})
		check(t, err)

		told, path := own.SpanContext().SpanID(), []string{}
		for _, span := range slices.Backward(recorder.Ended()) {
			if span.Parent().SpanID() == told && strings.HasSuffix(span.Name(), "echo") {
				told, path = span.SpanContext().SpanID(), append(path, span.Name())
			}
		}
		if given && !slices.Equal(path, []string{"call acme.echo", "tools/call echo"}) || !given && len(recorder.Ended()) > 0 {
			t.Errorf("with a provider %t, got the path %q in %d spans", given, path, len(recorder.Ended()))
		}
		check(t, rt.Close())
		if !slices.Contains(tap.seen, [2]string{issuer.Resource, "00-" + own.SpanContext().TraceID().String() + "-" + told.String() + "-" + own.SpanContext().TraceFlags().String()}) ||
			!slices.ContainsFunc(tap.seen, func(r [2]string) bool { return strings.HasSuffix(r[0], "/token") }) ||
			slices.ContainsFunc(tap.seen, func(r [2]string) bool { return r[0] != issuer.Resource && r[1] != "" }) {
			t.Errorf("with a provider %t, the requests were %q", given, tap.seen)
		}
	}
}
