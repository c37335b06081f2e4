package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/bytesize"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
)

// ServeStdio serves one client, as the user, until its input or ctx ends.
func (g *Gateway) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	conn := &lineConn{out: out, incoming: make(chan jsonrpc.Message), closed: make(chan struct{}), unanswered: map[jsonrpc.ID]bool{}}
	defer conn.Close()
	session, err := g.user.server.Connect(ctx, conn, nil)
	if err != nil {
		return fault.From(err, fault.Transport)
	}
	go conn.read(in, func() bytesize.Size { return g.settings.Load().MaxRequestSize })
	ended := make(chan struct{})
	go func() {
		_ = session.Wait() // however the client has gone, that is the end
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}

// A lineConn is the stdio transport. The SDK's ends the session on one bad line, and
// drops the answers that are owed when its input ends.
type lineConn struct {
	incoming chan jsonrpc.Message
	closed   chan struct{}
	closing  sync.Once

	writing sync.Mutex
	out     io.Writer

	mu         sync.Mutex
	unanswered map[jsonrpc.ID]bool
}

// Connect implements [mcp.Transport].
func (c *lineConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *lineConn) SessionID() string { return "" }

func (c *lineConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *lineConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-c.incoming:
		return msg, nil
	case <-c.closed:
		return nil, io.EOF
	}
}

func (c *lineConn) Write(_ context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	if response, ok := msg.(*jsonrpc.Response); ok {
		defer c.setOwed(response.ID, false)
	}
	return c.writeLine(data)
}

func (c *lineConn) writeLine(data []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(data, '\n'))
	return err
}

func (c *lineConn) setOwed(id jsonrpc.ID, owed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.unanswered, id); owed {
		c.unanswered[id] = true
	}
}

func (c *lineConn) owes() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unanswered) > 0
}

// read passes messages on until in ends. A script that has piped its requests in
// then gets a moment for its answers.
func (c *lineConn) read(in io.Reader, limit func() bytesize.Size) {
	defer c.Close()
	for reader := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := readLine(reader, int(limit()))
		if msg := c.decode(line, limit()); msg != nil {
			select {
			case c.incoming <- msg:
			case <-c.closed:
				return
			}
		}
		if err != nil {
			break
		}
	}
	for deadline := time.Now().Add(time.Second); c.owes() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// readLine returns a line without its end, or of a longer one than limit a start that is longer too.
func readLine(reader *bufio.Reader, limit int) (line []byte, _ error) {
	for {
		piece, err := reader.ReadSlice('\n')
		if len(line) <= limit {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimSuffix(line, []byte("\n")), err
		}
	}
}

// decode returns nil for a line that is empty, or that it has answered with an error.
func (c *lineConn) decode(line []byte, limit bytesize.Size) jsonrpc.Message {
	code, problem := int64(jsonrpc.CodeInvalidRequest), "the line is not one JSON-RPC message"
	switch text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); {
	case len(line) > int(limit):
		problem = "the request is over the max_request_size of " + limit.String()
	case len(text) == 0:
		return nil
	case !rawjson.Valid(text):
		code, problem = jsonrpc.CodeParseError, "the line is not JSON"
	default:
		if msg, err := jsonrpc.DecodeMessage(text); err == nil {
			c.note(msg)
			return msg
		}
	}
	var id json.RawMessage
	if members, _ := rawjson.Parse(line); members.Get("method") != nil {
		id = members.Get("id")
	}
	_ = c.writeLine(errorResponse(id, code, problem)) // the SDK's next write fails too
	return nil
}

// note records which requests are owed an answer.
func (c *lineConn) note(msg jsonrpc.Message) {
	switch req, ok := msg.(*jsonrpc.Request); {
	case !ok:
	case req.IsCall() && req.Method != methodListen:
		c.setOwed(req.ID, true)
	case req.Method == "notifications/cancelled":
		var params mcp.CancelledParams
		_ = json.Unmarshal(req.Params, &params) // without an id it cancels nothing
		id, _ := jsonrpc.MakeID(params.RequestID)
		c.setOwed(id, false)
	}
}
