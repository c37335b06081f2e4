//go:build limits && linux

package limits

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
)

// A piped is a gateway on stdio, with a client of 2026-07-28.
type piped struct {
	*user
	process *process
	in      *os.File
	lines   chan string // closed when its output ends
}

// piped has room for n lines that nobody reads.
func (u *user) piped(n int) piped {
	stdin, in, err := os.Pipe()
	u.check(err)
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	u.check(err)
	defer stdout.Close()
	p := u.command(build.Binary(), "serve")
	p.Stdin, p.Stdout = stdin, stdout
	g := piped{u, u.launch(p), in, make(chan string, n)}
	go func() {
		defer out.Close()
		defer close(g.lines)
		for reader := bufio.NewReader(out); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			g.lines <- line
		}
	}()
	return g
}

// send sends n requests, and waits for no answer.
func (g piped) send(n int, method, members string) {
	_, err := fmt.Fprintln(g.in, numbered(`{"jsonrpc":"2.0","id":%d,"method":"`+method+`","params":{`+members+modernMeta+"}}", n, "\n"))
	g.check(err)
}

// stop ends the gateway's input, and puts what its client saw before its own output.
func (g piped) stop(seen string) outcome {
	g.check(g.in.Close())
	o := g.process.wait()
	o.output = seen + "\n" + o.output
	return o
}

// tally reads n lines. It says how many have mark, and then what one of the others says.
func (g piped) tally(n int, mark string) string {
	taken, refusal := 0, noneRefused
	for range n {
		if line := <-g.lines; strings.Contains(line, mark) {
			taken++
		} else {
			refusal = line
		}
	}
	return fmt.Sprintf("%d taken, %s", taken, refusal)
}

var stdioLimits = []limit{
	{name: "max_requests on stdio", under: 64, past: 65, repeats: true, works: `^(16|64) held, none refused`, refusal: `^64 held, .*capacity.*max_requests of 64`, try: func(u *user, n int) outcome {
		c := newCrowd(n)
		u.serve(c.server(), "[gateway]\nmax_requests = 64")
		g := u.piped(n)
		g.send(n, "tools/call", `"name":"acme__tool",`)
		return g.stop(c.run(n, func(int) string { return <-g.lines }))
	}},
	// No call begins until the server has listed its tools.
	{name: "max_requests on stdio before a listing", under: 64, past: 65, repeats: true, beside: true,
		works: `^(16|64) taken, none refused`, refusal: `^64 taken, .*max_requests of 64`, try: func(u *user, n int) outcome {
			u.serve(slowAt("tools/list")(10_000), "[gateway]\nmax_requests = 64\nlist_timeout = '1m'")
			g := u.piped(n)
			g.send(n, "tools/list", "")
			return g.stop(g.tally(n, "acme__tool"))
		}},
	{name: "subscriptions on stdio", under: 1024, past: 1025, over: 20_000, repeats: true,
		works: `^(256|1024) taken, none refused`, refusal: `^1024 taken, .*max_sessions of 1024`, try: func(u *user, n int) outcome {
			g := u.piped(2 * n)
			g.send(n, "subscriptions/listen", toChanges)
			return g.stop(g.tally(n, "acknowledged"))
		}},
	{name: "a batch", under: 1000, past: 1001, works: `^(250|1000) answered`, refusal: `^0 answered.*not a JSON-RPC message`, try: func(u *user, n int) outcome {
		g := u.piped(1)
		_, err := io.WriteString(g.in, "["+numbered(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, n, ",")+"]\n")
		u.check(err)
		reply := <-g.lines
		return g.stop(fmt.Sprintf("%d answered, %s", strings.Count(reply, `"result"`), reply))
	}},
	{name: "answers after the input's end", under: 500, works: `^answered: true`, refusal: `^answered: false`, try: func(u *user, n int) outcome {
		reached := make(chan struct{})
		u.serve(u.lingering(n, reached), "")
		g := u.piped(1)
		g.send(1, "tools/call", `"name":"acme__tool",`)
		select {
		case <-reached:
		case early := <-g.lines:
			u.Fatal(early)
		}
		o := g.stop("")
		o.output = fmt.Sprintf("answered: %t%s", strings.Contains(<-g.lines, `"aaa"`), o.output)
		return o
	}},
}
