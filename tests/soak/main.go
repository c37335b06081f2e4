//go:build linux

// Command soak puts mcprt under load for a long time, with faults, and checks that
// nothing piles up, nothing runs twice and no login is lost. All but the team's part
// run in namespaces of their own, with only a loopback for a network and a small tmpfs
// for a disk. docs/testing.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

var ctx = context.Background()

// A plan says how much to run.
type plan struct {
	calls  int
	load   time.Duration
	crowds bool
	users  int
	team   time.Duration
}

// timeLimit is when a run is ended as hung.
func (p plan) timeLimit() time.Duration {
	return 15*time.Minute + time.Duration(p.calls+10*p.users)*5*time.Millisecond + 2*(p.load+p.team)
}

// The program plays these parts too, in processes of their own.
var roles = map[string]func(args []string){"http-servers": serveHTTP, "stdio-server": serveStdio, "browser": browse, "counter": serveCounter}

func main() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	var p plan
	flag.IntVar(&p.calls, "calls", 1_000_000, "make this many embedded calls: 0, or from 10,000 to 100,000,000")
	flag.DurationVar(&p.load, "load", 10*time.Minute, "load the gateway for this long, up to 2h, but for at least 4 rounds; 0 skips it")
	flag.BoolVar(&p.crowds, "crowds", true, "crowd a gateway with large results, scripts and hung servers, and leave another idle")
	flag.IntVar(&p.users, "users", 10_000, "give a team's three replicas this many users: 0, or from 100 to 1,000,000")
	flag.DurationVar(&p.team, "team", 80*time.Second, "load those replicas for this long, up to 30m, but for at least 4 faults")
	flag.Parse()
	if flag.NArg() > 0 || p == (plan{team: p.team}) || p.calls != 0 && (p.calls < 1e4 || p.calls > 1e8) || p.load < 0 || p.load > 2*time.Hour ||
		p.users != 0 && (p.users < 100 || p.users > 1e6) || p.team < 0 || p.team > 30*time.Minute {
		flag.Usage()
		os.Exit(2)
	}
	dir := workshop(os.Getenv(inside))
	if dir == "" {
		check(isolate(p))
		return
	}
	var r report
	if p.users > 0 { // it has a process to itself
		soakTeam(&r, dir, p.users, p.team)
		check(r.verdict())
		return
	}
	check(harness.RaiseLoopback())
	if p.calls > 0 {
		soakEmbedded(&r, dir, p.calls)
	}
	if p.load > 0 {
		soakGateway(&r, dir, p.load)
	}
	if p.crowds {
		soakCrowds(&r, dir)
	}
	check(r.verdict())
}

// check ends the process on an error. Its children and its disks end with it.
func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// patience is how long anything may take that should take a moment.
const patience = 30 * time.Second

// eventually repeats try until it succeeds, and otherwise returns its last error.
func eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// unless returns an error if ok is false.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
