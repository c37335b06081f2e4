//go:build linux

// Package team sets up what a team's gateway needs, on loopback: PostgreSQL, the company's OIDC
// issuer, and an upstream named "vault" at which each user has a login of their own.
package team

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
	"github.com/mcprt/mcprt/postgres"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

const publicURL = "https://mcp.acme.example"

var key = base64.StdEncoding.EncodeToString([]byte("a made-up key of exactly 32 byte"))

// A Team is all that surrounds the replicas. Its users are numbered from 0.
type Team struct {
	*Upstream
	Cluster  *pgtest.Cluster
	Database string // its URL

	company *oidctest.Issuer
	binary  string
	dir     string
	client  http.Client
	tokens  sync.Map // each user's access token for the gateway
	started atomic.Int64
}

// New starts all but the replicas, whose homes go in dir. tools serves the upstream, and finds
// the caller with [Upstream.UserOf]. The caller must call Close.
func New(binary, dir string, tools http.Handler) (_ *Team, err error) {
	t := &Team{binary: binary, dir: dir}
	t.Cluster, err = pgtest.New()
	if err != nil {
		return nil, err
	}
	t.Upstream, t.company = startUpstream(tools), oidctest.New()
	t.client.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	t.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	t.Database, err = t.Cluster.NewDatabase()
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close must come after the end of every replica.
func (t *Team) Close() {
	t.Cluster.Close()
	t.company.Close()
	t.Upstream.Close()
}

// Token returns the access token with which a user calls the gateway.
func (t *Team) Token(user int) string {
	token, ok := t.tokens.Load(user)
	if !ok {
		token, _ = t.tokens.LoadOrStore(user, t.company.AccessToken(publicURL+"/mcp", fmt.Sprint("user", user), "staff"))
	}
	return token.(string)
}

// Enrol logs in the users from first up to end, through the Go API on the replicas' database.
func (t *Team) Enrol(ctx context.Context, first, end int) error {
	db, err := postgres.Open(postgres.Options{URL: t.Database, Keys: []string{key}})
	if err != nil {
		return err
	}
	rt, err := runtime.Open(db.Configure(&runtime.Options{Servers: []runtime.Server{{Name: "vault", URL: t.Resource, AllowInsecureHTTP: true}}}))
	if err != nil {
		return errors.Join(err, db.Close())
	}
	err = Each(first, end, func(user int) error { return t.logIn(ctx, rt, user) })
	return errors.Join(err, rt.Close(), db.Close())
}

func (t *Team) logIn(ctx context.Context, rt *runtime.Runtime, user int) error {
	id := sha256.Sum256(fmt.Appendf(nil, "%s\x00user%d", t.company.URL, user))
	rt = rt.As(auth.Account{Key: fmt.Sprintf("user:%x", id[:12])}) // as the gateway names a person
	address, err := rt.BeginLogin(ctx, "vault", publicURL+"/callback")
	if err != nil {
		return err
	}
	consent, err := t.client.Get(address)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, consent.Body) // so that the connection is used again
	back, err := consent.Location()
	if err := errors.Join(err, consent.Body.Close()); err != nil {
		return err
	}
	t.consented(user, back.Query().Get("code"))
	_, _, err = rt.FinishLogin(ctx, back.Query())
	return err
}

// Each calls do for the users from first up to end, 48 at a time. It stops at an error, and returns that.
func Each(first, end int, do func(user int) error) error {
	var taken atomic.Int64
	var failure atomic.Pointer[error]
	var all sync.WaitGroup
	for range 48 {
		all.Go(func() {
			for user := first + int(taken.Add(1)) - 1; user < end && failure.Load() == nil; user = first + int(taken.Add(1)) - 1 {
				if err := do(user); err != nil {
					failure.CompareAndSwap(nil, new(fmt.Errorf("user %d: %w", user, err)))
				}
			}
		})
	}
	all.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// A Replica is a running mcprt serve, with a home of its own.
type Replica struct {
	// Name is what its requests to the upstream and its issuer carry. No other replica has had it.
	Name, URL string
	PID       int

	cmd *exec.Cmd
}

// Serve starts a replica. settings are more lines for [gateway].
func (t *Team) Serve(settings string, log io.Writer) (*Replica, error) {
	r := &Replica{Name: fmt.Sprint("replica-", t.started.Add(1))}
	home := filepath.Join(t.dir, r.Name)
	config := fmt.Appendf(nil, `
servers.vault = { url = %q, allow_insecure_http = true, oauth = true, headers = { %s = %q } }
[gateway]
public_url = %q
database = "${DATABASE_URL}"
encryption_keys = ["${MCPRT_KEY}"]
oidc.issuer = %q
groups.staff.allow = ["vault__*"]
%s`, t.Resource, replicaHeader, r.Name, publicURL, t.company.URL, settings)
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(filepath.Join(home, "config.toml"), config, 0o600)); err != nil {
		return nil, err
	}
	r.cmd = exec.Command(t.binary, "serve", "--http", "0", "--json")
	r.cmd.Dir, r.cmd.Stderr, r.cmd.SysProcAttr = home, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	r.cmd.Env = []string{"HOME=" + t.dir, "MCPRT_HOME=" + home, "DATABASE_URL=" + t.Database, "MCPRT_KEY=" + key}
	url, err := harness.Serve(r.cmd)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	r.URL, r.PID = url, r.cmd.Process.Pid
	return r, nil
}

// Kill sends SIGKILL, and waits for the end.
func (r *Replica) Kill() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() } // Wait reports the signal

// Stop ends the replica in good order.
func (r *Replica) Stop() error {
	defer time.AfterFunc(time.Minute, func() { _ = r.cmd.Process.Kill() }).Stop()
	return errors.Join(r.cmd.Process.Signal(syscall.SIGTERM), r.cmd.Wait())
}

// Call calls one of the upstream's tools as a user, in one request of 2026-07-28. It never sends that twice.
func (t *Team) Call(ctx context.Context, r *Replica, user int, tool string, arguments any) (*mcp.CallToolResult, error) {
	const protocol, meta = "2026-07-28", "io.modelcontextprotocol/"
	type object = map[string]any
	name := "vault__" + tool
	body, err := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{
		"name": name, "arguments": arguments, "_meta": object{meta + "protocolVersion": protocol, meta + "clientCapabilities": object{}},
	}})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + t.Token(user)}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {protocol}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {name},
	}
	response, err := t.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		_, body, _ = bytes.Cut(body, []byte("data: "))
	}
	var answer struct{ Result *mcp.CallToolResult }
	if json.Unmarshal(body, &answer) != nil || answer.Result == nil {
		return nil, fmt.Errorf("%s: %.300s", response.Status, body)
	}
	return answer.Result, nil
}
