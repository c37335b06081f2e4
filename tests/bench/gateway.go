//go:build unix

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

const gatewayToken, waitingCalls = "bench-gateway-5d0c7e2a", 1000

// serveGateway starts mcprt serve in a home.
func (b *bench) serveGateway(home string) (url string, pid int, stop func()) {
	cmd := exec.Command(b.build.Binary(), "serve", "--http", "0", "--json")
	cmd.Dir, cmd.Stderr, cmd.Env = b.build.Dir, os.Stderr, []string{"MCPRT_HOME=" + home, "MCPRT_GATEWAY_TOKEN=" + gatewayToken}
	url = must(harness.Serve(cmd))
	return url, cmd.Process.Pid, func() { check(cmd.Process.Signal(os.Interrupt), cmd.Wait()) }
}

func (b *bench) gateway() {
	b.gatewayRate()
	b.gatewayWaiting()
}

// gatewayRate compares 256 clients that call through mcprt serve with as many that call
// the upstream directly. Each has a connection of its own.
func (b *bench) gatewayRate() {
	const clients, each, rounds = 256, 10, 5
	url, pid, stop := b.serveGateway(b.home("/"))
	defer stop()
	through, direct := connectFleet(clients, url, gatewayToken), connectFleet(clients, b.url, token)
	defer through.close()
	defer direct.close()
	var gatewayCPU, upstreamCPU time.Duration
	ours := timed(func() { gatewayCPU += cpuDuring(pid, func() { through.call("bench__echo", each) }) })
	theirs := timed(func() { upstreamCPU += cpuDuring(b.serverPID, func() { direct.call("echo", each) }) })
	alternate(1, ours, theirs)
	gatewayCPU, upstreamCPU = 0, 0
	slower, quicker := medians(rounds, ours, theirs)

	shareOf(0.6, "Gateway, 256 clients, 1 KiB", rateOf(clients*each, slower), "the upstream directly", rateOf(clients*each, quicker), through, direct)
	const calls = clients * each * rounds
	atMost(1, "Its processor time for each call", duration(gatewayCPU/calls), "the upstream", duration(upstreamCPU/calls))
}

// gatewayWaiting takes a new gateway's peak memory, after the server has held all its calls at once.
func (b *bench) gatewayWaiting() {
	url, pid, stop := b.serveGateway(b.home("/"))
	defer stop()
	waiting := connectFleet(waitingCalls, url, gatewayToken)
	defer waiting.close()
	waiting.call("bench__gather", 1)
	peak, failures := memoryOf(pid, "VmHWM:"), waiting.failures.Load()
	row("Gateway with 1,000 calls waiting: peak memory", peak, "", fmt.Sprintf("%d errors", failures), "at most 150 MB", peak <= 150e6 && failures == 0)
}

// memoryOf returns one of the sizes in a process's status.
func memoryOf(pid int, label string) megabytes {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), label)
	return megabytes(must(strconv.Atoi(strings.Fields(rest)[0])) << 10)
}

// cpuOf returns the processor time of a process, and that of its children that have ended.
func cpuOf(pid int) (own, children time.Duration, _ error) {
	const userTime, tick = 11, 10 * time.Millisecond // as counted from the end of the name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(n int) time.Duration { return time.Duration(must(strconv.Atoi(fields[userTime+n]))) * tick }
	return field(0) + field(1), field(2) + field(3), nil
}

// cpuDuring returns the processor time that a process spends while work runs.
func cpuDuring(pid int, work func()) time.Duration {
	spent := func() time.Duration {
		own, _, err := cpuOf(pid)
		return must(own, err)
	}
	before := spent()
	work()
	return spent() - before
}

type rate float64

func (r rate) String() string { return fmt.Sprintf("%.0f calls/s", float64(r)) }

func rateOf(calls int, took duration) rate {
	return rate(float64(calls) / time.Duration(took).Seconds())
}

// shareOf prints a row whose target is a share of their rate, with no failure in either fleet.
func shareOf(target float64, work string, ours rate, name string, theirs rate, one, other *fleet) {
	share, failures := float64(ours/theirs), one.failures.Load()+other.failures.Load()
	row(work, ours, name+": "+theirs.String(), fmt.Sprintf("%.0f%%, %d errors", 100*share, failures),
		fmt.Sprintf("%.0f%% or more, no errors", 100*target), share >= target && failures == 0)
}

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
	return connectAs(clients, url, func(int) string { return token })
}

func connectAs(clients int, url string, tokenOf func(client int) string) *fleet {
	f := &fleet{}
	for n := range clients {
		transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: &bearer{token: tokenOf(n)}}}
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
