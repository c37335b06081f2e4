package gateway

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// This file keeps a response open while it is silent, and ends it if its client stops reading.

// A timedWriter has a deadline only while it writes. One deadline for a whole response would
// cut streams short. Over HTTP/2, a deadline that passes ends even a stream that is only silent.
type timedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w *timedWriter) startDeadline() { _ = w.control.SetWriteDeadline(time.Now().Add(writeTimeout)) }
func (w *timedWriter) liftDeadline()  { _ = w.control.SetWriteDeadline(time.Time{}) }

func (w *timedWriter) Write(data []byte) (int, error) {
	w.startDeadline()
	defer w.liftDeadline()
	return w.ResponseWriter.Write(data)
}

// FlushError is what an [http.ResponseController] calls to flush.
func (w *timedWriter) FlushError() error {
	w.startDeadline()
	defer w.liftDeadline()
	return w.control.Flush()
}

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A keepAlive writes the comments that keep proxies and clients from giving up on a silent stream.
type keepAlive struct {
	mu      sync.Mutex // held for each write to the response, until stop
	timer   *time.Timer
	stopped bool
}

// start calls before, with mu held, ahead of each comment.
func (k *keepAlive) start(w http.ResponseWriter, before func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.timer = time.AfterFunc(mcp.DefaultStreamKeepAlive, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if !k.stopped {
			before()
			fmt.Fprint(w, ":\n\n")
			_ = http.NewResponseController(w).Flush() // a failure ends the request's context
			k.timer.Reset(mcp.DefaultStreamKeepAlive)
		}
	})
}

// stop ends the comments, after which the response is the caller's to write.
func (k *keepAlive) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopped = true
	k.timer.Stop()
}

// A pendingAnswer is sent as JSON if it comes soon. Otherwise it becomes a stream.
type pendingAnswer struct {
	keepAlive
	w         http.ResponseWriter
	streaming bool
}

func awaitAnswer(w http.ResponseWriter) *pendingAnswer {
	a := &pendingAnswer{w: w}
	a.start(w, func() {
		a.streaming = true
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-cache, no-transform")
		w.Header().Set("X-Accel-Buffering", "no")
	})
	return a
}

// send takes a message that is on one line.
func (a *pendingAnswer) send(status int, message []byte) {
	a.stop()
	if a.streaming {
		fmt.Fprintf(a.w, "event: message\ndata: %s\n\n", message)
	} else {
		writeJSON(a.w, status, message)
	}
}

// A keptStream is a stored session's response. The SDK writes comments only behind its own handler.
type keptStream struct {
	http.ResponseWriter
	keepAlive
	opened func() // is called after each write, unless it is nil

	isRefusal bool
}

func (k *keptStream) WriteHeader(status int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.isRefusal = status != http.StatusOK
	k.ResponseWriter.WriteHeader(status)
}

func (k *keptStream) Write(data []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.opened != nil && !k.isRefusal {
		defer k.opened()
	}
	return k.ResponseWriter.Write(data)
}

func (k *keptStream) Flush() {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = http.NewResponseController(k.ResponseWriter).Flush() // the client may have gone
}
