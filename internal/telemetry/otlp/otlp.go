// Package otlp exports spans to a collector, as protobuf over HTTP. It takes the place of
// OpenTelemetry's own exporter, which links gRPC and so slows the start of every command.
package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// flushTimeout is how long a process that is ending waits for the collector.
const flushTimeout = 2 * time.Second

// Start returns the provider that the OTEL_* variables ask for, or nil if they ask for none.
// The caller must call stop, which sends the last spans. Only a command may call Start, since
// the SDK reports its errors to the whole process.
func Start(log *slog.Logger) (_ trace.TracerProvider, stop func(), _ error) {
	e, err := configured()
	if e == nil {
		return nil, func() {}, err
	}
	e.log = log
	otel.SetLogger(logr.Discard()) // it would write plain text to stderr
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing has a problem", "reason", err.Error()) }))
	service, _ := resource.New(context.Background(), // the provider reports a mistake in the variables
		resource.WithAttributes(attribute.String("service.name", "mcprt"), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithBatcher(e)) // a full queue drops spans, and holds up no call
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			log.Warn("the last spans were not sent, because the collector did not take them in time")
		}
	}, nil
}

// setting returns the variable for traces, or else the variable for all signals.
func setting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if os.Getenv(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, strings.TrimSpace(os.Getenv(name))
}

// mistake never quotes the value, which may hold a secret.
func mistake(variable, fix string) error {
	return fault.New(fault.Config, "no traces are exported, because $%s cannot be used", variable).WithHint("%s", fix)
}

// configured returns the exporter that the variables describe, or nil.
func configured() (*exporter, error) {
	name, endpoint := setting("ENDPOINT")
	switch kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, mistake("OTEL_TRACES_EXPORTER", "set it to otlp or none")
	}
	address, err := url.Parse(cmp.Or(endpoint, "http://localhost:4318"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, mistake(name, "give a URL, such as http://localhost:4318")
	}
	if !strings.Contains(name, "TRACES") {
		address = address.JoinPath("v1/traces")
	}
	if name, protocol := setting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, mistake(name, "set it to http/protobuf, and use the collector's port for HTTP, which is usually 4318")
	}
	name, compression := setting("COMPRESSION")
	if compression != "" && compression != "none" && compression != "gzip" {
		return nil, mistake(name, "set it to gzip or none")
	}
	name, timeout := setting("TIMEOUT")
	milliseconds, err := strconv.ParseUint(cmp.Or(timeout, "10000"), 10, 31)
	if err != nil || milliseconds == 0 {
		return nil, mistake(name, "give a number of milliseconds above zero")
	}
	header, headerErr := configuredHeader()
	transport, err := configuredTransport()
	if err := cmp.Or(headerErr, err); err != nil {
		return nil, err
	}
	return &exporter{
		url: address.String(), header: header, gzip: compression == "gzip", timeout: time.Duration(milliseconds) * time.Millisecond,
		client: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

func configuredHeader() (http.Header, error) {
	header := http.Header{"User-Agent": {"mcprt/" + version.String()}}
	name, list := setting("HEADERS")
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		key, escaped, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, mistake(name, "write NAME=VALUE,NAME=VALUE, with each value percent-encoded")
		}
		header.Set(key, value)
	}
	return header, nil
}

func configuredTransport() (*network.Transport, error) {
	transport := network.NewTransport()
	config := transport.TLSClientConfig
	if name, file := setting("CERTIFICATE"); file != "" {
		authorities, _ := os.ReadFile(file) // a file that cannot be read holds none
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, mistake(name, "name a readable PEM file with the collector's certificate authority")
		}
	}
	name, certificate := setting("CLIENT_CERTIFICATE")
	if keyName, key := setting("CLIENT_KEY"); certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, mistake(name, "name a readable PEM certificate there, and its key in $"+keyName)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return transport, nil
}
