//go:build unix

package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// newFlowing has the servers files, whose results are private, and web, which has the default labels.
func newFlowing(t *testing.T, more string) keeper {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("files")+"private = ['echo', 'reply', 'big']\nuntrusted = []\noutbound = []\n"+k.entry("web")+more+"\n")
	return k
}

const bothRead = `private data from files.echo \(call [\w-]+\) and text that strangers can write from web.echo \(call [\w-]+\)`

func TestCommandsThatShareASessionShareWhatTheyRead(t *testing.T) {
	for _, entry := range []string{"", "keep_alive = true"} {
		t.Run(entry, func(t *testing.T) {
			k := newFlowing(t, entry+"\n[[servers.web.rules]]\ntools = ['routed']\nrequire = { region = { one_of = ['ours'] } }\ndestination = true")
			one := k.with("MCPRT_SESSION=one")
			for _, user := range []keeper{k, one} {
				user.gets(0, "", "call web echo")
				user.gets(0, "", "call files echo")
			}
			k.gets(0, "", "call web echo")
			k.with("MCPRT_SESSION=two").gets(0, "", "call web echo")
			one.gets(5, bothRead, "call web echo title=secret")
			one.gets(5, bothRead, "read web test://docs/guide")
			one.gets(0, "", "call files echo")
			one.gets(0, "", "tools web")
			one.gets(0, "ours", "call web routed region=ours")
			k.sees(k.run("audit", "--denied", "--json"), `"rule":"data flow"`)
			k.run("approve", k.waiting()[0], "--yes")
			one.gets(0, "secret", "call web echo title=secret")
			one.gets(5, bothRead, "call web echo title=secret")
		})
	}
}

func TestErrorsResourcesAndPromptsCarryLabels(t *testing.T) {
	k := newFlowing(t, "")
	k.configureMore("%sprivate = ['link']\nuntrusted = []\noutbound = []", k.entry("wiki", "whole=wiki"))
	for session, read := range map[string]string{
		"error":    `call files reply --args {"result":{"isError":true,"content":[{"type":"text","text":"secret"}]}}`,
		"resource": "read files test://docs/guide",
		"prompt":   "prompt wiki Greet who=Ada",
	} {
		user := k.with("MCPRT_SESSION=" + session)
		user.gets(0, "", "call web echo")
		user.gets(0, "", "call files whoami")
		user.gets(0, "", "call web echo")
		_ = user.command(strings.Fields(read)...).Run() // one of them fails
		user.gets(5, "private data from", "call web echo")
	}
}

func TestNothingIsAskedWithoutAPrivateLabel(t *testing.T) {
	k := newGuarded(t, "untrusted = ['*']\noutbound = ['*']\nprivate = []").with("MCPRT_SESSION=one")
	k.gets(0, "", "call acme echo")
	k.gets(0, "", "call acme echo")
	if found, _ := filepath.Glob(filepath.Join(k.home, "state", "labels*")); len(found) > 0 {
		t.Errorf("labels were stored: %q", found)
	}
}

func TestAProjectCannotTakeALabelAway(t *testing.T) {
	k := newFlowing(t, "").with("MCPRT_SESSION=one")
	k.put(filepath.Join(k.dir, ".mcprt", "config.toml"), k.entry("files")+"private = []\n"+k.entry("web")+"untrusted = []\noutbound = []\n")
	k.run("trust", "--yes")
	k.gets(0, "", "call web echo")
	k.gets(0, "", "call files echo")
	k.gets(5, bothRead, "call web echo")
}

func TestTheBuiltinsShipWithLabels(t *testing.T) {
	k := newFlowing(t, "").with("MCPRT_SESSION=one")
	for _, name := range []string{"linear", "notion"} {
		server := httptest.NewServer(mcptest.Handler([]string{name}))
		t.Cleanup(server.Close)
		k.configureMore("[servers.%s]\nurl = %q\nallow_insecure_http = true", name, server.URL)
	}
	k.gets(0, "", "call files echo")
	k.gets(0, "", "call linear list_all_issues")
	k.gets(0, "", "call linear get_issue")
	k.gets(0, "", "call notion search_and_fetch query=plan")
	k.gets(5, "from linear.list_issues", "call linear save_issue")
	k.gets(5, "from linear.list_issues", "call notion notion-create-pages")
}

func TestAGatewaysSessionsKeepTheirOwnLabels(t *testing.T) {
	for _, way := range []string{"stdio " + oldEra, "stdio " + newEra, "http " + oldEra} {
		t.Run(way, func(t *testing.T) {
			over, era, _ := strings.Cut(way, " ")
			k := newFlowing(t, "")
			reach := func() mcp.Transport { return k.reachGateway(over) }
			if over == "http" {
				reach = k.serveHTTP().transport
			}
			a := k.newAsked(reach(), era)
			a.call("web__echo", "{}")
			a.call("files__echo", "{}")
			id := k.sees(a.call("files__big", `{"bytes":300000}`), `read_result id=(\w+)`)
			k.sees(a.call("web__echo", `{"title":"secret"}`), "secret")
			k.sees(a.message, bothRead, `title: "secret"`)

			other := k.newAgent(reach(), era, mcp.ClientOptions{})
			k.sees(other.call("web__echo", "{}"), `!"isError":true`)
			k.sees(other.call("web__echo", "{}"), `!"isError":true`)
			k.sees(other.call("read_result", `{"id":"`+id+`"}`), "café")
			k.sees(other.call("web__echo", "{}"), "denied: .*private data from files.echo")
		})
	}
}

func TestAStatelessClientKeepsItsLabelsAcrossReplicasUntilItIsIdle(t *testing.T) {
	k := newFlowing(t, "[gateway.clients.other]\ntoken_env = 'OTHER'").with("OTHER=other-token")
	first, second := k.serveHTTP(), k.serveHTTP()
	first.call("web__echo", "{}")
	second.call("files__echo", "{}")
	k.sees(first.rpcWithoutForms("web__echo", "{}"), bothRead)
	k.sees(k.serveHTTP().rpcWithoutForms("web__echo", "{}"), bothRead)
	k.sees(first.as("other-token").rpcWithoutForms("web__echo", "{}"), `"isError":false`)

	k.check(os.RemoveAll(filepath.Join(k.home, "gateway", "state")))
	k.configureMore("[gateway]\nsession_timeout = '1s'")
	brief := k.serveHTTP()
	brief.call("web__echo", "{}")
	brief.call("files__echo", "{}")
	time.Sleep(1300 * time.Millisecond)
	k.sees(brief.rpcWithoutForms("web__echo", "{}"), `"isError":false`)
}

func TestASessionStaysCheckedOutsideTheProjectThatLabelledIt(t *testing.T) {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("files")+k.entry("web"))
	k.put(filepath.Join(k.dir, ".mcprt", "config.toml"), "[servers.files]\nprivate = ['echo']\n")
	k.run("trust", "--yes")
	inside := k.with("MCPRT_SESSION=one")
	inside.gets(0, "", "call files echo")
	keeper{inside.in(t.TempDir())}.gets(5, "private data from files.echo", "call web echo")
}
