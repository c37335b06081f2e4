//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// gateway compares 256 clients that call through mcprt serve with as many that call
// the upstream directly. Each has a connection of its own.
func (b *bench) gateway() {
	const clients, each, gatewayToken = 256, 10, "bench-gateway-5d0c7e2a"
	home := b.home("/")
	cmd := exec.Command(b.build.Binary(), "serve", "--http", "0", "--json")
	cmd.Dir, cmd.Stderr, cmd.Env = b.build.Dir, os.Stderr, []string{"MCPRT_HOME=" + home, "MCPRT_GATEWAY_TOKEN=" + gatewayToken}
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	defer func() { check(cmd.Process.Signal(os.Interrupt), cmd.Wait()) }()
	var serving struct{ URL string }
	check(json.NewDecoder(stdout).Decode(&serving))

	through, direct := connectFleet(clients, serving.URL, gatewayToken), connectFleet(clients, b.url, token)
	defer through.close()
	defer direct.close()
	ours, theirs := timed(func() { through.call("bench__echo", each) }), timed(func() { direct.call("echo", each) })
	alternate(1, ours, theirs)
	slower, quicker := medians(5, ours, theirs)

	ratio, failures := float64(quicker)/float64(slower), through.failures.Load()+direct.failures.Load()
	rateOf := func(d duration) rate { return rate(clients * each / time.Duration(d).Seconds()) }
	row("Gateway, 256 clients, 1 KiB", rateOf(slower), "the upstream directly: "+rateOf(quicker).String(),
		fmt.Sprintf("%.0f%%, %d errors", 100*ratio, failures), "40% or more, no errors", ratio >= 0.4 && failures == 0)
}

type rate float64

func (r rate) String() string { return fmt.Sprintf("%.0f calls/s", float64(r)) }

// A fleet is many clients of one server.
type fleet struct {
	sessions []*mcp.ClientSession
	failures atomic.Int64
}

type bearer struct {
	http.Transport
	token string
}

func (b *bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.Transport.RoundTrip(req)
}

func connectFleet(clients int, url, token string) *fleet {
	f := &fleet{}
	for range clients {
		transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: &bearer{token: token}}}
		session := must(mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(ctx, transport, nil))
		must(session.ListTools(ctx, nil))
		f.sessions = append(f.sessions, session)
	}
	return f
}

// call has every client make its calls, one after another. Any answer but its own text is a failure.
func (f *fleet) call(tool string, each int) {
	var all sync.WaitGroup
	for i, session := range f.sessions {
		all.Go(func() {
			text := fmt.Sprint(i, strings.Repeat(" lorem ipsum", 84))
			for range each {
				result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"text": text}})
				if err != nil {
					f.failures.Add(1)
				} else if echo, _ := result.StructuredContent.(map[string]any); echo["text"] != text {
					f.failures.Add(1)
				}
			}
		})
	}
	all.Wait()
}

func (f *fleet) close() {
	for _, session := range f.sessions {
		check(session.Close())
	}
}
