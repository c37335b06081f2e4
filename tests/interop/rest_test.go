//go:build interop

package interop

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/runtime"
)

func TestAScriptUsesAnExpressAPI(t *testing.T) {
	server := exec.Command("node", "api.cjs")
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}()
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	wasm, err := engine.Load(engineHome(t))
	if err != nil {
		t.Fatal(err)
	}
	rt, err := runtime.Open(&runtime.Options{
		Engine: wasm, CacheDir: filepath.Join(engineHome(t), "cache"),
		Servers: []runtime.Server{{Name: "api", Type: "rest", URL: strings.TrimSpace(url), AllowInsecureHTTP: true}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	expect(t, rt.ToolSet(),
		`const all = [];
		for (let path = "/moved"; path; ) {
			const page = await api.get({path});
			all.push(...page.body);
			path = page.next;
		}
		return all`, exactly(`["a","b","c","d","e"]`),
		`const headers = {"Content-Type": "application/x-www-form-urlencoded"};
		return (await api.post({path: "/form", headers, body: {id: 9007199254740993n, tags: ["é", "a&b"], lines: [{n: 1}]}})).body`,
		exactly(`{"id":"9007199254740993","tags":["é","a&b"],"lines":[{"n":"1"}]}`),
		`const {body, encoding} = await api.put({path: "/bytes", body: "AP8=", encoding: "base64"}); return [body, encoding]`, exactly(`["/wA=","base64"]`),
		`try { await api.delete({path: "/items"}) } catch (e) { return [e.kind, e.result.structuredContent.status] }`, exactly(`["tool_error",404]`))
}
