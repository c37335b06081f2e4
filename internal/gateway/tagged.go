package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// tagEnd comes between a copy's tag and the SDK's number, in the id of a question.
const tagEnd = "-"

// A taggedTransport carries one copy of a session. The SDK numbers each copy's questions from 1, so
// the transport adds a tag to their ids, and drops any answer without it.
type taggedTransport struct {
	*mcp.StreamableServerTransport
	mcp.Connection
	prefix   string
	incoming chan jsonrpc.Message
	closed   context.Context
	close    context.CancelFunc
}

func newTaggedTransport(id, tag string) *taggedTransport {
	t := &taggedTransport{StreamableServerTransport: &mcp.StreamableServerTransport{SessionID: id}, prefix: tag + tagEnd, incoming: make(chan jsonrpc.Message)}
	t.closed, t.close = context.WithCancel(context.Background())
	return t
}

func (t *taggedTransport) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	if t.Connection, err = t.StreamableServerTransport.Connect(ctx); err != nil {
		return nil, err
	}
	go func() {
		defer t.close()
		for {
			msg, err := t.Connection.Read(ctx)
			if err != nil {
				return
			}
			t.take(msg)
		}
	}()
	return t, nil
}

func (t *taggedTransport) SessionID() string { return t.Connection.SessionID() }

func (t *taggedTransport) Close() error {
	t.close()
	return t.Connection.Close()
}

// deliver takes a message that did not come by this transport.
func (t *taggedTransport) deliver(encoded []byte) {
	if msg, err := jsonrpc.DecodeMessage(encoded); err == nil {
		t.take(msg)
	}
}

func (t *taggedTransport) take(msg jsonrpc.Message) {
	if answer, ok := msg.(*jsonrpc.Response); ok {
		id, _ := answer.ID.Raw().(string)
		digits, isOurs := strings.CutPrefix(id, t.prefix)
		number, err := strconv.ParseUint(digits, 10, 53)
		if !isOurs || err != nil {
			return
		}
		answer.ID, _ = jsonrpc.MakeID(float64(number)) // a whole number is a valid id
	}
	select {
	case t.incoming <- msg:
	case <-t.closed.Done():
	}
}

func (t *taggedTransport) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-t.incoming:
		return msg, nil
	case <-t.closed.Done():
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *taggedTransport) Write(ctx context.Context, msg jsonrpc.Message) error {
	if req, ok := msg.(*jsonrpc.Request); ok {
		tagged := *req
		if req.IsCall() {
			tagged.ID, _ = jsonrpc.MakeID(fmt.Sprint(t.prefix, req.ID.Raw())) // a string is a valid id
		} else if req.Method == methodCancelled {
			params, _ := rawjson.Parse(req.Params)
			tagged.Params = params.With("requestId", rawjson.String(t.prefix+string(params.Get("requestId")))).JSON()
		}
		msg = &tagged
	}
	return t.Connection.Write(ctx, msg)
}

func cancellationOf(id json.RawMessage) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"requestId":%s}}`, methodCancelled, id)
}
