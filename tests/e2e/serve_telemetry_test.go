//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/otlptest"
)

const callersSpan = "00f067aa0ba902b7"

func traceID(n int) string     { return fmt.Sprintf("%032x", n) }
func traceparent(n int) string { return "00-" + traceID(n) + "-" + callersSpan + "-01" }

// addTapped adds the MCP server acme and the REST server api. seen returns a line for each of their requests.
func (u *user) addTapped(era string) (seen func() string) {
	var mu sync.Mutex
	var lines strings.Builder
	acme := mcptest.Handler(mcptest.Options{era})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		mu.Lock()
		fmt.Fprintf(&lines, "%s parent=%s state=%s baggage=%s %s\n", r.URL.Path, r.Header.Get("Traceparent"), r.Header.Get("Tracestate"), r.Header.Get("Baggage"), body)
		mu.Unlock()
		if r.URL.Path == "/mcp" {
			acme.ServeHTTP(w, r)
		} else {
			echoRequest(w, r)
		}
	}))
	u.Cleanup(server.Close)
	u.env = append(u.env, "ACME_TOKEN=MARKER-Zx81Qp04LmT7Vb52")
	u.run("add", "acme", server.URL+"/mcp", "--bearer-token-env", "ACME_TOKEN", "--exclude", "crash")
	u.run("add", "api", server.URL+"/v2", "--type", "rest", "--bearer-token-env", "ACME_TOKEN")
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}
}

func (g *gateway) callInTrace(n int, tool, arguments string) string {
	return g.rpc("tools/call", `"name":"`+tool+`","arguments":`+arguments+",", "Mcp-Name", tool, "Traceparent", traceparent(n), "Tracestate", "acme=1", "Baggage", "user=ann")
}

func (g *gateway) stop() {
	g.terminate()
	g.check(g.cmd.Wait())
}

// get sends no token.
func (u *user) get(client *http.Client, url string) string {
	u.Helper()
	resp, err := client.Get(url)
	u.check(err)
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s %s", resp.StatusCode, resp.Proto, body)
}

func (u *user) checkJSONLines(log string) {
	u.Helper()
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
			u.Errorf("not a JSON record: %s", line)
		}
	}
}

func TestATraceRunsFromTheCallerToTheServer(t *testing.T) {
	u, collector := newUser(t), otlptest.Start(t)
	seen := u.addTapped("legacy")
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=a%20b",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_SERVICE_NAME=our-gateway", "OTEL_BSP_SCHEDULE_DELAY=600000")
	u.configureMore(patient)
	g := u.serveHTTP()
	u.sees(g.callInTrace(1, "acme__echo", `{}`), `"isError":false`)
	u.sees(g.callInTrace(2, "api__get", `{"path":"/broken"}`), `"isError":true`)
	a := u.newAgent(g.transport(), oldEra, mcp.ClientOptions{})
	_, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "acme__echo", Meta: mcp.Meta{"traceparent": traceparent(3), "baggage": "user=ann"}})
	u.check(err)
	g.stop() // only the flush at the end exports anything

	const path = callersSpan + ` > SERVER tools/call acme__echo > INTERNAL call acme.echo > CLIENT tools/call echo \| (\w+) STATUS_CODE_UNSET ` +
		`mcp.method.name=tools/call gen_ai.operation.name=execute_tool gen_ai.tool.name=echo mcp.protocol.version=2025-11-25 mcprt.server=acme`
	sent := "00-" + traceID(1) + "-" + u.sees(collector.Paths(traceID(1)), path) + "-01"
	u.sees(seen(), `/mcp parent=`+sent+` state=acme=1 baggage= [^\n]*"traceparent":"`+sent+`","tracestate":"acme=1"`, "!user=ann")
	span := u.sees(collector.Paths(traceID(2)), `INTERNAL call api.get > CLIENT tools/call get \| (\w+) STATUS_CODE_ERROR [^\n]*error.type=tool_error`)
	u.sees(seen(), `/v2/broken parent=00-`+traceID(2)+"-"+span+"-01 state=acme=1 ")
	u.sees(seen(), `"traceparent":"00-`+traceID(3)+"-"+u.sees(collector.Paths(traceID(3)), path))
	u.sees(collector.Received(), "X-Team: a b", "our-gateway")
}

