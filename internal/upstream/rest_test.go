package upstream

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// serveREST starts an API at /v2.
func serveREST(t *testing.T, handler http.HandlerFunc) *fixture {
	f := serve(t, "http")
	f.http.Config.Handler = handler
	f.endpoint.Type, f.endpoint.URL = config.TypeREST, f.http.URL+"/v2"
	return f
}

func eachWrite(t *testing.T, test func(t *testing.T, tool, arguments string)) {
	for _, tool := range []string{"post", "put", "patch", "delete"} {
		for _, more := range []string{``, `,"body":{"a":1}`, `,"headers":{"Idempotency-Key":"1"}`, `,"body":"a","headers":{"X-Idempotency-Key":"1"}`} {
			t.Run(tool+more, func(t *testing.T) { test(t, tool, `{"path":"/x"`+more+`}`) })
		}
	}
}

func TestAnHTTP2ResetDoesNotRepeatARESTWrite(t *testing.T) {
	eachWrite(t, func(t *testing.T, tool, arguments string) {
		var taken atomic.Int32
		server := startResetting(&taken)
		defer server.Close()
		f := serveREST(t, nil)
		f.endpoint.URL = server.URL
		c := f.client()
		c.pool.opts.Transport = server.Client().Transport
		_, err := call(t.Context(), c, tool, arguments)
		f.fails(err, fault.OutcomeUnknown, true, "")
		server.CloseClientConnections()
		if taken.Load() != 1 {
			t.Errorf("the server took it %d times", taken.Load())
		}
	})
}

func TestARESTWriteThatIsCutOnAReusedConnectionIsNotRepeated(t *testing.T) {
	eachWrite(t, func(t *testing.T, tool, arguments string) {
		var writes atomic.Int32
		f := serveREST(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				return
			}
			if r.ContentLength < 0 {
				t.Error("the request has no length")
			}
			_, _ = io.Copy(io.Discard, r.Body)
			writes.Add(1)
			panic(http.ErrAbortHandler)
		})
		c := f.client()
		if _, err := call(t.Context(), c, "get", `{"path":"/"}`); err != nil {
			t.Fatal(err)
		}
		_, err := call(t.Context(), c, tool, arguments)
		f.fails(err, fault.OutcomeUnknown, true, "")
		if writes.Load() != 1 {
			t.Errorf("the server took it %d times", writes.Load())
		}
	})
}

type failingTransport struct{}

func (failingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("who knows")
}

func TestOnlyARESTWriteThatMayHaveLeftIsUnknown(t *testing.T) {
	f := serveREST(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f.endpoint.ToolTimeout = 300 * time.Millisecond
	c, embedded := f.client(), f.client()
	del := func(c *Client, tool string) error {
		_, err := c.CallTool(t.Context(), &Caller{}, &Tool{Name: tool}, []byte(`{"path":"/x"}`))
		return err
	}
	f.fails(del(c, "get"), fault.Timeout, false, "tool_timeout")
	f.fails(del(c, "delete"), fault.OutcomeUnknown, true, "tool_timeout")
	embedded.pool.opts.Transport = failingTransport{}
	f.fails(del(embedded, "delete"), fault.OutcomeUnknown, true, "who knows")
	f.http.Close()
	f.fails(del(c, "delete"), fault.Transport, false, "check the server's url")
}

func TestA401DuringARESTUploadIsARefusal(t *testing.T) {
	drained, tokens := make(chan bool), &provider{}
	f := serveREST(t, func(w http.ResponseWriter, r *http.Request) {
		defer close(drained)
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.WriteHeader(http.StatusUnauthorized)
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	})
	tokens.before = func() error {
		if tokens.rejections.Load() == 0 {
			return nil
		}
		<-drained
		return fault.New(fault.Transport, "the issuer is down")
	}
	f.endpoint.Tokens, f.endpoint.MaxMessageSize = tokens, 32<<20
	_, err := call(t.Context(), f.client(), "put", fmt.Sprintf(`{"path":"/x","body":%q}`, strings.Repeat("a", 16<<20)))
	f.fails(err, fault.Transport, false, "the issuer is down")
}

func TestRESTRedirectsStayUnderTheURL(t *testing.T) {
	var arrived atomic.Value
	f := serveREST(t, func(w http.ResponseWriter, r *http.Request) {
		status := 0
		if _, err := fmt.Sscanf(r.URL.Path, "/v2/%d", &status); err != nil {
			body, _ := io.ReadAll(r.Body)
			arrived.Store(r.Method + " " + r.RequestURI + string(body))
			return
		}
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(status)
	})
	f.endpoint.URL += "?key=own"
	c := f.client()
	for _, test := range []struct{ tool, status, to, want string }{
		{"get", "302", "/v2/x?key=other&a=1", "GET /v2/x?key=own&a=1"},
		{"get", "301", "x?_method=DELETE", "GET /v2/x?key=own"},
		{"put", "308", "x", "PUT /v2/x?key=own"},
		{"post", "303", "x", ""}, {"delete", "302", "x", ""},
		{"get", "302", "/v2x", ""}, {"get", "302", "../x", ""}, {"get", "302", "/v2/%2e%2e/x", ""}, {"put", "307", "/v2/..;/x", ""},
		{"get", "302", strings.Replace(f.http.URL, "127.0.0.1", "localhost", 1) + "/v2/x", ""}, {"get", "302", "http://[", ""},
	} {
		arrived.Store("")
		result, err := call(t.Context(), c, test.tool, fmt.Sprintf(`{"path":%q,"query":{"to":%q}}`, test.status, test.to))
		if err != nil || arrived.Load() != test.want || strings.Contains(result, "was not followed") != (test.want == "") {
			t.Errorf("%v: %q arrived: %s, %v", test, arrived.Load(), result, err)
		}
	}
}

func TestARESTResponseIsBoundedOnceItIsDecompressed(t *testing.T) {
	f := serveREST(t, func(w http.ResponseWriter, r *http.Request) {
		size := 0
		_, _ = fmt.Sscanf(r.URL.Path, "/v2/%d", &size)
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", r.URL.Query().Get("as"))
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(bytes.Repeat([]byte("a"), size))
		_ = packed.Close()
	})
	c := f.client()
	for _, coding := range []string{"gzip", "x-gzip"} { // net/http undoes only the first
		if result, err := call(t.Context(), c, "get", `{"path":"3?as=`+coding+`"}`); err != nil || !strings.Contains(result, `"body":"aaa"`) {
			t.Errorf("%s: %s, %v", coding, result, err)
		}
		_, err := call(t.Context(), c, "post", `{"path":"1048577?as=`+coding+`"}`)
		f.fails(err, fault.Limit, true, "max_message_size")
	}
	_, err := call(t.Context(), c, "get", `{"path":"3?as=br"}`)
	f.fails(err, fault.Protocol, false, "Content-Encoding")
}
