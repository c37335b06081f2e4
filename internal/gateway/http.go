package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/gateway/web"
	"github.com/mcprt/mcprt/internal/schema/paramheader"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	// spareRequests is room beyond max_requests for answers and cancellations. The running
	// calls may be waiting for them.
	spareRequests = 64
)

// An httpHandler admits requests, and routes each to the SDK's stateless or stateful handler.
type httpHandler struct {
	gateway *Gateway
	stop    context.Context // has ended if the gateway is stopping
}

func (h *httpHandler) ServeHTTP(plain http.ResponseWriter, r *http.Request) {
	w := &timedWriter{plain, http.NewResponseController(plain)}
	defer w.startDeadline() // for what net/http writes after the handler
	if r.ContentLength != 0 {
		_ = w.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // net/http lifts it at the body's end
	}
	switch {
	case r.URL.Path == "/healthz" && h.stop.Err() != nil:
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case r.URL.Path == "/healthz": // a probe may come by any name, and learns nothing
		fmt.Fprintln(w, "ok")
	default:
		if c, expires := h.admit(w, r); c != nil {
			defer c.activity.leave()
			h.route(c, expires, w, r)
		}
	}
}

// admit answers a request and returns nil, or else returns what [Gateway.authenticate] does.
func (h *httpHandler) admit(w http.ResponseWriter, r *http.Request) (_ *client, expires time.Time) {
	g := h.gateway
	readable := g.refresh()
	settings := g.settings.Load()
	switch {
	case !allowsHost(r, settings.Hosts):
		http.Error(w, "this Host is not allowed; to allow it, add it to hosts under [gateway]", http.StatusForbidden)
	case !allowsOrigin(r, settings.Origins):
		http.Error(w, "this Origin is not allowed; to allow it, add it to origins under [gateway]", http.StatusForbidden)
	case asksForMetadata(r, settings):
		serveMetadata(w, r, settings)
	case r.URL.Path != Path && web.Takes(r):
		g.busy.Add(1) // a stop must not cut a login off between its code and its token
		defer g.busy.Add(-1)
		g.site.Serve(w, r, settings, readable)
	case r.URL.Path != Path && r.URL.Path != Path+"/" && r.URL.Path != "/":
		http.Error(w, "the gateway is at "+Path, http.StatusNotFound)
	case shareWithOrigin(w, r):
	default:
		return g.authenticate(w, r, readable)
	}
	return nil, expires
}

func retryLater(w http.ResponseWriter, status int, why string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, why, status)
}

func (h *httpHandler) route(c *client, expires time.Time, w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Authorization") // nothing further on needs it
	handler, id := c.stateless, r.Header.Get(sessionHeader)
	if id != "" && !isModern(r) {
		release, err := c.useSession(r.Context(), id)
		if err != nil {
			c.refuseSession(w, err)
			return
		}
		defer release()
		if r.Method == http.MethodDelete {
			c.deleteSession(w, r, id)
			return
		}
		handler = c.stateful
	}
	if r.Method == http.MethodPost {
		h.post(c, expires, handler, w, r)
	} else {
		mendHeaders(r.Header)
		c.stream(handler, w, r, expires) // a session has one GET stream at most
	}
}

func isModern(r *http.Request) bool { return r.Header.Get(versionHeader) >= modernProtocol }

func (h *httpHandler) post(c *client, expires time.Time, handler http.Handler, w http.ResponseWriter, r *http.Request) {
	g := h.gateway
	settings := g.settings.Load()
	tooMany := func(key string, limit int) {
		retryLater(w, http.StatusTooManyRequests, fmt.Sprintf("this client has its %s of %d in use", key, limit))
	}
	if !c.bodies.enter(settings.MaxRequests + spareRequests) {
		tooMany("max_requests", settings.MaxRequests)
		return
	}
	takesStreams := mendHeaders(r.Header)
	m, ok := h.read(w, r)
	c.bodies.leave()
	if !ok {
		return
	}

	count, key, limit := c.gaugeFor(m.method)
	if m.method != methodListen {
		g.busy.Add(1)
		defer g.busy.Add(-1)
	}
	if m.isRequest() {
		if h.stop.Err() != nil && !m.resumes() {
			w.Header().Set("Connection", "close")
			retryLater(w, http.StatusServiceUnavailable, "the gateway is stopping")
			return
		}
		if !count.enter(limit) {
			tooMany(key, limit)
			return
		}
		defer count.leave()
	}
	switch {
	case m.method == "initialize" && !isModern(r):
		handler = c.stateful
	case m.method == methodCall && isModern(r):
		declared := m.capabilities()
		if !c.checkParamHeaders(w, r, m, c.sharedView(declared)) {
			return
		}
		if req := c.directCall(r.Header, m, declared); req != nil {
			req.answerDirectly(r.Context(), w, m.id)
			return
		}
	}
	r.Header.Set(streamsHeader, strconv.FormatBool(takesStreams))
	if m.method == methodListen {
		c.stream(handler, w, r, expires)
		return
	} else if takesStreams {
		handler.ServeHTTP(w, r)
		return
	}
	plain := &unstreamed{ResponseWriter: w}
	handler.ServeHTTP(plain, r)
	plain.finish(m.members == nil)
}

// read takes in the body, and leaves it for the SDK to read again. If the body is bad,
// it answers the request.
func (h *httpHandler) read(w http.ResponseWriter, r *http.Request) (m message, ok bool) {
	limit := h.gateway.settings.Load().MaxRequestSize
	var body []byte
	err := error(&http.MaxBytesError{})
	if r.ContentLength <= int64(limit) {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the request is over the max_request_size of "+limit.String(), http.StatusRequestEntityTooLarge)
		return m, false
	} else if err != nil {
		http.Error(w, "the request did not arrive whole", http.StatusRequestTimeout)
		return m, false
	}
	body = bytes.TrimPrefix(body, byteOrderMark)
	m, err = parseMessage(body)
	if err != nil {
		writeJSON(w, http.StatusBadRequest, errorResponse(m.id, jsonrpc.CodeInvalidRequest, err.Error()))
		return m, false
	}
	if m.mend() {
		body = m.members.JSON()
	} else if m.members == nil && !isModern(r) { // only this revision lets the SDK take a batch
		r.Header.Set(versionHeader, "2025-03-26")
		body = mendBatch(body)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return m, true
}

// checkParamHeaders does what the SDK does only for tools that it holds. If the headers do
// not match the arguments, it answers the request and returns false.
func (c *client) checkParamHeaders(w http.ResponseWriter, r *http.Request, m message, view *view) bool {
	name := rawjson.Text(m.params.Get("name"))
	if name == readResult || !m.isRequest() {
		return true
	}
	tool := view.session().Peek(r.Context(), name, c.via()...)
	err := paramheader.Check(tool.InputSchema, m.params.Get("arguments"), r.Header)
	if err != nil {
		writeJSON(w, http.StatusBadRequest, errorResponse(m.id, mcp.CodeHeaderMismatch, err.Error()))
	}
	return err == nil
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have gone
}
