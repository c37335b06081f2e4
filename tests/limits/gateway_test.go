//go:build limits && linux

package limits

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	gatewayToken = "a-token-that-is-long-enough-for-the-gateway"
	// The first message of a session is these, around the client's name.
	helloStart = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"version":"1","name":"`
	helloEnd   = `"}}}`
)

// dial begins a request, which has yet to have its last header.
func (g gateway) dial() net.Conn {
	host, path, _ := strings.Cut(strings.TrimPrefix(g.url, "http://"), "/")
	conn, err := net.Dial("tcp", host)
	g.check(err)
	fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n", path, host, gatewayToken)
	fmt.Fprint(conn, "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n")
	return conn
}

// replyOn returns the status and the body of a reply that comes whole, and closes conn.
func replyOn(conn net.Conn) string {
	defer conn.Close()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "closed"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "cut short"
	}
	return resp.Status + "\n" + string(body)
}

// posting is a trial of the first request to an HTTP gateway. The reply is its output.
func posting(rest func(n int) io.Reader) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		g := u.gateway()
		conn := g.dial()
		go func() { _, _ = io.Copy(conn, rest(n)) }() // the gateway may have had enough
		return g.stop(replyOn(conn))
	}
}

// dawdle calls a tool, and waits n seconds before it reads the answer.
func dawdle(g gateway, n int) string {
	conn := g.dial()
	body, headers := modern("tools/call", `"name":"acme__tool",`)
	for i := 0; i < len(headers); i += 2 {
		fmt.Fprintf(conn, "%s: %s\r\n", headers[i], headers[i+1])
	}
	fmt.Fprintf(conn, "Mcp-Name: acme__tool\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	for range n {
		sleep(1000)
		if _, err := io.WriteString(conn, "\r\n"); err != nil { // only a write shows that it has hung up
			break
		}
	}
	return replyOn(conn)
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
	{name: "body time", under: 55, beside: true, works: `^200`, refusal: `^(408|closed)`, try: posting(func(n int) io.Reader {
		start := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(helloStart+helloEnd), helloStart)
		return io.MultiReader(strings.NewReader(start), pause(time.Duration(n)*time.Second), strings.NewReader(helloEnd))
	})},
	// The answer is larger than the system's buffers.
	{name: "write time", under: 55, beside: true, works: `^200.*"last"`, refusal: `^(cut short|closed)`, try: through(always(pictures(4, 4*miB)), "", dawdle)},
}
