//go:build unix

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// These are small. make soak has each at full size.

func TestLargeResultsAllArriveWithinASmallBudget(t *testing.T) {
	u := newUser(t)
	value := `{"body":"` + strings.Repeat("a line of text. ", 1<<16) + `"}`
	u.addFixedResults(map[string]string{"fetch": `{"content":[` + textBlock(value) + `],"structuredContent":` + value + "}"}, "")
	u.configureMore("[limits]\nmax_memory = '32MiB'")
	g := u.serveHTTP()
	replies := make(chan string)
	const calls = 16
	for range calls {
		go func() { replies <- g.call("acme__fetch", "{}") }()
	}
	for range calls {
		u.sees(<-replies, savedID, `"isError":false`)
	}
}

func TestWaitingForACoreIsNotComputeTime(t *testing.T) {
	k := keeper{newUser(t)}
	k.env = []string{"GOMAXPROCS=1"}
	k.check(os.Symlink(built("probe.wasm"), filepath.Join(k.home, "skills", "probe.wasm")))
	k.write("config.toml", k.entry("probe")+k.entry("acme")+"[integrations.probe]\ncompute_timeout = '5m'\n[integrations.acme]\ncompute_timeout = '1s'\n"+patient)
	g := k.serveHTTP()
	k.sees(g.call("probe__hello", `{"name":"Ada"}`), "Hello")

	ctx, stop := context.WithCancel(t.Context())
	var spinning sync.WaitGroup
	defer spinning.Wait()
	defer stop()
	var ended atomic.Int32
	for range 40 {
		spinning.Go(func() {
			defer ended.Add(1)
			request := modernRequest(1, "tools/call", `"name":"probe__spin","arguments":{},`)
			if response, err := g.open(ctx, http.MethodPost, request, "Mcp-Protocol-Version", newEra, "Mcp-Method", "tools/call", "Mcp-Name", "probe__spin"); err == nil {
				<-ctx.Done()
				response.Body.Close()
			}
		})
	}
	for range 3 {
		k.sees(g.call("acme__big", `{"bytes":500000}`), `"isError":false`)
	}
	if ended.Load() > 0 || mcptest.Count(k.journal, "tools/call") != 3 {
		t.Errorf("%d of the endless calls had ended, or a call ran twice", ended.Load())
	}
}

func TestFirstCallsAtOnceCompileOnce(t *testing.T) {
	u := newUser(t)
	u.home = t.TempDir() // without the compiled guests that other homes share
	outputs := make(chan string)
	const calls = 20
	for range calls {
		go func() {
			output, _ := u.command("call", "demo", "list", "--verbose").CombinedOutput()
			outputs <- string(output)
		}()
	}
	compiled := 0
	for range calls {
		output := <-outputs
		u.sees(output, `"meetings"`)
		compiled += strings.Count(output, "compiling an integration")
	}
	if compiled != 1 {
		t.Errorf("%d of them compiled the module", compiled)
	}
}

func TestMaxMemoryIsChecked(t *testing.T) {
	k := keeper{newUser(t)}
	k.write("config.toml", "[limits]\nmax_memory = '1MiB'\n")
	k.gets(0, `config.toml:2: .*max_memory.*too small(?s:.*)at least 16 ?MiB`, "list")
}
