//go:build unix

// Command bench measures mcprt against its targets, and prints the table of
// docs/performance.md, which gives the method. "make bench" runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

// A bench is what the measurements share.
type bench struct {
	build harness.Build
	url   string
	// serverPID is the process of the server at url.
	serverPID int
	// users is how many the team has.
	users int
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == serverMode {
		serve()
		return
	}
	only := flag.String("only", "", "run only these groups, of: process, large, daemon, embedded, sandbox, stopping, scale, scripts, gateway, team, guard")
	users := flag.Int("users", 10_000, "register this many users in the group team; at least 300")
	profile := flag.String("cpuprofile", "", "write a profile of this process to `FILE`")
	flag.Parse()
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}

	if *only == "" || regexp.MustCompile("process|large|daemon").MatchString(*only) { // these run mcporter
		requireNode()
	}

	b := &bench{build: must(harness.New()), users: max(*users, 300)}
	defer b.build.Remove()
	var stop func()
	b.url, b.serverPID, stop = startServer()
	defer stop()

	fmt.Println("| Work | mcprt | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|")
	for _, group := range []struct {
		name    string
		measure func()
	}{{"process", b.process}, {"large", b.large}, {"daemon", b.daemon}, {"embedded", b.embedded}, {"sandbox", b.sandbox}, {"stopping", b.stopping}, {"scale", b.scale}, {"scripts", b.scripts}, {"gateway", b.gateway}, {"team", b.team}, {"guard", b.guard}} {
		if *only == "" || strings.Contains(*only, group.name) {
			group.measure()
		}
	}
}

// A measurement that fails has nothing to report, so it panics.
func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// alternate runs both in turn, so that noise falls on each alike.
func alternate[T any](rounds int, ours, theirs func() T) (a, b []T) {
	for range rounds {
		a, b = append(a, ours()), append(b, theirs())
	}
	return a, b
}

func timed(work func()) func() time.Duration {
	return func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}
}

// A quantity is a time or an amount of memory. Less is better.
type quantity interface {
	~int64
	String() string
}

type megabytes int64 // holds bytes

func (m megabytes) String() string { return fmt.Sprintf("%.0f MB", float64(m)/1e6) }

type duration time.Duration

func (d duration) String() string {
	if ms := float64(d) / 1e6; ms < 100 {
		return fmt.Sprintf("%.3g ms", ms)
	}
	return fmt.Sprintf("%d ms", time.Duration(d).Milliseconds())
}

func median[T ~int64](samples []T) T { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// atMost prints a row whose target is a ratio of ours to theirs.
func atMost[Q quantity](target float64, work string, ours Q, name string, theirs Q) {
	ratio := float64(ours) / float64(theirs)
	row(work, ours, name+": "+theirs.String(), fmt.Sprintf("%.2f×", ratio), fmt.Sprintf("at most %g×", target), ratio <= target)
}

// faster prints a row whose target is a ratio of theirs to ours.
func faster(target float64, work string, ours duration, name string, theirs duration) {
	ratio := float64(theirs) / float64(ours)
	row(work, ours, name+": "+theirs.String(), fmt.Sprintf("%.1f× faster", ratio), fmt.Sprintf("%g× faster", target), ratio >= target)
}

func row(work string, ours fmt.Stringer, theirs, ratio, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", work, ours, theirs, ratio, target, verdict)
}

// medians alternates two kinds of work, and returns the median time of each.
func medians(rounds int, ours, theirs func() time.Duration) (a, b duration) {
	one, other := alternate(rounds, ours, theirs)
	return duration(median(one)), duration(median(other))
}