func TestATraceparentPassesWithoutAnExporter(t *testing.T) {
	u := newUser(t)
	seen := u.addTapped("modern-only")
	u.configureMore(patient)
	g := u.serveHTTP()
	g.call("acme__echo", `{}`)
	g.rpc("tools/call", `"name":"acme__echo",`, "Mcp-Name", "acme__echo", "Traceparent", "00-nonsense")
	u.sees(seen(), "tools/call", "!parent=0", "!traceparent")

	g.callInTrace(1, "acme__echo", `{}`)
	u.sees(seen(), `parent=`+traceparent(1)+` state=acme=1 baggage= [^\n]*"traceparent":"`+traceparent(1))

	both := strings.Replace(modernRequest(1, "tools/call", `"name":"acme__echo",`), `"_meta":{`, `"_meta":{"traceparent":"`+traceparent(2)+`",`, 1)
	g.send(http.MethodPost, both, "Mcp-Protocol-Version", newEra, "Mcp-Method", "tools/call", "Mcp-Name", "acme__echo", "Traceparent", traceparent(3))
	u.sees(seen(), `parent=`+traceparent(2), "!"+traceID(3))

	const handshake = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}`
	session := u.sees(g.send(http.MethodPost, handshake, "Traceparent", traceparent(4)), `^200 (\S+)`)
	const call = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"acme__echo"}}`
	u.sees(g.send(http.MethodPost, call, "Mcp-Session-Id", session), `"isError":false`)
	g.send(http.MethodPost, call, "Mcp-Session-Id", session, "Traceparent", traceparent(5))
	u.sees(seen(), "!"+traceID(4), `parent=`+traceparent(5))

	overStdio := u.newAgent(&mcp.CommandTransport{Command: u.command("serve")}, newEra, mcp.ClientOptions{})
	_, err := overStdio.CallTool(t.Context(), &mcp.CallToolParams{Name: "acme__echo", Meta: mcp.Meta{"traceparent": traceparent(6)}})
	u.check(err)
	u.sees(seen(), `parent=`+traceparent(6))
}

func TestACollectorThatHangsHoldsUpNoCall(t *testing.T) {
	u, reached, ended := newUser(t), make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reach(); <-ended }))
	defer collector.Close()
	defer close(ended)
	u.add("http")
	u.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1"}
	u.configureMore(patient)
	g := u.serveHTTP()
	for range 10 {
		u.sees(g.call("acme__echo", `{}`), `"isError":false`)
		<-reached
	}
	g.stop()
	u.sees(g.logged(), "the last spans were not sent")
}

