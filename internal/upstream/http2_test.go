package upstream

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
)

// resetEachRequest speaks just enough HTTP/2 to take a request whole, and then
// reset its stream with the code that net/http takes as leave to send it again.
func resetEachRequest(conn *tls.Conn, taken *atomic.Int32) {
	const (
		preface                       = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
		headersFrame, resetFrame      = 1, 3
		settingsFrame                 = 4
		endStream, protocolErrorValue = 1, 1
	)
	_, _ = io.CopyN(io.Discard, conn, int64(len(preface)))
	_, _ = conn.Write([]byte{0, 0, 0, settingsFrame, 0, 0, 0, 0, 0})
	for header := make([]byte, 9); ; {
		if _, err := io.ReadFull(conn, header); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(header[1])<<8|int64(header[2]))
		if header[3] <= headersFrame && header[4]&endStream != 0 {
			if taken.Add(1) > 1 {
				return
			}
			_, _ = conn.Write(append(append([]byte{0, 0, 4, resetFrame, 0}, header[5:]...), 0, 0, 0, protocolErrorValue))
		}
	}
}

func startResetting(taken *atomic.Int32) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { resetEachRequest(conn, taken) },
	}
	server.StartTLS()
	return server
}

func TestAnHTTP2ResetDoesNotRepeatACall(t *testing.T) {
	var taken atomic.Int32
	server := startResetting(&taken)
	defer server.Close()

	origin, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	client := &Client{pool: &Pool{opts: Options{Transport: server.Client().Transport}}, log: slog.New(slog.DiscardHandler)}
	h := &httpClient{Client: client, session: newSession(client), origin: origin}
	x := &exchange{request: request{from: &Caller{}}, body: []byte("{}")}
	if resp, err := h.post(t.Context(), x, server.URL); err == nil {
		_ = resp.Body.Close()
	}
	if sent := x.wasSent(); !sent || taken.Load() != 1 {
		t.Errorf("the server took it %d times; sent = %v", taken.Load(), sent)
	}
}
