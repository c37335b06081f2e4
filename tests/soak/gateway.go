//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

const (
	minRounds = 4
	vaultTTL  = time.Second // of its catalogue
	// pace is a loading client's pause between calls, which bounds their number.
	pace = 2 * time.Millisecond
)

var (
	gatewayServers = []string{"modern", "legacy", "sse", "vault", "pipe", "legacy-pipe"}
	gatewayClients = []string{"", "ci", "bot"} // the first has the default token
	protocols      = []string{"2026-07-28", "2025-11-25"}
)

func tokenOf(client string) string { return "gateway-token-7f3a9c1e-" + client }

// A gateway is a running mcprt serve, and all that surrounds it.
type gateway struct {
	dir    workshop
	home   disk
	ledger *ledger
	site   *site
	issuer *oauthtest.Issuer // it guards the server "vault"

	cmd    *exec.Cmd
	log    tail
	vitals *os.File

	// loaders make the load, and checkers the calls by which a fault is seen.
	loaders, checkers []*client
	loading           sync.RWMutex // read-locked for each call of the load
	edition, version  int          // of the config, and of the skill
}

func soakGateway(r *report, dir workshop, load time.Duration) {
	g := startGateway(dir, plan{load: load}.timeLimit())
	stop := g.startLoad()
	var samples []sample
	var damage, broken error
	done, failures := make([]int, len(faults)), make([]error, len(faults))
	began, entries := time.Now(), 0
	for round := 0; broken == nil && (round < minRounds || time.Since(began) < load); round++ {
		for i, f := range faults {
			g.drain()
			time.Sleep(300 * time.Millisecond)
			if err := f.cause(g); err != nil {
				failures[i] = err
			} else if err := g.tryEverything(); err != nil {
				failures[i] = fmt.Errorf("afterwards: %w", err)
			}
			if broken = failures[i]; broken != nil {
				break
			}
			done[i]++
		}
		time.Sleep(min(load/100, 5*time.Second)) // for a leak that a fault would clear away
		g.loading.Lock()
		n, err := g.settle()
		entries, damage = entries+n, cmp.Or(damage, err)
		samples = append(samples, g.sample())
		progress(fmt.Sprintf("%s, %d calls", time.Since(began).Round(time.Second), g.ledger.last.Load()), samples[round])
		g.loading.Unlock()
	}
	stop()
	took, stopping := time.Since(began), g.stop()

	failedBefore := r.failed
	fmt.Printf("Gateway: %d calls by %d clients in %s\n", g.ledger.last.Load(), len(g.loaders), took.Round(time.Second))
	for i, f := range faults {
		r.row(f.name, fmt.Sprint(done[i], " times"), cmp.Or(failures[i], unless(done[i] > 0, "it was not reached")))
	}
	if broken == nil {
		judgeSamples(r, samples)
	}
	r.row("Stops, and leaves no child", "", stopping)
	r.row("Logins work in a new process", fmt.Sprint("after ", g.issuer.Count("refresh_token"), " refreshes"), g.tryLogins())
	r.row("Audit log reads", fmt.Sprint(entries, " entries read"), cmp.Or(damage, g.mcprt("audit", "--last", "1")))
	r.row("Never answered", fmt.Sprint(g.ledger.count(hung)), unless(g.ledger.count(hung) == 0, "want none"))
	g.ledger.judge(r)
	if r.failed > failedBefore {
		fmt.Fprintf(os.Stderr, "The end of the gateway's log:\n%s\n", &g.log)
	}
}

func startGateway(dir workshop, limit time.Duration) *gateway {
	loaders := 2 * len(gatewayClients) * len(protocols)
	g := &gateway{dir: dir, home: mountDisk(dir.path("gateway")), ledger: createLedger(dir.path("gateway.ledger"), (loaders+1)*int(limit/pace))}
	g.site = openSite(g.ledger)
	g.issuer = oauthtest.New(oauthtest.Options{Lifetime: 4, Handler: streamable("vault", g.ledger)})
	check(os.WriteFile(g.home.path("config.toml"), g.config(), 0o600), os.WriteFile(g.home.path("skills/relay.wasm"), dir.skill(0), 0o600))
	check(g.mcprt("login", "vault"))
	for _, name := range gatewayClients[1:] {
		check(g.mcprt("login", "vault", "--client", name))
	}
	g.serve()
	check(g.tryEverything())
	return g
}

// serve starts the process, and makes its clients.
func (g *gateway) serve() {
	g.checkers, g.loaders = nil, nil
	g.cmd = g.command(ctx, "serve", "--http", "0", "--json")
	read, write, err := os.Pipe()
	check(err)
	g.vitals, g.cmd.ExtraFiles, g.cmd.Stderr = read, []*os.File{write}, &g.log
	g.cmd.Env = append(g.cmd.Env, vitalsVariable+"=1")
	url := must(harness.Serve(g.cmd))
	check(write.Close())
	for _, name := range gatewayClients {
		for _, protocol := range protocols {
			connect := func() *client { return newClient(url, tokenOf(name), protocol, g.ledger) }
			g.checkers, g.loaders = append(g.checkers, connect()), append(g.loaders, connect(), connect())
		}
	}
}

