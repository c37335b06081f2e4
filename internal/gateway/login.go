package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway/web"
	"github.com/mcprt/mcprt/internal/text/modelname"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file leads a person who lacks a login to the page for it.

const (
	// logIn is the gateway's own tool. It stands in for the tools that cannot be listed without a login.
	logIn = "log_in"
	// loginKey starts the key of the question about a login. The server's name and its [request.loginStamp] follow.
	loginKey = "mcprt-login:"
	// loginWait is how long a call waits for a login. Many clients give up after a minute.
	loginWait = 50 * time.Second
)

func (g *Gateway) newSite(transport http.RoundTripper) *web.Site {
	return &web.Site{
		Callers: g.callers, Records: g.records, SessionOf: g.SessionOf, RecentCalls: g.recentCalls,
		LookupEnv: g.opts.Core.LookupEnv, Transport: transport, Endpoint: Path, Warn: g.warn,
	}
}

// loginLink returns the page on which an account logs in to a server, or "" if there is none.
func (g *Gateway) loginLink(account auth.Account, server string) string {
	settings := g.settings.Load()
	if settings.OIDC == nil || !config.IsPerson(account) {
		return ""
	} else if id, _, _ := settings.OIDC.Client(g.opts.Core.LookupEnv); id == "" {
		return ""
	}
	return web.LoginLink(settings.PublicURL, config.PersonOf(account), server)
}

func (c *client) loginLink(server string) string {
	if caller := c.caller.Load(); caller != nil {
		return c.gateway.loginLink(caller.Account(), server)
	}
	return ""
}

func (c *client) hasPages() bool { return c.loginLink("") != "" }

// loginInstructions names the servers that are known to need a login, or is "". It contacts no server.
func (c *client) loginInstructions(ctx context.Context) (text string) {
	if !c.hasPages() {
		return ""
	}
	for _, server := range c.session.Load().Connectable(ctx) {
		if server.Required && !server.Connected && server.Problem == nil {
			text += fmt.Sprintf("To use %s, the user must first log in at %s\n", server.Name, c.loginLink(server.Name))
		}
	}
	return text
}

// missingLogins returns the servers that a session's last offer left out for want of a login.
func missingLogins(session *core.Session) (servers []string) {
	for _, problem := range session.Problems() {
		if server := fault.From(problem, fault.Config).Fix.Login; server != "" && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	return servers
}

func logInDefinition(servers []string) rawjson.Object {
	names, _ := rawjson.Marshal(servers) // they are only text
	return rawjson.Object{
		{Name: "name", Value: rawjson.String(logIn)},
		{Name: "title", Value: rawjson.String("Log in to a server")},
		{Name: "description", Value: rawjson.String("Get the link at which the user logs in to a server. These servers have tools that appear only after that: " + strings.Join(servers, ", ") + ".")},
		{Name: "inputSchema", Value: json.RawMessage(`{"type":"object","required":["server"],"properties":{"server":{"type":"string","enum":` + string(names) + `}}}`)},
		{Name: "annotations", Value: json.RawMessage(`{"readOnlyHint":true,"idempotentHint":true,"openWorldHint":false}`)},
	}
}

func (r *request) logIn(ctx context.Context) (*rawResult, error) {
	session, name := r.caller(), rawjson.Text(rawjson.At(r.asked.Arguments, "server"))
	all := session.Connectable(ctx)
	at := slices.IndexFunc(all, func(server core.Connectable) bool { return server.Name == name })
	if at < 0 {
		return r.fail(ctx, fault.New(fault.InvalidArguments, "%s takes the name of a server that the user can log in to", logIn))
	} else if _, err := session.Offer(ctx, r.via...); err != nil {
		return r.fail(ctx, err)
	} else if !all[at].Connected || slices.Contains(missingLogins(session), name) {
		return r.failOrAskToLogIn(ctx, fault.New(fault.NotEnabled, "%s: not logged in", name).WithCommand("", "login", name))
	}
	text := rawjson.String("The user is logged in to " + name + ". The names of its tools start with " + modelname.Prefix(name) + ".")
	return r.final(json.RawMessage(`{"content":[{"type":"text","text":` + string(text) + `}],"isError":false}`))
}

func (r *request) failOrAskToLogIn(ctx context.Context, failure error) (*rawResult, error) {
	if result, refusal := r.askToLogIn(ctx, failure); result != nil || refusal != nil {
		return result, refusal
	}
	return r.fail(ctx, failure)
}

// askToLogIn returns the result or the error that has a client open the link and call again. It
// returns neither if the client cannot, if a login would not help, or if any of the call has run.
func (r *request) askToLogIn(ctx context.Context, failure error) (*rawResult, error) {
	if failure == nil || r.state != "" || r.wasAskedToLogIn {
		return nil, nil
	}
	e := fault.From(r.client.account.ForCaller(failure), fault.Config)
	if e.Fix.Login == "" || e.MayHaveRun {
		return nil, nil
	}
	server, link := e.Fix.Login, r.client.loginLink(e.Fix.Login)
	q := core.Question{Method: core.MethodElicit, Message: "Log in to " + server + ", so that your agent can use it.", URL: link}
	switch {
	case link == "" || !r.canAsk(q):
		return nil, nil
	case r.protocol < modernProtocol:
		return nil, r.pageRequired(&core.PageRequired{Message: "Log in to " + server + " at " + link, URL: link})
	}
	// There is no requestState, since nothing has begun. A client that forges the key only makes itself wait.
	return &rawResult{members: rawjson.Object{
		{Name: "resultType", Value: rawjson.String("input_required")},
		{Name: "inputRequests", Value: r.inputRequests(map[string]core.Question{loginKey + server + ":" + cmp.Or(r.loginStamp(ctx, server), "none"): q})},
	}}, nil
}

// loginStamp differs after each new login to a server. It is "" while there is no login.
func (r *request) loginStamp(ctx context.Context, server string) string {
	status, err := r.caller().LoginStatus(ctx, server)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, status.Identity, status.Scopes, status.Expiry.Unix())))
}

// awaitLogin takes the answer to [request.askToLogIn], if the request has one. A client accepts
// as soon as it has opened the link, so the call then waits for the login.
func (r *request) awaitLogin(ctx context.Context) {
	for key, answer := range r.answers {
		rest, isLogin := strings.CutPrefix(key, loginKey)
		if !isLogin || r.state != "" { // with a state, the key is a server's own
			continue
		}
		delete(r.answers, key)
		if actionOf(answer) == "accept" && !r.wasAskedToLogIn && r.client.hasPages() {
			server, before, _ := strings.Cut(rest, ":")
			r.awaitNewLogin(ctx, server, before)
		}
		r.wasAskedToLogIn = true
	}
}

func (r *request) awaitNewLogin(ctx context.Context, server, before string) {
	for late := time.After(loginWait); ; {
		if stamp := r.loginStamp(ctx, server); stamp != "" && stamp != before {
			return
		}
		select {
		case <-time.After(time.Second):
		case <-late:
			return
		case <-ctx.Done():
			return
		case <-r.client.ctx.Done():
			return
		}
	}
}
