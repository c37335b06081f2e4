package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// pool returns a function that gives each account's client in one new pool. It pins
// the protocol, so that a slow machine does not add handshakes.
func (f *fixture) pool(protocol string, limits policies.Pool) func(account string) *Client {
	f.endpoint.Protocol = protocol
	transport := network.NewTransport()
	pool := NewPool(Options{Transport: transport, Limits: limits, Log: slog.New(slog.DiscardHandler)})
	f.Cleanup(func() {
		pool.Close()
		transport.CloseIdleConnections()
	})
	return func(account string) *Client {
		return pool.Client(&f.endpoint, User{Account: auth.Account{Key: account}, Tokens: f.endpoint.Tokens})
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("it never came about that %s", what)
		}
	}
}

func connected(c *Client) bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.current != nil
}

func TestManyWaitersShareOneConnection(t *testing.T) {
	each(t, []string{"http legacy", "stdio legacy"}, func(f *fixture) {
		as := f.pool(olderProtocol, policies.Pool{})
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				if _, err := as("ann").CallTool(f.Context(), &Caller{}, &Tool{Name: "echo"}, []byte("{}")); err != nil {
					f.Error(err)
				}
			})
		}
		all.Wait()
		f.saw(1, "initialize")
		f.saw(20, "tools/call")
	})
}

// The bubble tells when all are waiting. The attempt fails before it needs a socket.
func TestManyWaitersShareOneFailure(t *testing.T) {
	endpoint := serve(t, "http").endpoint
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, endpoint: endpoint}
		var attempts atomic.Int32
		f.endpoint.Tokens = &provider{before: func() error {
			attempts.Add(1)
			time.Sleep(time.Second)
			return fault.New(fault.Transport, "the issuer is down")
		}}
		c := f.pool("", policies.Pool{})("ann")
		for round := range int32(2) { // no failure outlasts those who waited for it
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() {
					_, err := call(t.Context(), c, "echo", `{}`)
					f.fails(err, fault.Transport, false, "the issuer is down")
				})
			}
			if all.Wait(); attempts.Load() != round+1 {
				t.Fatalf("%d rounds made %d attempts", round+1, attempts.Load())
			}
		}
	})
}

func TestAFullPoolRefusesAndRecovers(t *testing.T) {
	f := serve(t, "http legacy")
	as := f.pool(olderProtocol, policies.Pool{MaxConnections: 2, MaxWait: 100 * time.Millisecond})
	ctx, cancel := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	for _, account := range []string{"ann", "bob"} {
		busy.Go(func() { _, _ = call(ctx, as(account), "slow", `{"ms":60000}`) })
	}
	f.eventually("both are busy", func() bool { return mcptest.Count(f.journal, "tools/call slow") == 2 })
	_, err := call(t.Context(), as("cat"), "echo", `{}`)
	f.fails(err, fault.Capacity, false, "all 2 connections")
	f.saw(2, "initialize")
	f.works(as("ann")) // a busy connection takes more calls

	cancel()
	busy.Wait()
	f.eventually("there is room", func() bool {
		_, err := call(t.Context(), as("cat"), "echo", `{}`)
		return err == nil
	})
}

func TestTheLongestIdleConnectionMakesRoom(t *testing.T) {
	f := serve(t, "http legacy")
	as := f.pool(olderProtocol, policies.Pool{MaxConnections: 3, MaxWait: time.Minute})
	for _, account := range []string{"ann", "bob", "cat", "ann", "dan"} {
		f.works(as(account))
	}
	for account, want := range map[string]bool{"ann": true, "bob": false, "cat": true, "dan": true} {
		if connected(as(account)) != want {
			t.Errorf("%s: connected = %v", account, !want)
		}
	}
	f.saw(4, "initialize")
}

type transportFunc func(*http.Request) (*http.Response, error)

func (send transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return send(r) }

