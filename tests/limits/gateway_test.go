//go:build limits && linux

package limits

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	gatewayToken = "a-token-that-is-long-enough-for-the-gateway"
	// The first message of a session is these, around the client's name.
	helloStart = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"version":"1","name":"`
	helloEnd   = `"}}}`
)

// posting is a trial of the first request to an HTTP gateway. The reply is its output.
func posting(rest func(n int) io.Reader) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		p := u.start("serve", "--http", "127.0.0.1:0", "--json")
		var announced struct{ URL string }
		for json.Unmarshal([]byte(p.stdout.String()), &announced) != nil {
			if time.Sleep(10 * time.Millisecond); len(p.ended) > 0 {
				return p.wait()
			}
		}
		host, path, _ := strings.Cut(strings.TrimPrefix(announced.URL, "http://"), "/")
		conn, err := net.Dial("tcp", host)
		u.check(err)
		fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n", path, host, gatewayToken)
		fmt.Fprint(conn, "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n")
		go func() { _, _ = io.Copy(conn, rest(n)) }() // the gateway may have had enough

		reply := "closed"
		if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
			body, _ := io.ReadAll(resp.Body) // one that is cut short does not match
			reply = resp.Status + "\n" + string(body)
			_ = resp.Body.Close()
		}
		u.check(conn.Close())
		u.check(p.Process.Signal(os.Interrupt))
		o := p.wait()
		o.output = reply + "\n" + o.output
		return o
	}
}

// hello is the last header, and a body in one chunk with a name of n bytes.
func hello(n int) io.Reader {
	return stream(fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s", len(helloStart+helloEnd)+n, helloStart), "a", n, helloEnd+"\r\n0\r\n\r\n")
}

// A pause is a stream that takes that long to end.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}

var gatewayLimits = []limit{
	{name: "max_request_size", under: 8*miB - kiB, works: `^200`, refusal: `^413.*max_request_size`, try: posting(hello)},
	{name: "max_request_size on stdio", under: 8*miB - kiB, works: `serverInfo`, refusal: `max_request_size`, try: func(u *user, n int) outcome {
		u.stdin = io.MultiReader(stream(helloStart, "a", n, helloEnd+"\n"), pause(3*time.Second))
		return u.run("serve")
	}},
	{name: "header size", under: 63 * kiB, works: `^200`, refusal: `^431`,
		try: posting(func(n int) io.Reader { return io.MultiReader(stream("X-Long: ", "a", n, "\r\n"), hello(1)) })},
	{name: "header time", under: 8, beside: true, works: `^200`, refusal: `^closed`,
		try: posting(func(n int) io.Reader { return io.MultiReader(pause(time.Duration(n)*time.Second), hello(1)) })},
}