func TestSpansMetricsAndLogsHoldNoValues(t *testing.T) {
	u, collector := newUser(t), otlptest.Start(t)
	u.addTapped("legacy")
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+collector.URL+"/v1/traces")
	u.configureMore(patient + "metrics = '0'\nlog_format = 'json'\n[audit]\narguments = true")
	g := u.serveHTTP()
	u.sees(g.callInTrace(1, "acme__echo", `{"text":"MARKER"}`), "MARKER")
	u.sees(g.call("acme__reply", `{"result":{"isError":true,"content":[{"type":"text","text":"MARKER"}]}}`), "MARKER")
	u.sees(g.call("api__get", `{"path":"/MARKER/broken"}`), "MARKER")
	u.sees(g.call("api__get", `{"path":"/%2e%2e/MARKER"}`), "invalid_arguments")
	g.rpc("resources/read", `"uri":"mcprt://acme/file:///MARKER",`, "Mcp-Name", "mcprt://acme/file:///MARKER")
	g.rpc("resources/read", `"uri":"mcprt://MARKER/x:y",`, "Mcp-Name", "mcprt://MARKER/x:y")
	g.rpc("prompts/get", `"name":"acme__MARKER","arguments":{"a":"MARKER"},`, "Mcp-Name", "acme__MARKER")
	for _, unknown := range []string{"acme__crash", "acme__MARKER", "MARKER__echo", "MARKER"} {
		u.sees(g.call(unknown, `{"text":"MARKER"}`), "no tool named")
	}
	u.sees(g.as("MARKER").list(), "^401")

	metrics := u.get(http.DefaultClient, u.sees(g.logged(), `"metrics_url":"([^"]+)"`))
	u.sees(metrics, "!(?i)MARKER", "!root", `\nmcprt_ready 1\n`, `\nmcprt_active_users 1\n`, `\nmcprt_calls_in_flight 0\n`, `\nmcprt_server_connections [1-9]`, `\nmcprt_http_connections [1-9]`,
		`mcprt_calls_total\{server="acme",action="call",tool="echo",outcome="ok"\} 1\n`, `tool="reply",outcome="tool_error"\} 1\n`, `tool="get",outcome="invalid_arguments"\} 1\n`,
		`mcprt_call_duration_seconds_bucket\{server="acme",action="call",tool="echo",outcome="ok",le="300"\} 1\n`,
		`mcprt_server_request_duration_seconds_count\{server="api",method="tools/call",outcome="tool_error"\} 1\n`,
		`mcprt_denials_total\{server="acme",action="call"\} 2\n`, `mcprt_denials_total\{server="",action="call"\} 2\n`, `mcprt_http_responses_total\{status="401"\} 1\n`)
	u.sees(u.get(http.DefaultClient, strings.TrimSuffix(g.url, "/mcp")+"/metrics"), "^404")
	g.stop()
	u.sees(collector.Received(), "acme__reply", "resources/read", "prompts/get", "mcprt.denied", "!(?i)MARKER")
	u.checkJSONLines(g.logged())
	u.sees(g.logged(), "!(?i)MARKER", `"msg":"denied"`,
		`"msg":"call","identity":"[^"]+","action":"call","server":"acme","tool":"echo","call":"[^"]+","outcome":"ok","took":[\d.e-]+,"trace_id":"`+traceID(1))
}

func TestEveryLineOfAJSONLogIsJSON(t *testing.T) {
	u := newUser(t)
	u.run("add", "dead", "--", "mcptest", "die")
	u.add("stdio chatty")
	u.configureMore(patient)
	u.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=MARKER"}
	g := u.serveHTTP("--log-format", "json", "--verbose", "--allow", "acme", "--allow", "dead", "--allow", "absent")
	u.sees(g.list(), "acme__echo")
	g.stop()
	u.checkJSONLines(g.logged())
	u.sees(g.logged(), `"msg":"serving"`, `"level":"WARN"[^\n]*absent`, `no database`, `not MCP`, `OTEL_EXPORTER_OTLP_ENDPOINT cannot be used`, "!MARKER")

	fails := func(want string, args ...string) {
		log := strings.TrimPrefix(u.fails(append([]string{"serve"}, args...)...), "exit status 2\n")
		u.checkJSONLines(log)
		u.sees(log, `"level":"ERROR"[^\n]*`+want, "!\u009b")
	}
	fails("unknown flag", "--no\u009bflag", "--log-format", "json")
	fails("not an address", "--log-format=json", "--http", "x")
	u.sees(u.fails("serve", "--log-format", "xml"), "mcprt: error: .*not a format")
	u.configureMore("log_format = 'json'\nmetrics = 'everywhere'")
	fails("metrics.*not an address", "--http", "0")
	u.sees(u.fails("serve", "--log-format", "text"), "\nmcprt: error: ")
}
