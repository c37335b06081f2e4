package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
)

func TestWatchersShareOnePoller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := t.TempDir()
		err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(`servers.acme = { url = "https://${ACME_HOST}/mcp" }`), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		var looks atomic.Int64
		var host atomic.Value
		host.Store("one.test")
		c, err := Open(Options{Home: home, WorkDir: t.TempDir(), LookupEnv: func(name string) (string, bool) {
			if name != "ACME_HOST" {
				return "", false
			}
			looks.Add(1)
			return host.Load().(string), true
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		as := func(n int) *Session { return c.Session().As(auth.Account{Key: fmt.Sprint(n)}) }
		firstCtx, endFirst := context.WithCancel(t.Context())
		as(-1).Watch(firstCtx, AllChanged)
		var watchers []*Watcher
		for n := range 100 {
			watchers = append(watchers, as(n).Watch(t.Context(), AllChanged))
		}
		endFirst()
		told := func() (count int) {
			time.Sleep(10*pollInterval + time.Millisecond)
			for _, w := range watchers {
				if w.Take() != 0 {
					count++
				}
			}
			return count
		}
		told()
		looks.Store(0)
		if count := told(); count != 0 || looks.Load() > 50 {
			t.Errorf("without a change, %d were told, after %d looks", count, looks.Load())
		}
		as(7).announce(ToolsChanged)
		if own, others := watchers[7].Take(), told(); own != ToolsChanged || others != 0 {
			t.Errorf("the account was told %d, and %d others were told", own, others)
		}
		host.Store("two.test")
		if count := told(); count != len(watchers) {
			t.Errorf("%d were told of a change for all", count)
		}
	})
}

func TestAServerThatLacksItsVariableIsResolvedAgainOnceThatIsSet(t *testing.T) {
	home, token := t.TempDir(), ""
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(`servers.acme = { url = "https://acme.test/mcp", bearer_token_env = "KEY" }`), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Open(Options{Home: home, WorkDir: t.TempDir(), LookupEnv: func(name string) (string, bool) { return token, name == "KEY" && token != "" }})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	call := c.Session().newCall()
	_, first := call.endpoint(call.config.Servers["acme"])
	if _, again := call.endpoint(call.config.Servers["acme"]); !errors.Is(first, fault.NotEnabled) || !errors.Is(again, first) {
		t.Errorf("got %v, and then a new error: %v", first, again)
	}
	token = "the-servers-token"
	if got := string(caller{call}.Scrub([]byte(`"the-servers-token"`))); got != `"[REDACTED]"` {
		t.Errorf("got %s", got)
	}
}

type storeThatIsDown struct{ auth.Store }

func (storeThatIsDown) Load(context.Context, string) ([]byte, error) { return nil, errors.New("down") }

func TestOnlyAMissingLoginHidesAService(t *testing.T) {
	for _, store := range []auth.Store{nil, storeThatIsDown{}} {
		c, err := Open(Options{Home: t.TempDir(), WorkDir: t.TempDir(), Store: store, LookupEnv: func(string) (string, bool) { return "", false }})
		if err != nil {
			t.Fatal(err)
		}
		s, isDown, services := c.Session().As(auth.Account{Key: "ann"}), store != nil, 0
		for _, in := range s.Integrations(t.Context()) {
			if in.Name == "linear" || in.Name == "notion" {
				if services++; in.Hidden == isDown || errors.Is(in.Problem, fault.Transport) != isDown {
					t.Errorf("with the store down %t: %+v", isDown, in)
				}
			}
		}
		if _, err := s.ForModel().Offer(t.Context()); err != nil || services != 2 {
			t.Errorf("with the store down %t, and %d services: %v", isDown, services, err)
		}
		_ = c.Close()
	}
}
