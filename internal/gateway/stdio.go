package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxBatch bounds the messages on one line.
const maxBatch = 1000

// ServeStdio serves one client, as the user, until its input or ctx ends.
func (g *Gateway) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	conn := &lineConn{out: out, incoming: make(chan jsonrpc.Message), closed: make(chan struct{})}
	defer conn.Close()
	g.warnOfOutage()
	g.user.conversation.Store(cmp.Or(g.user.account.NamedConversation(), core.NewConversation(g.labels)))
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
		g.user.cancel(errStopped)
		conn.awaitAnswers(true)
	}
	return nil
}

// A lineConn is the stdio transport. The SDK's transport ends the session on one bad
// line, answers what was cancelled, and drops the pending answers when its input ends.
type lineConn struct {
	incoming chan jsonrpc.Message
	closed   chan struct{}
	closing  sync.Once

	writing sync.Mutex
	out     io.Writer

	open openRequests
	// greeted is true once a request has come that is a handshake, or needs one. Only read uses it.
	greeted bool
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
	c.writing.Lock()
	defer c.writing.Unlock()
	response, ok := msg.(*jsonrpc.Response)
	if !ok {
		return c.writeLine(data)
	}
	line, endsSubscription := c.open.finish(response, data)
	if err := c.writeLine(line); err != nil || !endsSubscription {
		return err
	}
	return c.writeLine(endOfStream(response.ID))
}

// endOfStream returns the notice that closes a subscription on stdio, as the end of the
// response does over HTTP. It comes second, or a client would ignore the result.
func endOfStream(subscription jsonrpc.ID) []byte {
	id := subscription.Raw() // a string or a number, so all of this encodes
	params, _ := rawjson.Marshal(mcp.CancelledParams{Meta: mcp.Meta{mcp.MetaKeySubscriptionID: id}, RequestID: id})
	notice, _ := jsonrpc.EncodeMessage(&jsonrpc.Request{Method: methodCancelled, Params: params})
	return notice
}

// writeLine ignores nil. c.writing is held.
func (c *lineConn) writeLine(data []byte) error {
	if data == nil {
		return nil
	}
	_, err := c.out.Write(append(data, '\n'))
	return err
}

// awaitAnswers waits up to a second for the open requests to be answered.
func (c *lineConn) awaitAnswers(ofSubscriptions bool) {
	waitFor(time.Second, func() bool {
		if !c.writing.TryLock() { // the client may have stopped reading
			return false
		}
		defer c.writing.Unlock()
		return !c.open.anyWaiting(ofSubscriptions)
	})
}

// read passes messages on until in ends. A script that has piped its requests in
// then gets a moment for its answers.
func (c *lineConn) read(in io.Reader, limit func() bytesize.Size) {
	defer c.Close()
	for reader := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := readLine(reader, int(limit()))
		for _, msg := range c.decode(line, limit()) {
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
	c.awaitAnswers(false)
}

// readLine returns a line without its newline. Of a line over limit it keeps only a
// start, which is still over limit.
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

// decode returns a line's messages, and answers anything invalid with an error.
func (c *lineConn) decode(line []byte, limit bytesize.Size) (messages []jsonrpc.Message) {
	var items []json.RawMessage
	var refusal json.RawMessage
	switch text := bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark)); {
	case len(line) > int(limit):
		refusal = refuse(text, jsonrpc.CodeInvalidRequest, "the request is over the max_request_size of "+limit.String())
	case len(text) == 0:
	case !rawjson.Valid(text):
		refusal = refuse(text, jsonrpc.CodeParseError, "the line is not JSON")
	case text[0] != '[' || json.Unmarshal(text, &items) != nil || len(items) == 0 || len(items) > maxBatch:
		messages, refusal = c.admit(messages, text, nil)
	default:
		all := &batch{}
		for _, item := range items {
			messages, refusal = c.admit(messages, item, all)
			all.add(refusal)
		}
		refusal = all.line()
	}
	if refusal != nil {
		c.writing.Lock()
		defer c.writing.Unlock()
		_ = c.writeLine(refusal) // the SDK's next write fails too
	}
	return messages
}

// admit appends the message that text holds, or returns the error to answer it with.
func (c *lineConn) admit(messages []jsonrpc.Message, text []byte, in *batch) (_ []jsonrpc.Message, refusal json.RawMessage) {
	m, _ := parseMessage(text) // the SDK takes the last of a repeated member, and nothing here has checked the first
	if m.mend() {
		text = m.members.JSON()
	}
	msg, err := jsonrpc.DecodeMessage(text)
	switch {
	case err != nil:
		return messages, refuse(text, jsonrpc.CodeInvalidRequest, "this is not a JSON-RPC message")
	case !c.open.note(msg, in):
		return messages, errorResponse(nil, jsonrpc.CodeInvalidRequest, "the request has the id of another that is under way")
	}
	if !c.greeted && m.isRequest() && m.method != "ping" && m.method != "server/discover" {
		c.greeted = true
		if handshake := m.missingHandshake(); handshake != nil {
			c.open.noteUnwanted(handshake)
			messages = append(messages, handshake)
		}
	}
	return append(messages, msg), nil
}

// refuse returns the error for text, with its id if text starts like a request.
func refuse(text []byte, code int64, problem string) json.RawMessage {
	var id json.RawMessage
	if members, _ := rawjson.Parse(text); members.Get("method") != nil {
		id = members.Get("id")
	}
	return errorResponse(id, code, problem)
}
