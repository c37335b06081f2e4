package telemetry

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/release/version"
)

// This file writes metrics in Prometheus's text format.

// ContentType is the media type of what [Metrics.Write] writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// A Gauge is a value that the caller has measured.
type Gauge struct {
	Name, Help string
	Value      float64
}

// Write writes every metric, and the caller's gauges.
func (m *Metrics) Write(to io.Writer, gauges ...Gauge) error {
	w := textWriter{bufio.NewWriter(to)}
	calls, sent := m.calls.snapshot(), m.sent.snapshot()
	callNames, sentNames := labels{"server", "action", "tool", "outcome"}, labels{"server", "method", "", "outcome"}
	w.counter("mcprt_calls_total", "Calls and scripts that have ended.", callNames, calls)
	w.histogram("mcprt_call_duration_seconds", "How long calls and scripts took.", callNames, calls)
	w.histogram("mcprt_server_request_duration_seconds", "How long requests to servers took.", sentNames, sent)
	w.counter("mcprt_denials_total", "Requests that were denied.", labels{"server", "action"}, m.denials.snapshot())
	w.counter("mcprt_http_responses_total", "HTTP responses, without those to probes.", labels{1: "status"}, m.answers.snapshot())
	w.gauges(gauges...)
	w.gauges(
		Gauge{"mcprt_calls_in_flight", "Calls and scripts under way.", float64(m.running.Load())},
		Gauge{"mcprt_active_users", "Users and clients with a call in the last five minutes.", float64(m.users.active(time.Now()))},
	)
	w.head("mcprt_build_info", "gauge", "The version of mcprt.")
	w.sample("mcprt_build_info", pairs(labels{"version"}, labels{version.String()}), 1)
	w.process()
	return w.Flush()
}

// A textWriter keeps its first error for Flush.
type textWriter struct{ *bufio.Writer }

func (w textWriter) head(name, kind, help string) {
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (w textWriter) sample(name, pairs string, value float64) {
	if pairs != "" {
		name += "{" + pairs + "}"
	}
	fmt.Fprintln(w, name, strconv.FormatFloat(value, 'f', -1, 64))
}

func (w textWriter) gauges(all ...Gauge) {
	for _, g := range all {
		w.head(g.Name, "gauge", g.Help)
		w.sample(g.Name, "", g.Value)
	}
}

func (w textWriter) counter(name, help string, names labels, all map[labels]series) {
	w.head(name, "counter", help)
	for _, key := range sortedKeys(all) {
		w.sample(name, pairs(names, key), float64(all[key].count))
	}
}

func (w textWriter) histogram(name, help string, names labels, all map[labels]series) {
	w.head(name, "histogram", help)
	for _, key := range sortedKeys(all) {
		s, own, within := all[key], pairs(names, key), uint64(0)
		for i, bound := range bounds {
			within += s.buckets[i]
			w.sample(name+"_bucket", fmt.Sprintf(`%s,le="%g"`, own, bound), float64(within))
		}
		w.sample(name+"_bucket", own+`,le="+Inf"`, float64(s.count))
		w.sample(name+"_sum", own, s.seconds)
		w.sample(name+"_count", own, float64(s.count))
	}
}

func sortedKeys(all map[labels]series) []labels {
	return slices.SortedFunc(maps.Keys(all), func(a, b labels) int { return slices.Compare(a[:], b[:]) })
}

// pairs writes the labels that have a name.
func pairs(names, values labels) string {
	var all []string
	for i, name := range names {
		if name != "" {
			value := strings.ReplaceAll(strings.ToValidUTF8(values[i], "\uFFFD"), `\`, `\\`)
			all = append(all, name+`="`+strings.ReplaceAll(strings.ReplaceAll(value, `"`, `\"`), "\n", `\n`)+`"`)
		}
	}
	return strings.Join(all, ",")
}

// process writes the basics under the names that Prometheus's own clients use. Some need Linux.
func (w textWriter) process() {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory) // package runtime/metrics would slow the start of every command
	w.gauges(
		Gauge{"go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine())},
		Gauge{"go_memstats_heap_alloc_bytes", "Bytes of objects on the heap.", float64(memory.HeapAlloc)},
	)
	if files, err := os.ReadDir("/proc/self/fd"); err == nil {
		w.gauges(Gauge{"process_open_fds", "Open file descriptors.", float64(len(files))})
	}
	const userTime, systemTime, residentPages, ticksPerSecond = 11, 12, 21, 100 // the fields are counted from after the name
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= residentPages {
		return
	}
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(fields[i], 64) // the kernel writes only numbers there
		return n
	}
	w.gauges(Gauge{"process_resident_memory_bytes", "Resident memory, with that of guests.", number(residentPages) * float64(os.Getpagesize())})
	w.head("process_cpu_seconds_total", "counter", "Processor time, without that of stdio servers.")
	w.sample("process_cpu_seconds_total", "", (number(userTime)+number(systemTime))/ticksPerSecond)
}
