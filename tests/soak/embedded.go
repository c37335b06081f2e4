//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

const (
	embeddedRounds  = 10
	embeddedCallers = 8
	vaultPrefix     = "token-from-the-vault-for-"

	relayGrant = "[integrations.relay]\nservers = { modern = [\"work\"], legacy = [\"work\"], pipe = [\"work\"] }\n"
)

var accounts = []string{"ann", "bob", "cai", "dee"}

// vault gives each account a token by which the servers can name it.
type vault struct{}

func (vault) Token(_ context.Context, _ auth.Server, account auth.Account) (auth.Token, error) {
	return auth.Token{Value: auth.NewSecret(vaultPrefix + account.Key)}, nil
}

func (vault) Invalidate(context.Context, auth.Server, auth.Account, auth.Token) error { return nil }

// An embedder calls through the Go API, in this process.
type embedder struct {
	runtime *runtime.Runtime
	ledger  *ledger

	mu        sync.Mutex
	surprises int // calls that did not end as their jobs asked
	first     error
}

func soakEmbedded(r *report, dir workshop, calls int) {
	home, e := mountDisk(dir.path("embedded")), &embedder{ledger: createLedger(dir.path("embedded.ledger"), calls)}
	servers := command(ctx, self(), "http-servers", e.ledger.path)
	servers.Stderr = os.Stderr
	input, output := must(servers.StdinPipe()), must(servers.StdoutPipe())
	check(servers.Start())
	address := strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n')))

	check(os.WriteFile(home.path("config.toml"), []byte(auditConfig+relayGrant+stdioEntry("pipe", e.ledger, 0)), 0o600),
		os.WriteFile(home.path("skills/relay.wasm"), dir.skill(0), 0o600))
	before := takeSample(os.Getpid(), home, vitals)
	e.runtime = must(runtime.Open(&runtime.Options{Home: string(home), WorkDir: string(home), Servers: []runtime.Server{
		{Name: "modern", URL: "http://" + address + "/modern", AllowInsecureHTTP: true, Tokens: vault{}},
		{Name: "legacy", URL: "http://" + address + "/legacy", AllowInsecureHTTP: true, Tokens: vault{}},
		{Name: "down", URL: "http://127.0.0.1:8932/", AllowInsecureHTTP: true}, // nothing else is in this network
	}}))

	var samples []sample
	var damage error
	began, entries := time.Now(), 0
	for round := range embeddedRounds {
		var callers sync.WaitGroup
		for caller := range embeddedCallers {
			const shares = embeddedRounds * embeddedCallers
			share := round*embeddedCallers + caller
			callers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(share), 0))
				for range (calls + share) / shares { // which add up to calls
					e.call(random)
				}
			})
		}
		callers.Wait()
		samples = append(samples, takeSample(os.Getpid(), home, vitals))
		progress(fmt.Sprint(e.ledger.last.Load(), " calls"), samples[round])
		n, err := home.readAudit()
		entries, damage = entries+n, cmp.Or(damage, err)
	}
	took, closing := time.Since(began), e.runtime.Close()
	after := takeSample(os.Getpid(), home, vitals)
	check(input.Close(), servers.Wait())

	fmt.Printf("Embedded: %d calls for %d accounts in %s\n", calls, len(accounts), took.Round(time.Second))
	judgeSamples(r, samples)
	left := sample{goroutines: after.goroutines - before.goroutines, descriptors: after.descriptors - before.descriptors, children: after.children - before.children}
	r.row("Goroutines, descriptors, children left", fmt.Sprintf("%d, %d, %d after Close", left.goroutines, left.descriptors, left.children),
		errors.Join(closing, unless(left == sample{}, "want none")))
	r.row("Audit log reads", fmt.Sprint(entries, " entries read"), damage)
	r.row("Ended other than as asked", fmt.Sprintf("%d of %d", e.surprises, calls), e.first)
	e.judgeMix(r)
	e.ledger.judge(r)
}

// choose returns a job, and how it should end.
func choose(random *rand.Rand) (j job, ending runtime.Kind) {
	j = job{Server: [...]string{"modern", "modern", "legacy", "pipe"}[random.IntN(4)], Do: doAnswer, Relayed: random.IntN(10) == 0}
	switch n := random.IntN(1000); {
	case n < 20:
		j.Do, ending = doFail, runtime.ToolError
	case n < 40:
		j.Do, ending = doWait, runtime.Cancelled
	case n < 50:
		j.Do, j.Relayed, ending = doRefuse, false, runtime.InvalidArguments
	case n < 55:
		j.Server, j.Relayed, ending = "down", false, runtime.Transport
	case n < 60:
		j.Server, j.Do, ending = "modern", doDrop, runtime.OutcomeUnknown
	case n < 62:
		j.Do, j.Relayed, ending = doTrap, true, runtime.GuestFault
	}
	return j, ending
}

func (e *embedder) judgeMix(r *report) {
	kinds := []runtime.Kind{runtime.ToolError, runtime.Cancelled, runtime.InvalidArguments, runtime.Transport, runtime.OutcomeUnknown, runtime.GuestFault}
	var missing error
	seen := 0
	for _, kind := range kinds {
		if e.ledger.count(string(kind)) > 0 {
			seen++
		} else {
			missing = fmt.Errorf("no %w", kind)
		}
	}
	r.row("Kinds of failure that happened", fmt.Sprintf("%d of %d", seen, len(kinds)), missing)
}

func (e *embedder) call(random *rand.Rand) {
	j, want := choose(random)
	j.ID = e.ledger.newID()
	account := accounts[random.IntN(len(accounts))]
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if j.Do == doWait { // before it is sent, as it is, or after
		defer time.AfterFunc(time.Duration(random.IntN(4000))*time.Microsecond, cancel).Stop()
	}
	request := runtime.Request{Arguments: must(json.Marshal(j))}
	request.Integration, request.Tool = j.tool()
	result, err := e.runtime.As(auth.Account{Key: account}).Call(ctx, request)

	if j.Server == "pipe" {
		account = "" // it gets no token
	}
	var got runtime.Kind
	told := mayHaveRun
	if failure, failed := errors.AsType[*runtime.Error](err); !failed {
		var answer reply
		check(err, result.Decode(&answer))
		told = j.judge(answer, account)
	} else if got = failure.Kind; got == runtime.ToolError {
		told = j.judgeFailure(failure.Message)
	} else if !failure.MayHaveRun || got.Retryable() {
		told = notRun
	}
	e.ledger.record(j.ID, told, cmp.Or(string(got), "ok"))
	if got != want {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.surprises++
		e.first = cmp.Or(e.first, errors.Join(fmt.Errorf("%+v ended as %q", j, string(got)), err))
	}
}
