package otlp

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func setVariables(t *testing.T, pairs string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for pair := range strings.FieldsSeq(strings.ReplaceAll(pairs, "*", "OTEL_EXPORTER_OTLP_")) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestTheVariablesChooseTheExporter(t *testing.T) {
	const on = "*ENDPOINT=https://acme.example/otlp/ "
	for pairs, want := range map[string]string{
		"":                               "off",
		on:                               "https://acme.example/otlp/v1/traces",
		"OTEL_TRACES_EXPORTER=otlp":      "http://localhost:4318/v1/traces",
		on + "OTEL_SDK_DISABLED=TRUE":    "off",
		on + "OTEL_TRACES_EXPORTER=none": "off",
		on + "*TRACES_ENDPOINT=https://acme.example/own": "https://acme.example/own",

		"*ENDPOINT=acme.example:4317":      "OTLP_ENDPOINT cannot",
		on + "OTEL_TRACES_EXPORTER=zipkin": "EXPORTER cannot",
		on + "*PROTOCOL=grpc":              "PROTOCOL cannot",
		on + "*TRACES_HEADERS=secret":      "TRACES_HEADERS cannot",
		on + "*HEADERS=a=secret%0A":        "HEADERS cannot",
		on + "*TIMEOUT=5s":                 "TIMEOUT cannot",
		on + "*COMPRESSION=zstd":           "COMPRESSION cannot",
		on + "*CERTIFICATE=absent":         "OTLP_CERTIFICATE cannot",
		on + "*CLIENT_KEY=absent":          "CLIENT_CERTIFICATE cannot",
	} {
		setVariables(t, pairs)
		got := "off"
		if e, err := configured(); err != nil {
			got = err.Error()
		} else if e != nil {
			got = e.url
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", pairs, got, want)
		}
	}
}

func TestABusyCollectorIsTriedAgainAndAnOutageIsReportedOnce(t *testing.T) {
	statuses := []int{503, 200, 400, 307}
	var requests atomic.Int32
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[requests.Add(1)-1])
	}))
	defer collector.Close()
	setVariables(t, "*ENDPOINT="+collector.URL)
	e, err := configured()
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	e.log = slog.New(slog.NewTextHandler(&log, nil))
	for range 3 {
		_ = e.ExportSpans(t.Context(), nil)
	}
	if requests.Load() != 4 || strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "status 400") {
		t.Errorf("got %d requests, and the log %s", requests.Load(), &log)
	}
}
