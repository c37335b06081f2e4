package upstream

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A feed is all of an mcp.Connection but Write, for a transport on which one stream
// carries everything that the server sends.
type feed struct {
	incoming chan jsonrpc.Message
	stopped  chan struct{} // closed by the transport once it is gone

	ctx  context.Context // ends with the connection, and its cause says why
	fail context.CancelCauseFunc
}

func newFeed() feed {
	ctx, fail := context.WithCancelCause(context.Background())
	return feed{make(chan jsonrpc.Message), make(chan struct{}), ctx, fail}
}

func (f *feed) deliver(msg jsonrpc.Message) {
	select {
	case f.incoming <- msg:
	case <-f.ctx.Done():
	}
}

func (f *feed) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-f.incoming:
		return msg, nil
	case <-f.ctx.Done():
		return nil, context.Cause(f.ctx)
	}
}

// Close starts to end the transport. The SDK calls it under a lock, so it does not wait.
func (f *feed) Close() error {
	f.fail(errors.New("the connection is closed"))
	return nil
}

// stop ends the transport, and waits until it is gone.
func (f *feed) stop() {
	_ = f.Close()
	<-f.stopped
}

func (f *feed) SessionID() string { return "" }
