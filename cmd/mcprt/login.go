package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

func (a *app) loginCommand() *cobra.Command {
	var options auth.LoginOptions
	var noBrowser bool
	var client string
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a server with OAuth, and stay logged in",
		Long: `Log in to a server with OAuth, and stay logged in. It opens $BROWSER, or else the
system's browser. Over SSH, give --no-browser: open the address anywhere, and
paste the one that you are sent back to. Or forward a port, and give --port.`,
		Example: `  mcprt login notion
  mcprt login notion --no-browser --port 8976
  mcprt login notion --client ci`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		PreRunE:           a.locate,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Timeout <= 0 {
				return misused(cmd, "--timeout must be above zero")
			}
			options.Visit = a.openBrowser
			if noBrowser {
				options.Visit, options.Paste = a.showAddress, os.Stdin
			}
			return a.withAccount(cmd, client, func(session *core.Session) error {
				status, err := session.Login(cmd.Context(), args[0], &options)
				if err == nil {
					a.reportLogin(session.IntegrationNamed(cmd.Context(), args[0]), client, status)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address, and take the answer pasted as well")
	cmd.Flags().IntVar(&options.Port, "port", 0, "wait for the browser on this loopback `PORT`")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 5*time.Minute, "give up after this `TIME`")
	cmd.Flags().StringVar(&client, "client", "", clientUsage)
	return cmd
}

const clientUsage = "act for the gateway's client of this `NAME`, which has logins of its own"

// withAccount is withSession for a gateway's client, or for the user if client is "".
func (a *app) withAccount(cmd *cobra.Command, client string, use func(*core.Session) error) error {
	if client == "" {
		return a.withSession(use)
	}
	if err := config.CheckName(client); err != nil {
		return misused(cmd, "--client: "+err.Error())
	}
	if cmd.Name() != "logout" { // a client that has been removed may still be logged out
		settings, err := config.LoadGateway(a.target.Home, a.target.ConfigFile)
		if err != nil {
			return err
		}
		if _, ok := settings.Clients[client]; !ok {
			return fault.New(fault.NotFound, "the gateway has no client named %q", client).
				WithHint("%s", spell.Hint(client, slices.Sorted(maps.Keys(settings.Clients)), "add [gateway.clients."+client+"] to the home's config"))
		}
	}
	return a.withSession(func(session *core.Session) error { return use(session.As(config.ClientAccount(client))) })
}

// openBrowser does not end the login if it fails, since the address is shown.
func (a *app) openBrowser(ctx context.Context, address string) error {
	a.err.line("Opening your browser. If nothing appears, go to:\n\n  " + terminal.Line(address) + "\n")
	if err := auth.OpenBrowser(ctx, address); err != nil {
		e := fault.From(err, fault.Config)
		a.err.problem("warning", e.Message, e.Hint()+"; if that is on another machine, use --no-browser")
	}
	return nil
}

func (a *app) showAddress(_ context.Context, address string) error {
	a.err.line("Open this in a browser:\n\n  " + terminal.Line(address) + "\n\n" +
		"If that browser is on another machine, its last page will not load.\nCopy that page's address, and paste it here.")
	return nil
}

func (a *app) reportLogin(in core.Integration, client string, status auth.Status) {
	if !status.Renewable && !status.Expiry.IsZero() {
		a.err.problem("warning", "the issuer granted no refresh token, so the login ends at "+status.Expiry.Local().Format(time.DateTime),
			`if it needs a scope for that, such as offline_access, add it to scopes in the server's entry; `+
				`if it needs a parameter, set login_params, such as { access_type = "offline" }`)
	} else if !status.Renewable {
		a.err.problem("warning", "the issuer granted no refresh token, so you must log in again if it ends this one", "")
	}
	if a.json {
		a.out.encode(struct {
			Integration core.Integration `json:"integration"`
			Issuer      string           `json:"issuer"`
			Scopes      []string         `json:"scopes"`
			Renewable   bool             `json:"renewable"`
		}{in, status.Issuer, append([]string{}, status.Scopes...), status.Renewable})
		return
	}
	a.out.printf("Logged in to %s, through %s.\n", in.Name, terminal.Line(status.Issuer))
	if len(status.Scopes) > 0 {
		a.out.printf("Scopes: %s\n", terminal.Line(strings.Join(status.Scopes, " ")))
	}
	if client != "" {
		a.out.printf("The login is for the gateway's client %s alone.\n", client)
		return
	}
	a.out.write(nextSteps(in))
}

func (a *app) logoutCommand() *cobra.Command {
	var client string
	cmd := &cobra.Command{
		Use:               "logout NAME",
		Short:             "Remove a login, and revoke it if the issuer can",
		Example:           "  mcprt logout notion",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withAccount(cmd, client, func(session *core.Session) error {
				result, err := session.Logout(cmd.Context(), args[0])
				if err == nil {
					a.reportLogout(args[0], result)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&client, "client", "", clientUsage)
	return cmd
}

func (a *app) reportLogout(name string, result auth.LogoutResult) {
	a.warn(result.RevokeErr)
	switch {
	case a.json:
		a.out.encode(map[string]bool{"removed": result.Removed, "revoked": result.Revoked})
	case result.Revoked:
		a.out.printf("Logged out of %s, and revoked the login.\n", name)
	case result.Removed:
		a.out.printf("Logged out of %s on this machine. The issuer has not revoked the login.\n", name)
	default:
		a.out.printf("There was no login to %s.\n", name)
	}
}
