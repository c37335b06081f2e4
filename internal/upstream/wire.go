package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file is how raw results are had from the SDK.
//
// Its typed methods lose key order and unknown fields, round big numbers, and
// fail a whole result on one unknown block. So each method is registered again
// as a custom one, under a prefix, with a result type that keeps its bytes; and
// the wire, a wrapper around the connection, takes the prefix off.
//
// The wrapper hides the SDK's session hook from its HTTP connection. The
// version and Mcp-Param headers therefore fall to http.go, and the GET stream to
// side.go. The other way, capturing bytes below the SDK, would
// keep the hook, but still decode each result into the SDK's types.

const (
	rawPrefix          = "mcprt/"
	methodCallTool     = "tools/call"
	methodListTools    = "tools/list"
	methodReadResource = "resources/read"
	methodListen       = "subscriptions/listen"
	methodCancelled    = "notifications/cancelled"
)

// params serves every method.
type params struct {
	mcp.ParamsBase
	Name           string          `json:"name,omitempty"`
	Arguments      json.RawMessage `json:"arguments,omitempty"`
	URI            string          `json:"uri,omitempty"`
	Cursor         *string         `json:"cursor,omitempty"`
	RequestState   json.RawMessage `json:"requestState,omitempty"`
	InputResponses json.RawMessage `json:"inputResponses,omitempty"`
	Notifications  json.RawMessage `json:"notifications,omitempty"`
}

type rawResult struct {
	mcp.ResultBase
	raw json.RawMessage
}

func (r *rawResult) UnmarshalJSON(data []byte) error {
	r.raw = bytes.Clone(data)
	return nil
}

func addRawMethods(client *mcp.Client) error {
	var errs []error
	for _, method := range []string{methodCallTool, methodListTools, methodReadResource, methodListen} {
		errs = append(errs, mcp.AddSendingCustomMethod[*params, *rawResult](client, rawPrefix+method))
	}
	return errors.Join(errs...)
}

// A serverError is a JSON-RPC error that the server sent. The SDK reports its
// own transport failures with the same type, so the wire marks the real ones.
type serverError struct{ rpc *jsonrpc.Error }

func (e *serverError) Error() string { return e.rpc.Message }
func (e *serverError) Unwrap() error { return e.rpc }

// damagedAnswer returns a failure for the call that an undecodable message answers,
// which then need not wait for its timeout. It returns nil if that cannot be told.
func damagedAnswer(message []byte) *jsonrpc.Response {
	members, _ := rawjson.Parse(message)
	id := parseID(members.Get("id"))
	if members.Get("jsonrpc") == nil || members.Get("method") != nil || !id.IsValid() {
		return nil
	}
	return &jsonrpc.Response{ID: id, Error: fault.New(fault.Protocol, "the server's answer is not valid JSON-RPC, or nests too deeply")}
}

// A wire sits between the SDK's session and its connection.
type wire struct {
	mcp.Connection
	endpoint config.Endpoint
	log      *slog.Logger

	inbox *inbox
	http  *roundTripper // nil over stdio

	traffic traffic
	silence silence

	mu        sync.Mutex
	protocol  string     // "" until the handshake has settled it
	listening jsonrpc.ID // of the latest subscription
}

func newWire(c *Client) *wire {
	w := &wire{endpoint: c.endpoint, log: c.log}
	w.inbox = &inbox{client: c, reply: w.reply, watchers: map[string]func(Progress){}, open: map[jsonrpc.ID]context.CancelFunc{}}
	w.inbox.subscribed = make(chan struct{})
	w.inbox.replies, w.inbox.abandon = context.WithCancel(context.Background())
	return w
}

// Connect implements [mcp.Transport].
func (w *wire) Connect(context.Context) (mcp.Connection, error) { return w, nil }

func (w *wire) setProtocol(protocol string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.protocol = protocol
}

func (w *wire) settledProtocol() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.protocol
}

func (w *wire) modern() bool { return w.settledProtocol() >= modernProtocol }

func (w *wire) Write(ctx context.Context, msg jsonrpc.Message) error {
	req, ok := msg.(*jsonrpc.Request)
	switch {
	case !ok:
		return w.Connection.Write(ctx, msg)
	case req.Method == methodCancelled:
		w.cancel(ctx, req)
		return nil
	}
	renamed := *req
	renamed.Method = strings.TrimPrefix(req.Method, rawPrefix)
	if renamed.Method == methodListen {
		w.mu.Lock()
		w.listening = req.ID
		w.mu.Unlock()
	}
	if x := exchangeOf(ctx); x != nil && x.from.Log != nil {
		x.from.Log.DebugContext(ctx, "sending", "server", w.inbox.client.endpoint.Name, "method", renamed.Method)
	} else {
		w.log.DebugContext(ctx, "sending", "method", renamed.Method)
	}
	return w.Connection.Write(w.withhold(withCallID(ctx, req.ID), &renamed), &renamed)
}

// cancel tells the server of a cancellation, if it can know of the request and
// has not been told already: over modern HTTP, closing the stream did that.
func (w *wire) cancel(ctx context.Context, notice *jsonrpc.Request) {
	x := exchangeOf(ctx)
	if x == nil {
		return
	}
	defer close(x.cancelled)
	if x.seal() && (w.endpoint.URL == "" || !w.modern()) {
		ctx, stop := context.WithTimeout(withExchange(ctx, nil), noticeTimeout)
		defer stop()
		w.log.Debug("sending", "method", notice.Method)
		_ = w.Connection.Write(ctx, notice)
	}
}

// Read gives the SDK only responses. The rest is for the inbox.
func (w *wire) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := w.Connection.Read(ctx)
		if err == nil {
			w.silence.hear()
		}
		switch msg := msg.(type) {
		case *jsonrpc.Response:
			if len(msg.Result) > smallResult {
				w.traffic.awaitMemory()
			}
			if rpc, ok := msg.Error.(*jsonrpc.Error); ok { //nolint:errorlint // a wrapped one is the SDK's own
				msg.Error = &serverError{rpc}
			}
		case *jsonrpc.Request:
			if id := cancelledBy(msg); w.isSubscription(id) { // over stdio, nothing else need show its end
				return &jsonrpc.Response{ID: id, Result: json.RawMessage("{}")}, nil
			}
			w.inbox.receive(msg)
			continue
		}
		return msg, err
	}
}

func (w *wire) isSubscription(id jsonrpc.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return id.IsValid() && id == w.listening
}

// cancelledBy returns the request that msg cancels, or an ID that is not valid.
func cancelledBy(msg *jsonrpc.Request) jsonrpc.ID {
	if msg.Method != methodCancelled {
		return jsonrpc.ID{}
	}
	members, _ := rawjson.Parse(msg.Params)
	return parseID(members.Get("requestId"))
}

// parseID returns an ID that is not valid unless raw is an integer or a string.
func parseID(raw json.RawMessage) jsonrpc.ID {
	var value any = json.Number(raw)
	if bytes.HasPrefix(raw, []byte(`"`)) {
		value = rawjson.Text(raw)
	}
	id, _ := jsonrpc.MakeID(value)
	return id
}

func (w *wire) reply(ctx context.Context, response *jsonrpc.Response) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if err := w.Connection.Write(ctx, response); err != nil {
		w.log.Debug("could not answer the server")
	}
}
