//go:build linux

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// faults are caused in turn, in each round. A cause undoes itself, and fails unless
// it has seen the fault take effect.
var faults = []struct {
	name  string
	cause func(*gateway) error
}{
	{"Stdio servers killed", (*gateway).killServers},
	{"Streams from servers cut", (*gateway).cutServers},
	{"Streams to clients cut", (*gateway).cutClients},
	{"Access tokens ended", (*gateway).endTokens},
	{"Skill half copied, then replaced", (*gateway).replaceSkill},
	{"Config broken, then edited", (*gateway).editConfig},
	{"Disk filled", (*gateway).fillDisk},
	{"Disk filled during a refresh", (*gateway).fillDuringRefresh},
	{"Disk full for a command's refresh", (*gateway).fillUnderCommand},
}

// interrupt does harm while a call runs at each of the servers, and returns how those ended.
func (g *gateway) interrupt(harm func() error, servers ...string) (endings []error, err error) {
	endings = make([]error, len(servers))
	var calls sync.WaitGroup
	for i, server := range servers {
		j := job{ID: g.ledger.newID(), Server: server, Do: doWait}
		calls.Go(func() { _, endings[i] = g.checkers[i].call(j, patience) })
		err = cmp.Or(err, eventually(func() error { return unless(g.ledger.entries[j.ID].runs.Load() > 0, "a call never reached %s", server) }))
	}
	err = cmp.Or(err, harm())
	calls.Wait()
	return endings, err
}

func allUnknown(endings []error, err error) error {
	for _, ending := range endings {
		err = cmp.Or(err, unless(errors.Is(ending, fault.OutcomeUnknown), "an interrupted call ended with: %v", ending))
	}
	return err
}

// refused waits until a call fails with that kind.
func (g *gateway) refused(server string, kind fault.Kind) error {
	return eventually(func() error {
		_, err := g.checkers[0].call(job{Server: server, Do: doAnswer}, patience)
		return unless(errors.Is(err, kind), "a call ended with %v, not with %s", err, kind)
	})
}

func (g *gateway) killServers() error {
	return allUnknown(g.interrupt(func() error {
		for _, pid := range childrenOf(g.cmd.Process.Pid) {
			if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(line, []byte(g.ledger.path)) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // the calls show whether it worked
			}
		}
		return nil
	}, "pipe", "legacy-pipe"))
}

// cutServers also keeps the servers away until a call has been refused.
func (g *gateway) cutServers() error {
	defer g.site.listen()
	if err := allUnknown(g.interrupt(g.site.server.Close, "modern", "legacy", "sse")); err != nil {
		return err
	}
	return g.refused("modern", fault.Transport)
}

func (g *gateway) cutClients() error {
	endings, err := g.interrupt(func() error {
		for _, c := range slices.Concat(g.loaders, g.checkers[:2]) {
			c.cut()
		}
		return nil
	}, "modern", "pipe")
	for _, ending := range endings {
		_, isAnswer := errors.AsType[*fault.Error](ending)
		err = cmp.Or(err, unless(ending != nil && !isAnswer, "a call that was cut off got an answer: %v", ending))
	}
	return err
}

// endTokens ends them before their time. They also run out by themselves, all along.
func (g *gateway) endTokens() error {
	var rejected atomic.Bool
	g.issuer.Intercept("resource", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if next(w, r); w.Header().Get("WWW-Authenticate") != "" {
			rejected.Store(true)
		}
	})
	defer g.issuer.Intercept("resource", nil)
	return eventually(func() error {
		g.issuer.EndAccess()
		_, _ = g.checkers[0].call(job{Server: "vault", Do: doAnswer}, patience)
		return unless(rejected.Load(), "the server rejected no token")
	})
}

