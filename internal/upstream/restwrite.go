package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/upstream/network"
)

// sendWrite sends a REST request that may change something. Such a request may have no body, and a
// server may act on its headers alone. So it counts as sent once a header is written.
func (t roundTripper) sendWrite(req *http.Request) (*http.Response, error) {
	x := t.exchange
	markSent := x.newUpload()
	// The exchange's end cancels ctx.
	ctx, cancel := context.WithCancelCause(req.Context())
	var isTraced, isConnected atomic.Bool
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { isTraced.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			if isConnected.Swap(true) && x.wasSent() { // after an HTTP/2 reset, net/http needs no GetBody to repeat a request without a body
				cancel(errCut)
			}
		},
		WroteHeaderField: func(string, []string) { markSent() },
	}))
	// Over HTTP/1, net/http repeats a request that has one of these headers in this spelling.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values := req.Header[name]; values != nil {
			req.Header[strings.ToLower(name)] = values
			delete(req.Header, name)
		}
	}
	if len(x.body) > 0 {
		watchBody(req, x)
	}
	resp, err := t.transport().RoundTrip(req)
	// An embedder's RoundTripper may report nothing, and a cancelled request may yet be written.
	if err != nil && !errors.Is(err, network.ErrRefused) && (!isTraced.Load() && len(x.body) == 0 || isConnected.Load() && ctx.Err() != nil) {
		markSent()
	}
	if err != nil && errors.Is(context.Cause(ctx), errCut) {
		err = errCut
	}
	return resp, err
}
