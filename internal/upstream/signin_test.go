package upstream

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// A provider gives one token, and counts how often that is rejected.
type provider struct {
	rejections atomic.Int32
	// before, unless nil, runs first, and may fail.
	before func() error
}

func (p *provider) Token(context.Context, auth.Server, auth.Account) (auth.Token, error) {
	if p.before != nil {
		if err := p.before(); err != nil {
			return auth.Token{}, err
		}
	}
	return auth.Token{Value: auth.NewSecret("a-good-token")}, nil
}

func (p *provider) Invalidate(context.Context, auth.Server, auth.Account, auth.Token) error {
	p.rejections.Add(1)
	return nil
}

// intercept lets handle answer the requests whose method and body hold text.
func (f *fixture) intercept(text string, handle http.HandlerFunc) {
	next := f.http.Config.Handler
	f.http.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, _ := io.ReadAll(io.LimitReader(r.Body, 1024))
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		if strings.Contains(r.Method+" "+string(start), text) {
			handle(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func TestARefusedSideStreamSpendsNoRefresh(t *testing.T) {
	f, tokens := serve(t, "http legacy side"), &provider{}
	f.endpoint.Tokens = tokens
	refused := make(chan bool, 100)
	f.intercept("GET ", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized); refused <- true })
	f.works(f.client())
	if _, _ = <-refused, <-refused; tokens.rejections.Load() != 0 {
		t.Errorf("the token was rejected %d times", tokens.rejections.Load())
	}
}

func TestTheSideStreamOutlastsAnIssuersOutage(t *testing.T) {
	f := serve(t, "http legacy side")
	var asked atomic.Int32
	f.endpoint.Tokens = &provider{before: func() error {
		if asked.Load() == 1 && asked.Add(1) == 2 {
			return fault.New(fault.Transport, "the issuer is down")
		}
		return nil
	}}
	connected, opened := make(chan bool), make(chan bool, 100)
	f.intercept("GET ", func(w http.ResponseWriter, _ *http.Request) {
		<-connected
		asked.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		opened <- true
	})
	f.works(f.client())
	close(connected)
	_, _ = <-opened, <-opened
}

func TestAnUnauthorizedProbeFallsBack(t *testing.T) {
	f := serve(t, "http legacy discover=401")
	f.works(f.client())

	f, tokens := serve(t, "http token=another"), &provider{}
	f.endpoint.Tokens = tokens
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	if f.fails(err, fault.Authorization, false, "rejected"); tokens.rejections.Load() != 1 {
		t.Errorf("the token was rejected %d times", tokens.rejections.Load())
	}
}

func TestA401DuringAnUploadIsARefusal(t *testing.T) {
	f, tokens := serve(t, "http"), &provider{}
	drained := make(chan bool)
	tokens.before = func() error {
		if tokens.rejections.Load() == 0 {
			return nil
		}
		<-drained
		return fault.New(fault.Transport, "the issuer is down")
	}
	f.endpoint.Tokens = tokens
	f.intercept("tools/call", func(w http.ResponseWriter, r *http.Request) {
		defer close(drained)
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.WriteHeader(http.StatusUnauthorized)
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	})
	_, err := call(t.Context(), f.client(), "echo", fmt.Sprintf(`{"title":%q}`, strings.Repeat("a", 16<<20)))
	f.fails(err, fault.Transport, false, "the issuer is down")
}

func TestASlowTokenIsNotASilentServer(t *testing.T) {
	f := serve(t, "http")
	f.endpoint.ConnectTimeout = time.Millisecond
	f.endpoint.Tokens = &provider{before: func() error {
		time.Sleep(20 * time.Millisecond)
		return fault.New(fault.Timeout, "the program did not end")
	}}
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Timeout, false, "the program did not end")
}

func TestAServerThatKnowsNoModesOfElicitation(t *testing.T) {
	for protocol, want := range map[string]int32{"": 1, "2025-06-18": 0} {
		f := serve(t, "http legacy discover=400")
		f.endpoint.Protocol = protocol
		var refused atomic.Int32
		f.intercept(`"form":{}`, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Mcp-Method") != "server/discover" {
				refused.Add(1)
			}
			status(http.StatusBadRequest)(w, r)
		})
		if f.works(f.client()); refused.Load() != want || mcptest.Count(f.journal, "initialize") != 1 {
			t.Errorf("protocol %q: %d handshakes were refused", protocol, refused.Load())
		}
	}
}

func TestAPageThatMustBeVisitedIsNamedWhole(t *testing.T) {
	f, page := serve(t, "http legacy"), "https://pay.example/"+strings.Repeat("a", 600)
	f.intercept("tools/call", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32042,"message":"Pay.","data":{"elicitations":[{"mode":"url","url":%q}]}}}`, page)
	})
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.ToolError, true, page)
}
