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
	"sync"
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
	// past, unless 0, is tried too. It is just over a limit that over would pass even if it were far too lax.
	past int
	try  func(u *user, n int) outcome
	// works matches the output up to the limit, and refusal the output past it,
	// where it covers both the limit and the fix.
	works, refusal string
	// exit is the status past the limit. It is 0 if the excess is only left out.
	exit int
	// read is how much of an input that is past this limit may be held, since a wider one lets it in.
	// Each 128 MiB of that may take a second.
	read int
	// repeats says that n counts requests, each of which is answered. Past the limit the
	// time may then grow with n, but the memory only by each for every one.
	repeats bool
	each    int
	// beside has it run beside the others. That is for one that takes long, and is asleep or on one processor.
	beside bool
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
	// These compile the built-in guest for each program, which no trial should pay for.
	newUser(t).run("call", "demo", "list")
	embedding("retries")(newUser(t), 0)

	all := slices.Concat(fileLimits, serverLimits, resultLimits, quotingLimits, guestLimits, scriptLimits, keepingLimits,
		gatewayLimits, servingLimits, stdioLimits, daemonLimits, embeddedLimits, skillLimits, guardLimits, restLimits, offerLimits)
	var long sync.WaitGroup // t.Parallel would start them last, and only one for each processor
	defer long.Wait()
	for _, l := range all {
		if l.beside {
			long.Go(func() { t.Run(l.name, l.test) })
		}
	}
	for _, l := range all {
		if !l.beside {
			t.Run(l.name, l.test)
		}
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
	if l.past > 0 {
		try(l.past, l.exit, l.refusal)
	}
	far := cmp.Or(l.over, 100*l.under)
	over := try(far, l.exit, l.refusal)

	// Four times the input would cost sixteen times as much if the cost were its square.
	if under.cpu > 8*small.cpu+time.Second || under.peak > 8*small.peak {
		t.Error("below the limit, the cost grows faster than the input")
	}
	cpu := under.cpu
	if l.repeats {
		cpu = cpu * time.Duration(far) / time.Duration(l.under)
	}
	reading := time.Duration(l.read) * time.Second / (128 * miB)
	if over.cpu > 2*cpu+time.Second+reading || over.peak > 2*under.peak+64*miB+2*l.read+far*l.each {
		t.Error("to refuse costs far more than to accept")
	}
}
