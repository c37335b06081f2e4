//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// A plainGateway is mcprt serve --http with default limits, in a home of its own.
type plainGateway struct {
	cmd     *exec.Cmd
	clients []*client
}

// inNewHome writes a config, and returns a function that makes commands for its home.
func inNewHome(dir workshop, config string) func(args ...string) *exec.Cmd {
	home := must(os.MkdirTemp(string(dir), "home"))
	check(os.WriteFile(home+"/config.toml", []byte(config), 0o600))
	return func(args ...string) *exec.Cmd {
		cmd := command(ctx, dir.path("mcprt"), args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + string(dir), "MCPRT_HOME=" + home}
		return cmd
	}
}

// startPlainGateway gives each of its clients a token. They are not yet connected.
func startPlainGateway(dir workshop, config string, clients int, flags ...string) *plainGateway {
	var tokens []string
	for n := range clients {
		config += fmt.Sprintf("[gateway.clients.c%d]\ntoken_env = \"TOKEN_%[1]d\"\n", n)
		tokens = append(tokens, fmt.Sprintf("TOKEN_%d=%s", n, tokenOf(fmt.Sprint(n))))
	}
	mcprt := inNewHome(dir, config)
	check(mcprt("engine", "install", "--from", dir.path("quickjs.wasm")).Run())
	g := &plainGateway{cmd: mcprt(append([]string{"serve", "--http", "0", "--json"}, flags...)...)}
	g.cmd.Env = append(g.cmd.Env, tokens...)
	url := must(harness.Serve(g.cmd))
	for n := range clients {
		g.clients = append(g.clients, newClient(url, tokenOf(fmt.Sprint(n)), protocols[n%len(protocols)], nil))
	}
	return g
}

// sessions connects every client.
func (g *plainGateway) sessions() []*mcp.ClientSession {
	sessions := make([]*mcp.ClientSession, len(g.clients))
	check(atOnce(len(sessions), func(n int) error {
		err := g.clients[n].connect()
		sessions[n] = g.clients[n].session
		return err
	})...)
	return sessions
}

// stop returns the most memory that the gateway had resident.
func (g *plainGateway) stop() (peak int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprint("/proc/", g.cmd.Process.Pid, "/status")))), "VmHWM:")
	must(fmt.Sscan(rest, &peak))
	check(g.cmd.Process.Signal(syscall.SIGKILL)) // a stop would wait for calls that never end
	_ = g.cmd.Wait()
	for _, c := range g.clients {
		c.disconnect()
	}
	return peak << 10
}

// ask returns the texts of a tool's result. If the tool failed, they are the error.
func ask(ctx context.Context, session *mcp.ClientSession, tool string, arguments map[string]any) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var texts []string
	for _, block := range result.Content {
		texts = append(texts, block.(*mcp.TextContent).Text)
	}
	if result.IsError {
		return "", errors.New(strings.Join(texts, "\n"))
	}
	return strings.Join(texts, "\n"), nil
}

// atOnce calls do for each number below count, and returns the errors that there were.
func atOnce(count int, do func(n int) error) (errs []error) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for n := range count {
		all.Go(func() {
			if err := do(n); err != nil {
				mu.Lock()
				defer mu.Unlock()
				errs = append(errs, err)
			}
		})
	}
	all.Wait()
	return errs
}
