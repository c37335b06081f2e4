//go:build limits && linux

package limits

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A daemon runs in the foreground, so that the watchdog can measure it.
type daemon struct {
	*user
	process *process
}

func (u *user) daemon() daemon {
	p := u.start("daemon", "start", "--foreground")
	for !strings.Contains(u.run("daemon", "status", "--json").output, `"pid"`) {
		if len(p.ended) > 0 {
			u.Fatal(p.wait().output)
		}
	}
	return daemon{u, p}
}

// stop ends the daemon, and puts what its callers saw before its own output.
func (d daemon) stop(seen string) outcome {
	d.run("daemon", "stop")
	o := d.process.wait()
	o.output = seen + "\n" + o.output
	return o
}

// sessions is a server that knows which are open. Each is named by its client's header X-Caller.
type sessions struct {
	mu   sync.Mutex
	open map[string]bool
}

func (s *sessions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller := r.Header.Get("X-Caller")
	s.mu.Lock()
	if s.open[caller] = true; r.Method == http.MethodDelete {
		delete(s.open, caller)
	}
	s.mu.Unlock()
	w.Header().Set("Mcp-Session-Id", caller)
	server{}.ServeHTTP(w, r)
}

// takingTurns is a trial of n commands in a row, each of which needs a connection of its own.
func takingTurns(u *user, n int) outcome {
	s := &sessions{open: map[string]bool{}}
	u.serve(s, "headers = { X-Caller = '${CALLER}' }")
	d := u.daemon()
	for i := range n {
		u.env = []string{fmt.Sprint("CALLER=", i)}
		if o := u.run("call", "acme", "tool"); o.exit != 0 {
			return d.stop(o.output)
		}
	}
	s.mu.Lock()
	seen := fmt.Sprintf("%d open, the first: %t, the last: %t", len(s.open), s.open["0"], s.open[fmt.Sprint(n-1)])
	s.mu.Unlock()
	return d.stop(seen)
}

// crowding is a trial of a script that calls n servers at once, through the daemon.
func crowding(u *user, n int) outcome {
	c := newCrowd(n)
	listener := httptest.NewServer(c.server())
	defer listener.Close()
	u.withEngine("").configure("[scripts]\ncompute_timeout = '2m'\nmax_calls = %d\nmax_concurrent_calls = %[1]d\n%s", n, entries(listener.URL, n))
	d := u.daemon()
	p := u.start("run", "-e", `let refusal = "none refused";
		const call = (name) => mcp[name].tool().catch((e) => { refusal = e.kind + ": " + e.message; console.log("~") });
		await Promise.all(Object.keys(mcp).filter((name) => /^s\d/.test(name)).map(call));
		return refusal`)
	for len(p.ended) == 0 && len(c.arrived)+strings.Count(p.stderr.String(), "~") < n {
		sleep(10)
	}
	held := len(c.arrived)
	close(c.release)
	return d.stop(fmt.Sprintf("%d held, %s", held, strings.TrimLeft(p.wait().output, "~\n")))
}

// logging is a trial of n listings, each of which puts a thousand warnings in the daemon's log.
func logging(u *user, n int) outcome {
	d := u.daemon()
	for i := range n {
		u.serve(unusableTools(fmt.Sprintf("t%04d-", i), 1000), "")
		u.run("tools", "acme")
	}
	o := d.stop("")
	older, _ := os.ReadFile(u.path("home/daemon/log.1")) // there is none until it is needed
	newer, err := os.ReadFile(u.path("home/daemon/log"))
	u.check(err)
	kept := string(older) + string(newer)
	o.output = fmt.Sprintf("%d and %d KiB, the first: %t, the last: %t%s", (len(older)+kiB-1)/kiB, (len(newer)+kiB-1)/kiB,
		strings.Contains(kept, "t0000-0000"), strings.Contains(kept, fmt.Sprintf("t%04d-0999", n-1)), o.output)
	return o
}

var daemonLimits = []limit{
	{name: "the daemon's connections", under: 256, past: 257, over: 2560, repeats: true, beside: true,
		works: `^(64|256) open, the first: true, the last: true`, refusal: `^256 open, the first: false, the last: true`, try: takingTurns},
	// Most of these wait to list the tools, and so have no guest yet.
	{name: "the daemon's connections at once", under: 256, over: 2560, repeats: true, each: 256 * kiB,
		works: `^(64|256) held, none refused`, refusal: `^256 held, capacity.*all 256 connections`, try: crowding},
	{name: "the daemon's log", under: 7, over: 140, repeats: true,
		works: `^0 and \d{3,4} KiB, the first: true, the last: true`, refusal: `^1024 and (\d{1,3}|10[01]\d|102[0-4]) KiB, the first: false, the last: true`, try: logging},

	{name: "the daemon's stop", under: 8000, beside: true, works: `^aaa`, exit: 7, refusal: `the daemon was stopped`, try: func(u *user, n int) outcome {
		reached := make(chan struct{})
		u.serve(u.lingering(n, reached), "")
		d, p := u.daemon(), u.start("call", "acme", "tool")
		select {
		case <-reached:
		case early := <-p.ended:
			u.Fatal(early.output)
		}
		d.stop("")
		return p.wait()
	}},
	{name: "the daemon's greeting", under: 4000, beside: true, works: `^served by it: true`, refusal: `^served by it: false.*has not answered in 5s`, try: func(u *user, n int) outcome {
		u.serve(server{}, "keep_alive = true")
		d := u.daemon()
		u.check(d.process.Process.Signal(syscall.SIGSTOP))
		resume := func() { _ = d.process.Process.Signal(syscall.SIGCONT) } // if it has ended, the log shows that
		defer time.AfterFunc(time.Duration(n)*time.Millisecond, resume).Stop()
		o := u.run("call", "acme", "tool")
		resume()
		d.stop("")
		log, err := os.ReadFile(u.path("home/daemon/log"))
		u.check(err)
		o.output = fmt.Sprintf("served by it: %t, %s", strings.Contains(string(log), "served"), o.output)
		return o
	}},
}
