package upstream

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// replyTimeout bounds the sending of an answer to the server.
const replyTimeout = 10 * time.Second

// codeRejected is how a client refuses sampling. A server may fail its tool with the same code,
// so it must not be a code that says that a tool has not run.
const codeRejected = -1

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
	opened     time.Time // when the session came into use

	roots     givenRoots
	resources resourceSubscriptions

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
	case msg.Method == methodAcknowledged && in.resources.acknowledge(msg.Params):
	case msg.Method == methodAcknowledged && !in.inUse.Load() && !isClosed(in.subscribed):
		close(in.subscribed)
	case msg.Method == methodAcknowledged, // a change may have been missed before the subscription
		msg.Method == "notifications/tools/list_changed":
		c.log.Debug("its tools may have changed")
		c.catalog.forget()
	case msg.Method == "notifications/prompts/list_changed":
		c.announce(PromptsChanged)
	case msg.Method == "notifications/resources/list_changed":
		c.announce(ResourcesChanged)
	case msg.Method == "notifications/resources/updated":
		in.resources.report(rawjson.Text(rawjson.At(e.Redactor.Result(msg.Params), "uri")))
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
	if req.Method == MethodListRoots {
		in.roots.noteRequest() // now, so that it counts before the answer to any later ping
	}
	calls := in.session.calls()
	ctx, withdraw := untilAllEnd(calls)
	in.open[req.ID] = withdraw
	in.serving.Go(func() {
		response := in.respond(ctx, req, calls)
		withdraw()
		in.reply(response)
		if req.Method == MethodListRoots {
			in.roots.noteAnswer(response.Result)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.open, req.ID)
	})
}

// respond returns the answer to a request. calls are the calls under way, which may be waiting for it.
func (in *inbox) respond(ctx context.Context, req *jsonrpc.Request, calls []*operation) *jsonrpc.Response {
	c, response := in.session.client, &jsonrpc.Response{ID: req.ID}
	switch {
	case req.Method == "ping":
		response.Result = json.RawMessage("{}")
	case req.Method == MethodSample && !c.abilities.Sampling:
		response.Error = &jsonrpc.Error{Code: codeRejected, Message: c.notOffered(req.Method).Message}
	case !c.abilities.has(req.Method):
		response.Error = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: c.notOffered(req.Method).Message}
	case req.Method == MethodListRoots:
		response.Result = in.rootsForServer(ctx, calls)
	case len(calls) == 0 && req.Method == MethodElicit: // nobody is there to ask
		response.Result = declined
	case len(calls) == 0:
		response.Error = &jsonrpc.Error{Code: codeRejected, Message: "mcprt passes a request for sampling on only during a call"}
	case req.Method == MethodSample && !ofOneProgram(calls):
		response.Error = &jsonrpc.Error{Code: codeRejected, Message: "several programs have calls under way, and the request does not say whose model to ask; call again"}
	default:
		result, problem := answerFor(ctx, req.Method, req.Params, calls...)
		response.Result = result
		if problem != nil {
			response.Error = &jsonrpc.Error{Code: codeRejected, Message: problem.Message}
		}
	}
	return response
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
