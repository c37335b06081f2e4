//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream/demo"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// addFixedResults names a server called acme, whose tools return the given results as they
// are written. Each result is also the resource of that name. settings go in the server's entry.
func (u *user) addFixedResults(results map[string]string, settings string) {
	var tools []string
	for name := range results {
		tools = append(tools, `{"name":"`+name+`","inputSchema":{"type":"object"}}`)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name, URI string }
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil || req.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		result := results[req.Params.Name+req.Params.URI]
		switch req.Method {
		case "initialize":
			result = `{"protocolVersion":"` + oldEra + `","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"fixed","version":"1"}}`
		case "tools/list":
			result = `{"tools":[` + strings.Join(tools, ",") + `]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, req.ID, result)
	}))
	u.Cleanup(server.Close)
	u.configureMore("[servers.acme]\nurl = %q\nallow_insecure_http = true\nprotocol = %q\n%s", server.URL, oldEra, settings)
	u.configureMore(patient)
}

func textBlock(text string) string {
	return `{"type":"text","text":` + string(rawjson.String(text)) + "}"
}

func resultOf(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + "]}" }

const savedID = `\[Full MCP result: call read_result id=(\w+)\]`

var morePages = regexp.MustCompile(`^\n\[More at offset=(\d+) of (\d+)\]$`)

// savedPage returns a page of a saved result, with the next offset and the size if there is more.
func (g *gateway) savedPage(id string, offset int) (text string, next, size int) {
	g.Helper()
	reply := g.call("read_result", fmt.Sprintf(`{"id":%q,"offset":%d}`, id, offset))
	var message struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if err := json.Unmarshal([]byte(reply[max(0, strings.Index(reply, "{")):]), &message); err != nil || message.Result.IsError {
		g.Fatalf("read_result gave %.500s", reply)
	}
	text = message.Result.Content[0].Text
	end := max(0, strings.LastIndex(text, "\n"))
	if more := morePages.FindStringSubmatch(text[end:]); more != nil {
		next, _ = strconv.Atoi(more[1])
		size, _ = strconv.Atoi(more[2])
		return text[:end], next, size
	}
	return text, 0, 0
}

// readSaved calls a tool whose result is shortened, and returns all the pages of the full result.
func (g *gateway) readSaved(tool string) string {
	g.Helper()
	id := g.sees(g.call(tool, "{}"), savedID)
	var whole strings.Builder
	for offset, first := 0, true; first || offset > 0; first = false {
		var text string
		text, offset, _ = g.savedPage(id, offset)
		whole.WriteString(text)
	}
	return whole.String()
}

func TestGatewayPassesWhatOnlyLooksLikeJSON(t *testing.T) {
	const twice = `{"//":"a","//":"b"}`
	const file = `{"type":"resource","resource":{"uri":"repo://a","text":"# Body"}}`
	deep := strings.Repeat("[", 70) + "1" + strings.Repeat("]", 70)
	u := newUser(t)
	u.addFixedResults(map[string]string{
		"twice": resultOf(textBlock(twice)), "twice_in_value": `{"content":[],"structuredContent":` + twice + "}",
		"deep": resultOf(textBlock(deep)), "deep_in_value": `{"content":[],"structuredContent":{"a":` + deep + "}}",
		"file": resultOf(textBlock("fetched"), file),
	}, "results.strict_json = false")
	g := u.serveHTTP()
	for tool, want := range map[string]string{
		"twice": textBlock(twice), "twice_in_value": textBlock(twice), "deep": textBlock(deep), "deep_in_value": textBlock(`{"a":` + deep + "}"),
		"file": textBlock("fetched") + "," + file,
	} {
		u.sees(g.call("acme__"+tool, "{}"), regexp.QuoteMeta(`"content":[`+want+`],"isError":false`), "!truncated")
	}
	u.reconfigure("strict_json = false", "strict_json = true")
	u.sees(g.call("acme__twice", "{}"), "JSON omitted: duplicate keys")
	u.sees(g.call("acme__deep", "{}"), "JSON omitted: nested too deeply")
}

func TestGatewayGivesAnIDForAllThatItLeavesOut(t *testing.T) {
	const blob = `{"type":"resource","resource":{"uri":"repo://a.pdf","blob":"JVBERi0x"}}`
	long := strings.Repeat("0123456789", 900_000)
	twice := `{"//":"a","//":"` + long[:200_000] + `"}`
	u := newUser(t)
	u.addFixedResults(map[string]string{
		"long": resultOf(textBlock(long)), "twice": resultOf(textBlock(twice)), "blob": resultOf(textBlock("fetched"), blob),
		"many":   resultOf(strings.Repeat(textBlock("a")+",", 40) + textBlock("the last")),
		"failed": `{"isError":true,"content":[` + textBlock(long[:1_500_000]+"the last") + "]}",
	}, "")
	u.reconfigure("[gateway]\n", "[gateway]\nimages = false\n")
	g := u.serveHTTP()
	for tool, want := range map[string]string{
		"long": long, "twice": twice, "blob": blob, "many": "--- block 41: text ---\nthe last", "failed": long[:1_500_000] + "the last",
	} {
		if got := g.readSaved("acme__" + tool); !strings.HasSuffix(got, "\n"+want+"\n") {
			t.Errorf("%s: the pages hold %d bytes: %.300s", tool, len(got), got)
		}
	}
}

// lastSavedPage returns the end of a saved result of several pages.
func (g *gateway) lastSavedPage(id string) string {
	g.Helper()
	_, _, size := g.savedPage(id, 0)
	text, _, _ := g.savedPage(id, size-100)
	return text
}

func TestGatewaySavesAllThatARaisedLimitLetsIn(t *testing.T) {
	harness.Slow(t, "it moves a very large result")
	u := newUser(t)
	values := strings.Repeat("[", 30) + strings.Repeat("1,", 18<<20) + `"the last"` + strings.Repeat("]", 30)
	u.addFixedResults(map[string]string{"values": `{"content":[],"structuredContent":{"a":` + values + "}}"}, "max_message_size = '40MiB'")
	g := u.serveHTTP()
	u.sees(g.lastSavedPage(u.sees(g.call("acme__values", "{}"), savedID)), `1,"the last"\]`)
}

func TestWhatTheHostAddsToAResultDoesNotLoseIt(t *testing.T) {
	u := newUser(t)
	const secret, times = "q7!Zp2#k", 1100
	scrubbed, latin1 := strings.Repeat(secret+" ", times), strings.Repeat("caf\xE9 ol\xE9 ", times)
	text := func(s string) string { return `{"content":[{"type":"text","text":"` + s + `"}]}` }
	u.addFixedResults(map[string]string{
		"scrubbed": text(scrubbed), "latin1": text(latin1), "both": text(scrubbed[:4500] + latin1[:5400]),
		"d:scrubbed": `{"contents":[{"uri":"d:scrubbed","text":"` + scrubbed + `"}]}`,
		"large":      text(scrubbed + strings.Repeat("x", 1000)),
	}, "headers = { X-Api-Key = '"+secret+"' }")
	u.configureMore("[integrations.acme]\nmax_output_size = '10KiB'")

	clean, valid := "[REDACTED] ", "caf\uFFFD ol\uFFFD "
	u.says([]string{"call", "acme", "scrubbed"}, strings.Repeat(clean, times))
	u.says([]string{"read", "acme", "d:scrubbed"}, strings.Repeat(clean, times))
	u.says([]string{"call", "acme", "latin1"}, strings.Repeat(valid, times))
	u.says([]string{"call", "acme", "both"}, strings.Repeat(clean, 500)+strings.Repeat(valid, 600))
	u.says([]string{"call", "acme", "large"}, "over its max_output_size of 10KiB")
}

func TestGatewayKeepsFiftyLargeResultsAtOnce(t *testing.T) {
	harness.Slow(t, "it moves 250 MB")
	u := newUser(t)
	rows := "[" + strings.Repeat(`{"id":12345678,"title":"Launch review"},`, 125_000) + `"the last"]`
	u.addFixedResults(map[string]string{"rows": resultOf(textBlock(rows))}, "")
	g := u.serveHTTP()
	replies := make([]string, 50)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = g.call("acme__rows", "{}") })
	}
	all.Wait()
	for _, reply := range replies {
		u.sees(g.lastSavedPage(u.sees(reply, savedID)), "the last")
	}
}

func TestAReadOfSeveralPartsNamesThem(t *testing.T) {
	u := newUser(t)
	u.addFixedResults(map[string]string{"d:all": `{"contents":[{"uri":"d:a","text":"one"},{"uri":"d:b","text":"two"}]}`}, "")
	u.sees(u.run("read", "acme", "d:all"), `^one\ntwo\n.*2 resources: d:a, d:b`)
	u.sees(u.run("read", "acme", "d:all", "--render"), `"text":"one","uri":"d:a".*"text":"two","uri":"d:b"`)
}

func TestAPagerWithAWrongPathFails(t *testing.T) {
	u := newUser(t)
	u.check(wasmtest.BuildGuest("../guests/pager", filepath.Join(u.home, "skills", "notes.wasm")))
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return demo.NewServer() }, nil))
	u.Cleanup(server.Close)
	u.configureMore("[servers.notes]\nurl = %q\nallow_insecure_http = true", server.URL)
	u.sees(u.run("call", "notes", "all", "next=next_cursor"), `^\[("m\d",){6}"m1"\]\n$`)
	output, err := u.command("call", "notes", "all", "next=nextCursor").CombinedOutput()
	u.sees(fmt.Sprint(err, "\n", string(output)), `^exit status 1\n.*no cursor at "nextCursor", but its "next_cursor" shows that there is more`, "!m7")
}
