//go:build limits && linux

// Package limits tries the limits that the manual states, through the built binary:
// just under each, and far over. "make soak" runs it.
//
// It judges processor time and peak memory by those of a smaller trial of the same
// limit, so a busy or slow machine changes little.
package limits

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

const (
	kiB = 1 << 10
	miB = 1 << 20
	giB = 1 << 30
)

// A limit is tried at a quarter of under, at under, and at over.
type limit struct {
	name string
	// under is the limit, less what the trial adds around its n. over defaults to 100 times that.
	under, over int
	try         func(u *user, n int) outcome
	// works matches the output up to the limit, and refusal the output past it,
	// where it covers both the limit and the fix.
	works, refusal string
	// exit is the status past the limit. It is 0 if the excess is only left out.
	exit int
	// read is how much of an input that is past this limit may be held, since a wider one lets it in.
	read int
}

var build harness.Build

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == stdioServer {
		serveStdio(os.Args[2])
		return
	}
	var err error
	if build, err = harness.New(); err != nil {
		panic(err)
	}
	defer build.Remove()
	m.Run()
}

func TestLimits(t *testing.T) {
	newUser(t).run("call", "demo", "list") // compiles the built-in guest, which no trial should pay for
	for _, l := range slices.Concat(fileLimits, serverLimits, resultLimits, guestLimits, scriptLimits, gatewayLimits) {
		t.Run(l.name, l.test)
	}
}

func (l limit) test(t *testing.T) {
	try := func(n, exit int, want string) outcome {
		u := newUser(t)
		defer os.RemoveAll(u.dir)
		o := l.try(u, n)
		t.Logf("at %11d: %5d ms of processor, %4d MiB", n, o.cpu.Milliseconds(), o.peak/miB)
		if o.exit != exit || !regexp.MustCompile("(?s)"+want).MatchString(o.output) {
			t.Errorf("at %d: want status %d and %#q, got %d and:\n%s", n, exit, want, o.exit, fault.Excerpt(o.output, 600))
		}
		return o
	}
	small := try(max(1, l.under/4), 0, l.works)
	under := try(l.under, 0, l.works)
	over := try(cmp.Or(l.over, 100*l.under), l.exit, l.refusal)

	// Four times the input would cost sixteen times as much if the cost were its square.
	if under.cpu > 8*small.cpu+time.Second || under.peak > 8*small.peak {
		t.Error("below the limit, the cost grows faster than the input")
	}
	if over.cpu > 2*under.cpu+time.Second || over.peak > 2*under.peak+64*miB+2*l.read {
		t.Error("to refuse costs far more than to accept")
	}
}