// replaceSkill copies a new version over the old, in place, and stops twice on the way.
func (g *gateway) replaceSkill() error {
	answers := func(version int) error {
		answer, err := g.checkers[0].call(job{Server: "modern", Do: doAnswer, Relayed: true}, patience)
		return cmp.Or(err, unless(answer.Version == versionName(version), "%q answered, not version %d", answer.Version, version))
	}
	file := must(os.Create(g.home.path("skills/relay.wasm")))
	defer file.Close()
	module := g.dir.skill(g.version + 1)
	cut := len(module)/2 + g.version
	for _, part := range [][]byte{module[:cut], module[cut:]} {
		if err := answers(g.version); err != nil {
			return fmt.Errorf("in the middle of the copy: %w", err)
		} else if _, err := file.Write(part); err != nil {
			return err
		}
	}
	g.version++
	return answers(g.version)
}

// editConfig changes three servers' entries, so that they are connected or started anew.
func (g *gateway) editConfig() error {
	answers := func() (err error) {
		for _, server := range []string{"modern", "legacy", "pipe"} {
			answer, failure := g.checkers[0].call(job{Server: server, Do: doAnswer}, patience)
			err = cmp.Or(err, failure, unless(answer.Edition == strconv.Itoa(g.edition), "%s has edition %q of the config, not %d", server, answer.Edition, g.edition))
		}
		return err
	}
	path := g.home.path("config.toml")
	if err := cmp.Or(files.Replace(path, append(g.config(), `[servers."`...)), answers()); err != nil {
		return fmt.Errorf("while it is broken: %w", err)
	}
	g.edition++
	return cmp.Or(files.Replace(path, g.config()), answers())
}

// whileFull keeps the disk full during use, taking any room that comes free.
func (g *gateway) whileFull(use func() error) error {
	err, used := g.home.fill(), make(chan error)
	go func() { used <- use() }()
	for {
		select {
		case failure := <-used:
			return errors.Join(err, failure, g.home.free())
		case <-time.After(50 * time.Millisecond):
			err = cmp.Or(err, g.home.fill())
		}
	}
}

// fillDisk waits for a call that is refused because it cannot be recorded.
func (g *gateway) fillDisk() error {
	return g.whileFull(func() error { return g.refused("modern", fault.Denied) })
}

// fillDuringRefresh fills the disk after the gateway has sent a refresh token, and
// before it gets the next.
func (g *gateway) fillDuringRefresh() error {
	filled, once := make(chan error, 1), sync.Once{}
	g.issuer.Intercept("token", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		once.Do(func() { filled <- g.home.fill() })
		next(w, r)
	})
	defer g.issuer.Intercept("token", nil)
	g.issuer.EndAccess()
	select {
	case err := <-filled:
		time.Sleep(300 * time.Millisecond) // for the gateway to try to save
		return cmp.Or(err, g.fillDisk())
	case <-time.After(patience):
		return errors.New("no refresh came")
	}
}

// fillUnderCommand has a process refresh a login and exit, all while the disk is full.
// The load pauses, or the gateway would be the first to refresh.
func (g *gateway) fillUnderCommand() error {
	g.issuer.EndAccess()
	if err := g.tryEverything(); err != nil { // which saves any login that the gateway could not
		return err
	}
	g.loading.Lock()
	defer g.loading.Unlock()
	g.issuer.EndAccess()
	before := g.issuer.Count("refresh_token")
	err := g.whileFull(func() error {
		time.Sleep(vaultTTL) // so that it must list the tools, which it does even with no audit log
		said := g.callVault()
		return unless(g.issuer.Count("refresh_token") > before, "the command refreshed nothing: %v", said)
	})
	g.issuer.EndAccess()
	return cmp.Or(err, g.callVault())
}

// callVault uses the default login from a new process.
func (g *gateway) callVault() error {
	return g.mcprt("call", "vault", "work", fmt.Sprint("id=", g.ledger.newID()))
}

// tryLogins has a new gateway refresh and use each login, once the first has stopped.
func (g *gateway) tryLogins() error {
	g.issuer.EndAccess()
	g.serve()
	err := g.eachChecker(func(c *client) error {
		defer c.disconnect()
		_, err := c.call(job{Server: "vault", Do: doAnswer}, patience)
		return err
	})
	return errors.Join(err, g.stop())
}
