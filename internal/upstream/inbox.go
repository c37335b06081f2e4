package upstream

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// replyTimeout bounds the sending of an answer to the server.
const replyTimeout = 10 * time.Second

// An inbox handles what a server sends unasked: notifications and, in the older era, requests.
type inbox struct {
	session *session
	serving sync.WaitGroup
	// replies is the context of the answers to the server. It ends shortly after close has begun.
	replies     context.Context
	stopReplies context.CancelFunc
	// subscribed is closed if the server accepts a subscription before the session is in use.
	subscribed chan struct{}
	inUse      atomic.Bool

	mu     sync.Mutex
	closed bool
	open   map[jsonrpc.ID]context.CancelFunc // withdraws each request that has yet to be answered
}

func newInbox(s *session) *inbox {
	in := &inbox{session: s, subscribed: make(chan struct{}), open: map[jsonrpc.ID]context.CancelFunc{}}
	in.replies, in.stopReplies = context.WithCancel(context.Background())
	return in
}

func (in *inbox) receive(msg *jsonrpc.Request) {
	if msg.IsCall() {
		in.serve(msg)
		return
	}
	c := in.session.client
	e := c.endpoint
	content := e.Redactor.JSON(msg.Params)
	var notice struct {
		Progress
		Token string `json:"progressToken"`
	}
	wellFormed := json.Unmarshal(content, &notice) == nil
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case wellFormed && msg.Method == "notifications/progress":
		if id, ok := strings.CutPrefix(notice.Token, progressPrefix); ok {
			in.session.reportProgress(parseID([]byte(id)), notice.Progress)
		}
	case msg.Method == methodCancelled:
		if withdraw := in.open[cancelledBy(msg)]; withdraw != nil {
			withdraw()
		}
	case msg.Method == "notifications/subscriptions/acknowledged" && !in.inUse.Load() && !isClosed(in.subscribed):
		close(in.subscribed)
	case msg.Method == "notifications/subscriptions/acknowledged", // a change may have been missed before the subscription
		msg.Method == "notifications/tools/list_changed":
		c.log.Debug("its tools may have changed")
		c.catalog.forget()
	default:
		c.log.Debug("notified", "method", loggable(e, msg.Method), "params", loggable(e, string(content)))
	}
}

// serve answers a request in the background. A request beyond maxQuestions gets no answer.
func (in *inbox) serve(req *jsonrpc.Request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed || len(in.open) >= maxQuestions || in.open[req.ID] != nil {
		return
	}
	calls := in.session.calls()
	ctx, withdraw := untilAllEnd(calls)
	in.open[req.ID] = withdraw
	in.serving.Go(func() {
		response := &jsonrpc.Response{ID: req.ID}
		switch {
		case req.Method == "ping":
			response.Result = json.RawMessage("{}")
		case req.Method != methodElicit:
			response.Error = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "mcprt does not offer this method"}
		case len(calls) == 0: // nobody is there to ask
			response.Result = declined
		default:
			response.Result = in.session.client.answer(ctx, req.Params, calls...)
		}
		withdraw()
		in.reply(response)
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.open, req.ID)
	})
}

func (in *inbox) reply(response *jsonrpc.Response) {
	ctx, cancel := context.WithTimeout(in.replies, replyTimeout)
	defer cancel()
	body, err := jsonrpc.EncodeMessage(response)
	if err != nil || in.session.transport.send(ctx, &exchange{body: body}) != nil {
		in.session.client.log.Debug("could not answer the server")
	}
}

// untilAllEnd returns a context that lasts until all the calls have ended, because a server's
// request does not say which call it belongs to. The context has the values of the newest call.
func untilAllEnd(calls []*operation) (context.Context, context.CancelFunc) {
	if len(calls) == 0 {
		return context.WithCancel(context.Background())
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(calls[len(calls)-1]))
	var ended atomic.Int32
	for _, call := range calls {
		stop := context.AfterFunc(call, func() {
			if int(ended.Add(1)) == len(calls) {
				cancel()
			}
		})
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}

// close withdraws the open questions, and gives their answers a moment to leave.
func (in *inbox) close() {
	in.mu.Lock()
	in.closed = true
	for _, withdraw := range in.open {
		withdraw()
	}
	in.mu.Unlock()
	defer time.AfterFunc(noticeTimeout, in.stopReplies).Stop()
	in.serving.Wait()
}