func TestTheBoundIsNeverPassed(t *testing.T) {
	f := serve(t, "http legacy")
	as := f.pool(olderProtocol, policies.Pool{MaxConnections: 3, MaxWait: time.Minute})
	var open atomic.Int32
	opts := &as("").pool.opts
	next := opts.Transport
	opts.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodDelete {
			defer open.Add(-1)
		} else if r.Header.Get("Mcp-Session-Id") == "" && open.Add(1) > 3 {
			t.Error("a fourth session was opened")
		}
		return next.RoundTrip(r)
	})
	var all sync.WaitGroup
	for account := range 15 {
		all.Go(func() {
			if _, err := call(t.Context(), as(fmt.Sprint(account)), "echo", `{}`); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if as("").pool.Close(); open.Load() != 0 {
		t.Errorf("%d sessions were left open", open.Load())
	}
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	each(t, []string{"http legacy", "stdio legacy"}, func(f *fixture) {
		c := f.pool(olderProtocol, policies.Pool{IdleTimeout: 100 * time.Millisecond})("ann")
		held, failed := c.acquire(f.Context(), nil)
		if failed != nil {
			f.Fatal(failed)
		}
		result, err := call(f.Context(), c, "slow", `{"ms":300}`)
		if held.release(); err != nil || !strings.Contains(result, "done") {
			f.Fatalf("a call that outlasts the timeout gave %s, %v", result, err)
		}
		f.saw(1, "initialize")
		if held.child != nil {
			f.eventually("the child is gone", func() bool { return isClosed(held.child.process.Exited) })
		} else {
			f.await("DELETE")
		}
		if f.works(c); mcptest.Count(f.journal, "initialize") < 2 {
			f.Error("the next call did not connect again")
		}
	})
}

func TestAKeptChildOutlastsTheIdleTimeout(t *testing.T) {
	f := serve(t, "stdio legacy counting")
	var present atomic.Bool
	present.Store(true)
	pool := NewPool(Options{
		Keep: func(string, string) bool { return present.Load() }, Limits: policies.Pool{IdleTimeout: 20 * time.Millisecond}, Log: slog.New(slog.DiscardHandler),
	})
	defer pool.Close()
	count := func(want string, restarted bool) {
		t.Helper()
		c := pool.Client(&f.endpoint, User{})
		got, err := c.CallTool(t.Context(), &Caller{}, &Tool{Name: "count"}, json.RawMessage(`{}`))
		if err != nil || !strings.Contains(string(got.JSON), `"text":"`+want+`"`) || got.Restarted != restarted {
			t.Errorf("got %s, %v; want %s, and restarted to be %t", got.JSON, err, want, restarted)
		}
	}
	count("1", false)
	time.Sleep(200 * time.Millisecond)
	count("2", false)
	present.Store(false)
	f.eventually("the child has ended with its client", func() bool { return len(pool.Connections()) == 0 })
	count("1", true)
}

func TestServersThatNeverAnswerLeaveRoomForOthers(t *testing.T) {
	healthy := serve(t, "http legacy")
	transport := network.NewTransport()
	pool := NewPool(Options{Transport: transport, Limits: policies.Pool{MaxConnections: 16}, Log: slog.New(slog.DiscardHandler)})
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer transport.CloseIdleConnections()
	defer pool.Close()
	pool.Expect(healthy.endpoint.Name)
	const accounts = 20
	as := func(f *fixture, n int) *Client {
		return pool.Client(&f.endpoint, User{Account: auth.Account{Key: fmt.Sprint(n)}})
	}
	for _, name := range []string{"hung", "hung-too"} {
		hung := serve(t, "http legacy")
		hung.endpoint.Name, hung.endpoint.Digest = name, name
		for n := range accounts {
			waiting.Go(func() { _, _ = call(t.Context(), as(hung, n), "slow", `{"ms":600000}`) })
		}
		hung.await("tools/call slow")
	}
	healthy.eventually("the pool is as full as they can make it", func() bool {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		return len(pool.admitted)+len(pool.queue) == 2*accounts
	})
	for n := range accounts {
		healthy.works(as(healthy, n))
	}
}

func TestServersThatNeverShakeHandsLeaveRoomForKeptChildren(t *testing.T) {
	healthy := serve(t, "stdio legacy start=300ms")
	transport := network.NewTransport()
	pool := NewPool(Options{
		Transport: transport, Keep: func(string, string) bool { return true }, Log: slog.New(slog.DiscardHandler),
		Limits: policies.Pool{MaxConnections: 16, MaxWait: 50 * time.Millisecond},
	})
	defer transport.CloseIdleConnections()
	defer pool.Close()
	pool.Expect(healthy.endpoint.Name)
	const accounts = 7
	for _, name := range []string{"hung", "hung-too"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts, and nobody reads
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		hung := config.Endpoint{Name: name, Digest: name, URL: "http://" + listener.Addr().String(), Redactor: healthy.endpoint.Redactor, Tuning: healthy.endpoint.Tuning}
		for n := range accounts {
			pool.Client(&hung, User{Account: auth.Account{Key: fmt.Sprint(n)}}).Connect()
		}
	}
	healthy.eventually("they have all asked for a place", func() bool {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		return len(pool.admitted)+len(pool.queue) == 2*accounts
	})
	var calls sync.WaitGroup
	for n := range accounts {
		calls.Go(func() {
			if _, err := call(t.Context(), pool.Client(&healthy.endpoint, User{Account: auth.Account{Key: fmt.Sprint(n)}}), "echo", `{}`); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

func TestAKeptChildIsReplacedOnlyAfterTwoTimeoutsInTurn(t *testing.T) {
	f := serve(t, "stdio legacy call=hang")
	f.endpoint.ToolTimeout, f.endpoint.KeepAlive = 500*time.Millisecond, true
	c := f.client()
	for range 2 {
		_, err := call(t.Context(), c, "echo", `{}`)
		f.fails(err, fault.OutcomeUnknown, true, "tool_timeout")
		f.saw(1, "started")
	}
	if !f.restarted(c) {
		t.Error("the caller is not told of the new child")
	}
}

func TestAnHTTPSessionThatWasMeantToLastIsReportedWhenItIsNew(t *testing.T) {
	for words, want := range map[string]bool{"http legacy": true, "http": false} {
		f := serve(t, words)
		f.endpoint.KeepAlive = true
		f.works(f.client())
		c := f.client()
		if f.restarted(c) != want {
			t.Errorf("%s: restarted is %t", words, !want)
		}
	}
}

func TestAccountsThatLeftAreForgotten(t *testing.T) {
	f := serve(t, "http")
	f.endpoint.CatalogTTL = 50 * time.Millisecond
	as := f.pool(modernProtocol, policies.Pool{IdleTimeout: 50 * time.Millisecond})
	staying := as("bob")
	held, failed := staying.acquire(t.Context(), nil)
	if failed != nil {
		t.Fatal(failed)
	}
	defer held.release()
	f.works(as("ann"))
	f.eventually("ann is forgotten", func() bool {
		_, known := staying.pool.Identity(&config.Endpoint{}, User{Account: auth.Account{Key: "ann"}})
		return !known
	})
	if as("bob") != staying {
		t.Error("a client with a connection was forgotten")
	}
	f.works(as("ann"))
}

// restarted makes a plain call, and returns whether its result tells of a restart.
func (f *fixture) restarted(c *Client) bool {
	f.Helper()
	result, err := c.CallTool(f.Context(), &Caller{}, &Tool{Name: "echo"}, json.RawMessage(`{}`))
	if err != nil {
		f.Fatal(err)
	}
	return result.Restarted
}

func TestThePoolForgetsAccountsThatHaveLeft(t *testing.T) {
	f := serve(t, "stdio legacy")
	pool := NewPool(Options{Keep: func(string, string) bool { return true }, Log: slog.New(slog.DiscardHandler)})
	defer pool.Close()
	as := func(key string) *Client { return pool.Client(&f.endpoint, User{Account: auth.Account{Key: key}}) }
	for _, key := range []string{"gone", "away", "connected"} {
		f.restarted(as(key))
	}
	pool.Drop(&f.endpoint, "gone")
	pool.Drop(&f.endpoint, "away")
	as("unconnected")
	as("listed").Connect()
	f.eventually("it has connected", func() bool { return len(pool.Connections()) == 2 })
	left := time.Now()
	as("back")
	for _, key := range []string{"connected", "unconnected", "listed"} {
		pool.Forget(key, time.Now())
	}
	pool.Forget("back", left.Add(-time.Second))
	pool.mu.Lock()
	for key, r := range pool.restarted {
		if key.account != "away" {
			r.used = r.used.Add(-2 * restartMemory)
		}
	}
	pool.mu.Unlock()
	pool.forgetUnused()

	pool.mu.Lock()
	if len(pool.clients) != 2 || len(pool.keysOf) != 2 || pool.keysOf["connected"] == nil || pool.keysOf["back"] == nil || len(pool.restarted) != 2 {
		t.Errorf("the pool has %d clients, of %v, and remembers %d servers", len(pool.clients), pool.keysOf, len(pool.restarted))
	}
	pool.mu.Unlock()
	if !f.restarted(as("away")) || f.restarted(as("gone")) {
		t.Error("only an account that has called within a day is to hear of a restart")
	}
}
