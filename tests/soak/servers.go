//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A job is the arguments of the one tool that every server has, "work".
type job struct {
	ID     int    `json:"id"`
	Server string `json:"server"`
	Do     string `json:"do"`
	// Relayed sends it through the skill.
	Relayed bool `json:"-"`
}

// What a job may ask for.
const (
	doAnswer = "answer"
	doFail   = "fail"   // the tool reports failure
	doWait   = "wait"   // until the call is cancelled
	doDrop   = "drop"   // an HTTP server closes the connection in place of an answer
	doTrap   = "trap"   // the skill panics once it has the answer
	doRefuse = "refuse" // the schema does not allow it
)

const jobSchema = `{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"server":{"type":"string"},
"do":{"enum":["answer","fail","wait","drop","trap"]}}}`

// A reply is a server's answer, or the skill's.
type reply struct {
	ID      int    `json:"id"`
	Server  string `json:"server"`
	Account string `json:"account"` // the one whose token came with the call, if it is a vault's
	Edition string `json:"edition"` // of the config that the connection was made by

	Version string `json:"version,omitempty"` // the skill's
	Relayed *reply `json:"relayed,omitempty"`
}

// tool returns the integration and the tool to call.
func (j job) tool() (string, string) {
	if j.Relayed {
		return "relay", "pass"
	}
	return j.Server, "work"
}

func (j job) failure() string { return fmt.Sprintf("job %d failed at %s.", j.ID, j.Server) }

// judge says whether a reply is j's own.
func (j job) judge(r reply, account string) claim {
	if j.Relayed && r.Relayed != nil {
		r = *r.Relayed
	}
	if r.ID != j.ID || r.Server != j.Server || r.Account != account {
		return misanswered
	}
	return answered
}

// judgeFailure says whether the text of a tool's failure is j's own.
func (j job) judgeFailure(text string) claim {
	if !strings.Contains(text, j.failure()) {
		return misanswered
	}
	return answered
}

// newServer returns a server that enters each run in the ledger. It speaks only the
// revisions with sessions if its name says "legacy".
func newServer(name string, l *ledger) *mcp.Server {
	var opts mcp.ServerOptions
	if strings.Contains(name, "legacy") {
		opts.SupportedProtocolVersions = []string{"2025-11-25", "2025-06-18"}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, &opts)
	server.AddTool(&mcp.Tool{Name: "work", InputSchema: json.RawMessage(jobSchema)}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var j job
		if err := json.Unmarshal(req.Params.Arguments, &j); err != nil {
			return nil, err
		}
		l.entries[j.ID].runs.Add(1)
		answer := reply{ID: j.ID, Server: name, Edition: os.Getenv("EDITION")}
		if req.Extra != nil && req.Extra.Header != nil {
			_, answer.Account, _ = strings.Cut(req.Extra.Header.Get("Authorization"), vaultPrefix)
			answer.Edition = req.Extra.Header.Get("X-Edition")
		}
		switch conn, _ := ctx.Value(connKey{}).(net.Conn); {
		case j.Do == doFail:
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: j.failure()}}}, nil
		case j.Do == doDrop && conn != nil:
			_ = conn.Close()
		case j.Do == doWait:
			select {
			case <-ctx.Done():
			case <-time.After(patience):
			}
		}
		return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: answer}, nil
	})
	return server
}

func streamable(name string, l *ledger) http.Handler {
	server := newServer(name, l)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: name != "legacy", PropagateRequestCancellation: true})
}

// A site serves /modern, /legacy and /sse on one loopback port.
type site struct {
	address string
	handler http.Handler
	server  *http.Server
}

type connKey struct{}

func openSite(l *ledger) *site {
	mux, sse := http.NewServeMux(), newServer("sse", l)
	mux.Handle("/modern", streamable("modern", l))
	mux.Handle("/legacy", streamable("legacy", l))
	mux.Handle("/sse", mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return sse }, nil))
	s := &site{address: "127.0.0.1:8931", handler: mux} // below the ports that outgoing connections take
	s.listen()
	return s
}

func (s *site) listen() {
	listener := must(net.Listen("tcp", s.address))
	server := &http.Server{Handler: s.handler, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}}
	go func() { _ = server.Serve(listener) }() // until Close
	s.server = server
}

// serveHTTP serves a site until its input ends. Its argument is the ledger.
func serveHTTP(args []string) {
	fmt.Println(openSite(openLedger(args[0])).address)
	must(io.Copy(io.Discard, os.Stdin))
}

// serveStdio takes the ledger and the server's name.
func serveStdio(args []string) {
	_ = newServer(args[1], openLedger(args[0])).Run(ctx, &mcp.StdioTransport{}) // a broken pipe is the usual end
}

// stdioEntry returns the config of a stdio server.
func stdioEntry(name string, l *ledger, edition int) string {
	return fmt.Sprintf("[servers.%s]\ncommand = %q\nargs = [\"stdio-server\", %q, %[1]q]\nenv = { EDITION = \"%[4]d\" }\n", name, self(), l.path, edition)
}

// browse consents to a login, which at this issuer takes only a visit.
func browse(args []string) {
	response, err := (&http.Client{Timeout: patience}).Get(args[0])
	check(err)
	check(response.Body.Close())
}
