package main

import (
	"cmp"
	"context"
	"net"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/internal/telemetry/otlp"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) serveCommand() *cobra.Command {
	var opts gateway.Options
	var address, logFormat string
	var allow, deny []string
	var printToken, replaceToken bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve every integration as one MCP server",
		Long: `Serve every integration's tools, resources and prompts as one MCP server. Tools and
prompts are named INTEGRATION__NAME. It uses standard input and output, or with --http
a port, on loopback unless a host is given.
Over HTTP a client sends a bearer token: $` + config.TokenVariable + `, or else the one
that --print-token prints. Others come from mcprt client add, from [gateway.clients],
or from the issuer in [gateway.oidc].`,
		Example: `  mcprt serve
  mcprt serve --allow linear --deny '*.delete_*'
  mcprt serve --code
  mcprt serve --http 8931
  mcprt serve --print-token`,
		Args: func(cmd *cobra.Command, args []string) error {
			a.chooseLogFormat()
			return takes(0, 0)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			printToken = printToken || replaceToken
			overHTTP := cmd.Flags().Changed("http")
			if !overHTTP && !printToken {
				a.json = false // stdout carries only MCP messages, so an error goes to stderr
			}
			if logFormat != "" && logFormat != config.TextLog && logFormat != config.JSONLog {
				return fault.New(fault.Usage, "%q is not a format for the log", logFormat).WithHint("write --log-format text or --log-format json")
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
			if !printToken {
				var flush func()
				opts.Core.Observer, flush = a.observer(overHTTP)
				defer flush() // after the gateway has closed, and so has ended every span
			}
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
				return a.printToken(cmd.Context(), g, replaceToken)
			case overHTTP:
				return a.serveHTTP(cmd.Context(), g, address)
			case isTerminal(os.Stdin):
				a.err.line("Waiting for an MCP client on standard input. " + terminal.EndOfInput() + " ends it; --http serves on a port.")
			}
			return g.ServeStdio(cmd.Context(), os.Stdin, os.Stdout)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.chooseLogFormat()
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&address, "http", "", "serve HTTP at this `[HOST:]PORT`")
	flags.BoolVar(&opts.Code, "code", false, "offer only search and run, which calls the other tools from a script")
	flags.StringVar(&logFormat, "log-format", "", "write stderr in this `FORMAT`: text, or json, which adds a line for each call")
	flags.BoolVar(&printToken, "print-token", false, "print the default token for HTTP, and exit")
	flags.BoolVar(&replaceToken, "replace-token", false, "replace the default token in every running gateway, print the new one, and exit")
	flags.StringArrayVar(&allow, "allow", nil, "offer only the tools that match a `NAME.PATTERN`, such as 'notes.list_*'")
	flags.StringArrayVar(&deny, "deny", nil, "refuse the tools that match a `NAME.PATTERN`, even when an integration calls them")
	flags.BoolVar(&opts.Restriction.ReadOnly, "read-only", false, "let only those calls through that their server marks read-only")
	return cmd
}

// observer returns what makes the gateway's spans, metrics and lines for calls, or nil if none
// are wanted. Over stdio there are no metrics, since each client starts a gateway of its own.
func (a *app) observer(overHTTP bool) (_ *telemetry.Observer, flush func()) {
	provider, flush, err := otlp.Start(a.logger())
	a.warn(err) // the variables may have been set for other programs
	observer := telemetry.Observer{Tracer: telemetry.TracerOf(provider), Log: a.err.json}
	home, _ := homeDir() // gateway.Open reports both failures
	if settings, err := config.LoadGateway(home, a.target.ConfigFile); err == nil && overHTTP && settings.Metrics != "" {
		observer.Metrics = &telemetry.Metrics{}
	}
	if observer == (telemetry.Observer{}) {
		return nil, flush
	}
	return &observer, flush
}

func (a *app) printToken(ctx context.Context, g *gateway.Gateway, replace bool) error {
	if replace {
		if err := g.ReplaceToken(ctx); err != nil {
			return err
		}
	}
	token, err := g.TokenToPrint()
	if err != nil {
		return err
	}
	a.print(map[string]string{"token": token}, token)
	return nil
}

// serveHTTP says where the token is, and not what it is, since output is often logged.
func (a *app) serveHTTP(ctx context.Context, g *gateway.Gateway, address string) error {
	listener, err := g.Listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	file, inVariable, err := g.TokenPlace()
	if err != nil {
		return err
	}
	scheme := "http"
	if listener.IsTLS {
		scheme = "https"
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		a.err.problem("warning", "other machines can connect, and tokens and results travel unencrypted",
			"set tls_cert and tls_key under [gateway], or put a TLS proxy in front; add the name that clients use to hosts there")
	}
	serving := map[string]string{"url": urlOf(scheme, listener, gateway.Path), "token_file": file}
	text := "Serving at " + serving["url"]
	if file != "" {
		text += "\nThe token is in " + file + "; to see it, run: mcprt serve --print-token"
	} else if inVariable {
		text += "\nThe token is in $" + config.TokenVariable + "."
	}
	if listener.Metrics != nil {
		serving["metrics_url"] = urlOf("http", listener.Metrics, gateway.MetricsPath)
		text += "\nMetrics are at " + serving["metrics_url"]
	}
	if a.err.json != nil {
		a.err.json.Info("serving", "url", serving["url"], "token_file", file, "metrics_url", serving["metrics_url"])
	} else if !a.json {
		a.err.line(text)
	}
	if a.json {
		a.out.encode(serving)
	}
	return g.Serve(ctx, listener)
}

// urlOf returns a URL by which this machine reaches a listener.
func urlOf(scheme string, listener net.Listener, path string) string {
	at := *listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	return scheme + "://" + at.String() + path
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
