// Multiuser serves several users from one runtime. Each has a token from the
// application's own [auth.Provider], a hook approves each call, and every decision
// goes to the application's audit log.
//
// It starts its own MCP server on the loopback interface, so it needs no set-up:
//
//	go run ./examples/multiuser
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "multiuser: error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stdout io.Writer) (err error) {
	out := log.New(stdout, "", 0) // the hooks may be called from several goroutines
	service := startService(map[string][]string{
		"alice": {"write the launch post"},
		"bob":   {"fix billing", "refund customers"},
	})
	defer service.Close()
	mayWrite := map[string]bool{"alice": true}

	rt, err := runtime.Open(&runtime.Options{
		Servers: []runtime.Server{{
			Name:              "tasks",
			URL:               service.URL,
			AllowInsecureHTTP: true, // only because the server is on this machine
			Tokens:            &tokenCache{issue: service.issue, log: out, tokens: map[tokenKey]auth.Secret{}},
		}},
		Approve: func(_ context.Context, call policies.Call) error {
			if !call.ReadOnly && !mayWrite[call.Account] {
				return fmt.Errorf("%s may only read", call.Account)
			}
			return nil
		},
		// This comes before the request is sent. A durable log would store the pending
		// entry here, and refuse the request by returning an error if it could not.
		Audit: func(_ context.Context, entry runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			if entry.Action != "call" {
				return nil, nil // leave out the listings of tools
			}
			record := func(e runtime.AuditEntry) {
				out.Printf("  audit: %s called %s on %s: %s, %s", e.Identity, e.Tool, e.Server, e.Decision, e.Outcome)
			}
			if entry.Outcome != "pending" {
				record(entry)
				return nil, nil
			}
			return record, nil
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	// handle is what a web handler would do for its signed-in user. Any number may run
	// at once; here they take turns, to keep the output in order.
	handle := func(user, tool string, arguments json.RawMessage) error {
		out.Printf("%s calls %s", user, tool)
		result, err := rt.As(auth.Account{Key: user}).Call(ctx, runtime.Request{Integration: "tasks", Tool: tool, Arguments: arguments})
		if errors.Is(err, runtime.Denied) {
			out.Printf("  refused: %v", err)
			return nil
		}
		if err != nil {
			return err
		}
		var list struct{ Tasks []string }
		if err := result.Decode(&list); err != nil {
			return err
		}
		out.Printf("  tasks: %q", list.Tasks) // %q, because a server's text is untrusted
		return nil
	}

	if err := errors.Join(
		handle("alice", "list", nil),
		handle("bob", "list", nil),
		handle("bob", "add", json.RawMessage(`{"task":"take Friday off"}`)),
	); err != nil {
		return err
	}

	// The server answers 401, so the runtime invalidates the token and retries once.
	out.Print("alice's token expires")
	service.expire("alice")
	return errors.Join(
		handle("alice", "add", json.RawMessage(`{"task":"book the venue"}`)),
		handle("bob", "list", nil),
	)
}