func (g *gateway) config() []byte {
	config := []byte(auditConfig + relayGrant + stdioEntry("pipe", g.ledger, g.edition) + stdioEntry("legacy-pipe", g.ledger, 0))
	config = fmt.Appendf(config, `
[servers.modern]
url = "http://%[1]s/modern"
allow_insecure_http = true
headers = { X-Edition = "%[2]d" }
[servers.legacy]
url = "http://%[1]s/legacy"
allow_insecure_http = true
headers = { X-Edition = "%[2]d" }
[servers.sse]
url = "http://%[1]s/sse"
allow_insecure_http = true
type = "sse"
[servers.vault]
url = %[3]q
allow_insecure_http = true
oauth = true
catalog_ttl = "%[4]s"
[gateway]
session_timeout = "2s" # so that a session that was cut off does not wait for the next sample
`, g.site.address, g.edition, g.issuer.Resource, vaultTTL)
	for _, name := range gatewayClients[1:] {
		config = fmt.Appendf(config, "[gateway.clients.%s]\ntoken_env = \"TOKEN_%[1]s\"\n", name)
	}
	return config
}

func (g *gateway) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := command(ctx, g.dir.path("mcprt"), args...)
	cmd.Dir, cmd.Env = string(g.home), []string{
		"HOME=" + string(g.dir), "MCPRT_HOME=" + string(g.home), "MCPRT_GATEWAY_TOKEN=" + tokenOf(""), "BROWSER=" + self() + " browser",
	}
	for _, name := range gatewayClients[1:] {
		cmd.Env = append(cmd.Env, "TOKEN_"+name+"="+tokenOf(name))
	}
	return cmd
}

// mcprt runs a command in a new process.
func (g *gateway) mcprt(args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if output, err := g.command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("mcprt %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(output))
	}
	return nil
}

// startLoad has every loader call until stop is.
func (g *gateway) startLoad() (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	for i, c := range g.loaders {
		all.Go(func() {
			defer c.disconnect()
			for random := rand.New(rand.NewPCG(uint64(i), 1)); running.Err() == nil; time.Sleep(pace) {
				g.loading.RLock()
				loadOnce(c, random)
				g.loading.RUnlock()
			}
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

// drain waits for the load's calls that are under way, or a fault would end one that has hung.
func (g *gateway) drain() {
	g.loading.Lock()
	defer g.loading.Unlock()
}

func loadOnce(c *client, random *rand.Rand) {
	j, limit := job{Server: gatewayServers[random.IntN(len(gatewayServers))], Do: doAnswer}, patience
	j.Relayed = slices.Contains([]string{"modern", "legacy", "pipe"}, j.Server) && random.IntN(4) == 0
	switch n := random.IntN(200); {
	case n < 4:
		j.Do = doFail
	case n < 8:
		j.Do, limit = doWait, time.Duration(random.IntN(20_000))*time.Microsecond
	case n < 9:
		j.Do = doTrap
	case n < 10:
		c.disconnect()
	}
	_, _ = c.call(j, limit) // the ledger has the outcome
}

// tryEverything waits until each token has had an answer, in each era, from each server and the skill.
func (g *gateway) tryEverything() error {
	jobs := []job{{Server: "modern", Do: doAnswer, Relayed: true}}
	for _, server := range gatewayServers {
		jobs = append(jobs, job{Server: server, Do: doAnswer})
	}
	return g.eachChecker(func(c *client) error {
		for _, j := range jobs {
			if err := eventually(func() error { _, err := c.call(j, patience); return err }); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachChecker uses them all at once, and returns the first error.
func (g *gateway) eachChecker(use func(*client) error) error {
	errs := make([]error, len(g.checkers))
	var all sync.WaitGroup
	for i, c := range g.checkers {
		all.Go(func() { errs[i] = use(c) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// settle needs the load to be paused. It sends the clients away, and returns the audit
// log's verdict. A call of the older era outlasts its connection, until its session expires.
func (g *gateway) settle() (entries int, err error) {
	for _, c := range slices.Concat(g.loaders, g.checkers) {
		c.disconnect()
	}
	err = eventually(func() error { entries, err = g.home.readAudit(); return err })
	return entries, err
}

func (g *gateway) sample() sample {
	return takeSample(g.cmd.Process.Pid, g.home, func() (heap, goroutines int) {
		err := errors.Join(g.cmd.Process.Signal(syscall.SIGUSR1), g.vitals.SetReadDeadline(time.Now().Add(patience)))
		if err == nil {
			_, err = fmt.Fscanln(bufio.NewReader(g.vitals), &heap, &goroutines)
		}
		if err != nil {
			check(fmt.Errorf("the gateway has ended or hung: %w\n%s", err, g.log.String()))
		}
		return heap, goroutines
	})
}

func (g *gateway) stop() error {
	children := childrenOf(g.cmd.Process.Pid)
	defer time.AfterFunc(2*patience, func() { _ = g.cmd.Process.Kill() }).Stop()
	err := errors.Join(g.cmd.Process.Signal(syscall.SIGTERM), g.cmd.Wait())
	children = slices.DeleteFunc(children, func(pid int) bool { return syscall.Kill(pid, 0) != nil })
	return errors.Join(err, unless(len(children) == 0, "%d children outlived it", len(children)))
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-4096):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
