package main

import (
	"cmp"
	"context"
	"net"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/gateway"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

func (a *app) serveCommand() *cobra.Command {
	var opts gateway.Options
	var address string
	var allow, deny []string
	var printToken bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve every integration as one MCP server",
		Long: `Serve every integration's tools, resources and prompts as one MCP server. Tools and
prompts are named INTEGRATION__NAME. It uses standard input and output, or with --http
a port, on loopback unless a host is given.
Over HTTP a client sends a bearer token: $` + gateway.TokenVariable + `, or else the one
that --print-token prints, or one of those in [gateway.clients].`,
		Example: `  mcprt serve
  mcprt serve --allow linear --deny '*.delete_*'
  mcprt serve --code
  mcprt serve --http 8931
  mcprt serve --print-token`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			overHTTP := cmd.Flags().Changed("http")
			if !overHTTP && !printToken {
				a.json = false // stdout carries only MCP messages, so an error goes to stderr
			}
			opts.Restriction.Allow, err = toolPatterns("allow", allow)
			if err != nil {
				return err
			}
			opts.Restriction.Deny, err = toolPatterns("deny", deny)
			if err != nil {
				return err
			}
			a.warnOfUnknownNames(cmd.Context(), "allow", opts.Restriction.Allow)
			a.warnOfUnknownNames(cmd.Context(), "deny", opts.Restriction.Deny)
			opts.Core = a.options()
			if !overHTTP && !isTerminal(os.Stdin) {
				opts.Core.ServersDir = "" // servers start in the folder that the client chose, as the client's own servers do
			}
			a.limitHeap()
			g, err := gateway.Open(opts)
			if err != nil {
				return err
			}
			defer a.close(g)
			if opts.Code && !printToken {
				if err := a.needEngine(cmd.Context()); err != nil {
					return err
				}
			}
			switch {
			case printToken:
				return a.printToken(g)
			case overHTTP:
				return a.serveHTTP(cmd.Context(), g, address)
			case isTerminal(os.Stdin):
				a.err.line("Waiting for an MCP client on standard input. Ctrl-D ends it; --http serves on a port.")
			}
			return g.ServeStdio(cmd.Context(), os.Stdin, os.Stdout)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "http", "", "serve HTTP at this `[HOST:]PORT`")
	flags.BoolVar(&opts.Code, "code", false, "offer only search and run, which calls the other tools from a script")
	flags.BoolVar(&printToken, "print-token", false, "print the default token for HTTP, and exit")
	flags.StringArrayVar(&allow, "allow", nil, "offer only the tools that match a `NAME.PATTERN`, such as 'notes.list_*'")
	flags.StringArrayVar(&deny, "deny", nil, "refuse the tools that match a `NAME.PATTERN`, even when an integration calls them")
	flags.BoolVar(&opts.Restriction.ReadOnly, "read-only", false, "let only those calls through that their server marks read-only")
	return cmd
}

func (a *app) printToken(g *gateway.Gateway) error {
	token, _, err := g.Token()
	if err != nil {
		return err
	}
	a.print(map[string]string{"token": token}, token)
	return nil
}

// serveHTTP says where the token is, and not what it is, since output is often logged.
func (a *app) serveHTTP(ctx context.Context, g *gateway.Gateway, address string) error {
	listener, err := gateway.Listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	_, file, err := g.AwaitToken(ctx)
	if err != nil {
		return err
	}
	at := *listener.Addr().(*net.TCPAddr)
	if !at.IP.IsLoopback() {
		a.err.problem("warning", "other machines can connect, and tokens and results travel unencrypted",
			"put a TLS proxy in front, and add the name that clients use to hosts under [gateway]")
	}
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	switch url := "http://" + at.String() + gateway.Path; {
	case a.json:
		a.out.encode(map[string]string{"url": url, "token_file": file})
	case file == "":
		a.err.line("Serving at " + url + "\nThe token is in $" + gateway.TokenVariable + ".")
	default:
		a.err.line("Serving at " + url + "\nThe token is in " + file + "; to see it, run: mcprt serve --print-token")
	}
	return g.Serve(ctx, listener)
}

// limitHeap makes a process that serves many calls collect garbage before the garbage outgrows
// max_memory, which counts only memory in use. The heap gets half of max_memory. The other half
// is for guests, whose memory is not on the heap.
func (a *app) limitHeap() {
	const least = 128 * bytesize.MiB // below this, the collector would run all the time
	home, _ := homeDir()
	c, err := project.Target{Places: project.Places{Home: home}, ConfigFile: a.target.ConfigFile}.LoadHome()
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(max(cmp.Or(c.MaxMemory, quota.DefaultMemory())/2, least)))
	}
}
