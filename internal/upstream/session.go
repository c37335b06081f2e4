package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A transport is stdio, Streamable HTTP, HTTP+SSE or REST. It gives each message that the server
// sends to its session.
type transport interface {
	// send sends a message, and records in x whether the message left. The answer may reach
	// the session before or after send returns.
	send(ctx context.Context, x *exchange) error
	// close is called once the session has ended. It returns when the transport is gone.
	close()
}

// A session is one handshake with a server, which every call shares. It matches the server's
// answers to the requests that are under way.
type session struct {
	*connection // nil until the handshake is done

	client    *Client
	transport transport
	child     *stdioTransport    // the transport if it is stdio, or else nil
	stream    *sseTransport      // the transport if it is HTTP+SSE, or else nil
	side      *sideStream        // nil unless the server has Streamable HTTP sessions
	sdk       *mcp.ClientSession // nil for a REST server
	inbox     *inbox
	silence   silence
	strays    strays

	ctx    context.Context // ends with the session, and its cause says why
	cancel context.CancelCauseFunc

	version atomic.Value   // the revision of the protocol that is in use, as a string
	meta    rawjson.Object // what each 2026-07-28 request says about the client
	lastID  atomic.Int64

	mu      sync.Mutex
	pending map[int64]*exchange // the requests under way, by id
}

var errSessionEnded = errors.New("the session has ended")

func newSession(c *Client) *session {
	s := &session{client: c, pending: map[int64]*exchange{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.inbox = newInbox(s)
	s.version.Store("")
	return s
}

func (s *session) revision() string { return s.version.Load().(string) }

func (s *session) modern() bool { return s.revision() >= modernProtocol }

// greeting returns the server's answer to the handshake. A REST server has given none.
func (s *session) greeting() *mcp.InitializeResult {
	if s.sdk == nil {
		return &mcp.InitializeResult{}
	}
	return s.sdk.InitializeResult()
}

// offers returns the capabilities that the server has declared.
func (s *session) offers() *mcp.ServerCapabilities {
	return cmp.Or(s.greeting().Capabilities, &mcp.ServerCapabilities{})
}

// end fails the requests that wait for an answer, and every later request.
func (s *session) end(cause error) { s.cancel(fmt.Errorf("%w: %w", errSessionEnded, cause)) }

// lost returns a channel that is closed once the session can take no new request.
func (s *session) lost() <-chan struct{} {
	if s.stream != nil {
		return s.stream.ended
	}
	return s.ctx.Done()
}

func (s *session) close() {
	s.inbox.close()
	if s.sdk != nil {
		_ = s.sdk.Close()
	}
	s.end(fault.New(fault.Transport, "the connection is closed"))
	if s.side != nil {
		<-s.side.ended
	}
	s.transport.close()
}

// receive gives an answer to its request, and any other message to the inbox.
func (s *session) receive(msg jsonrpc.Message) {
	switch msg := msg.(type) {
	case *answer:
		if x := s.find(msg.ID); x != nil {
			x.finish(msg)
		}
	case *jsonrpc.Request:
		if x := s.find(cancelledBy(msg)); x != nil && x.method == methodListen {
			x.finish(&answer{}) // over stdio, this may be the only sign that a subscription has ended
		} else if s.ctx.Err() == nil {
			s.inbox.receive(msg)
		}
	}
}

// receiveShared is receive for a transport whose one stream carries the answers of all calls.
func (s *session) receiveShared(msg jsonrpc.Message) {
	s.silence.noteMessage()
	a, isAnswer := msg.(*answer)
	if !isAnswer {
		s.receive(msg)
		return
	}
	if stray, ok := errors.AsType[*jsonrpc.Error](a.Error); ok && a.isStray() {
		s.client.log.Debug("an error names no request", "message", loggable(s.client.endpoint, stray.Message))
		s.strays.add(stray, a.ID.IsValid(), s.underWay())
	} else if x := s.find(a.ID); x != nil {
		s.strays.noteAnswer(x)
		if s.needsCheck(x, a.Error) {
			go func() { x.fail(s.checkLoss(s.ctx, x, a.Error)) }() // the check's answer comes on this stream
		} else {
			x.finish(a)
		}
	}
	if len(a.Result) > smallResult {
		s.awaitMemory()
	}
}

func (s *session) track(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[x.id] = x
}

func (s *session) untrack(x *exchange) {
	s.strays.noteEnd(x)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pending, x.id)
}

// find returns the request with the given id if it is under way, or else nil.
func (s *session) find(id jsonrpc.ID) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[requestNumber(id)]
}

// underWay returns the requests that are under way, oldest first.
func (s *session) underWay() []*exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.pending), func(a, b *exchange) int { return cmp.Compare(a.id, b.id) })
}

// calls returns the tool calls and reads that have a request under way, oldest first.
func (s *session) calls() (calls []*operation) {
	for _, x := range s.underWay() {
		if x.call != nil {
			calls = append(calls, x.call)
		}
	}
	return calls
}

// reportProgress holds the mutex, so that no report comes after its request has returned.
func (s *session) reportProgress(id jsonrpc.ID, p Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.pending[numberOf(id)]; x != nil && x.wantsProgress() {
		x.from.Progress(p.Done, p.Total, p.Message)
	}
}
