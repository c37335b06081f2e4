//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
)

// A client is the official SDK's, with one token and one revision. It connects
// again after any failure of its session. It is for one goroutine at a time, but for cut.
type client struct {
	url, token, protocol string
	ledger               *ledger

	transport http.Transport
	conns     sync.Map           // those that are open
	session   *mcp.ClientSession // or nil
}

func newClient(url, token, protocol string, l *ledger) *client {
	c := &client{url: url, token: token, protocol: protocol, ledger: l}
	c.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.conns.Store(conn, true)
		return trackedConn{conn, c}, nil
	}
	return c
}

type trackedConn struct {
	net.Conn
	client *client
}

func (t trackedConn) Close() error {
	t.client.conns.Delete(t.Conn)
	return t.Conn.Close()
}

// cut resets every connection, as a network that fails does.
func (c *client) cut() {
	for key := range c.conns.Range {
		conn := key.(*net.TCPConn)
		_, _ = conn.SetLinger(0), conn.Close() // it may have closed meanwhile
	}
}

func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+c.token)
	return c.transport.RoundTrip(req)
}

// connect lists the tools, and asks to hear of changes, as an agent's client does.
func (c *client) connect() (err error) {
	if c.session != nil {
		return nil
	}
	limited, cancel := context.WithCancel(ctx) // the session's streams may outlast this call
	defer time.AfterFunc(patience, cancel).Stop()
	sdk := mcp.NewClient(&mcp.Implementation{Name: "soak", Version: "1"},
		&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
	transport := &mcp.StreamableClientTransport{Endpoint: c.url, HTTPClient: &http.Client{Transport: c}}
	if c.session, err = sdk.Connect(limited, transport, &mcp.ClientSessionOptions{ProtocolVersion: c.protocol}); err != nil {
		return err
	}
	if got := c.session.InitializeResult().ProtocolVersion; got != c.protocol {
		err = fmt.Errorf("the gateway speaks %s, not %s", got, c.protocol)
	} else {
		_, err = c.session.ListTools(limited, nil)
	}
	if err != nil {
		c.disconnect()
	}
	return err
}

func (c *client) disconnect() {
	if c.session != nil {
		_ = c.session.Close() // it may be broken already
	}
	c.session = nil
	c.transport.CloseIdleConnections()
}

// call enters a call in the ledger. An error from the gateway is a *fault.Error.
func (c *client) call(j job, limit time.Duration) (answer reply, err error) {
	if err := c.connect(); err != nil {
		return answer, err
	}
	if j.ID == 0 {
		j.ID = c.ledger.newID()
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	integration, tool := j.tool()
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: integration + "__" + tool, Arguments: j})
	switch {
	case err != nil && ctx.Err() != nil && limit < patience:
		c.ledger.record(j.ID, mayHaveRun, "cancelled")
	case err != nil && ctx.Err() != nil:
		c.ledger.record(j.ID, mayHaveRun, hung)
	case err != nil:
		c.ledger.record(j.ID, mayHaveRun, "no result")
		c.disconnect()
	case result.IsError:
		err = c.ledger.failed(j, result)
	default:
		check(json.Unmarshal(must(json.Marshal(result.StructuredContent)), &answer))
		c.ledger.record(j.ID, j.judge(answer, ""), "ok")
	}
	return answer, err
}

// hung is the ending of a call that got no answer at all.
const hung = "hung"

// failed reads a failure as a model would: by the kind at the start of its text.
func (l *ledger) failed(j job, result *mcp.CallToolResult) error {
	text := result.Content[0].(*mcp.TextContent).Text
	word, _, _ := strings.Cut(text, ": ")
	kind, told := fault.Kind(word), mayHaveRun
	switch {
	case kind == fault.ToolError || strings.HasPrefix(text, "job "):
		kind, told = fault.ToolError, j.judgeFailure(text)
	case kind.Retryable() || kind == fault.Denied || kind == fault.InvalidArguments:
		told = notRun
	}
	l.record(j.ID, told, string(kind))
	return fault.New(kind, "%s", text)
}
