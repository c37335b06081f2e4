package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// A script is an HTTP+SSE server whose every byte a test decides.
type script struct {
	*fixture
	opening string
	// onCall handles the first tools/call. Later ones are answered.
	onCall func(w http.ResponseWriter, r *http.Request, id string)

	events               atomic.Pointer[chan string] // of the newest stream
	streams, open, calls atomic.Int32
}

func scripted(t *testing.T) *script {
	s := &script{fixture: serve(t, "http"), opening: "event: endpoint\ndata: /messages?session=1\n\n"}
	s.http.Config.Handler, s.endpoint.Type = s, config.TypeSSE
	return s
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		s.stream(w, r)
		return
	}
	var msg struct {
		ID     json.RawMessage
		Method string
	}
	body, _ := io.ReadAll(r.Body)
	switch _ = json.Unmarshal(body, &msg); {
	case r.URL.Path != "/messages":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case msg.Method == "tools/call" && s.calls.Add(1) == 1 && s.onCall != nil:
		s.onCall(w, r, string(msg.ID))
	case msg.ID != nil:
		s.emit(answerTo(string(msg.ID)) + "\n\n")
	}
}

func (s *script) stream(w http.ResponseWriter, r *http.Request) {
	events := make(chan string)
	s.events.Store(&events)
	s.streams.Add(1)
	s.open.Add(1)
	defer s.open.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for text := s.opening; text != ""; {
		fmt.Fprint(w, text)
		_ = http.NewResponseController(w).Flush()
		select {
		case text = <-events:
		case <-r.Context().Done():
			return
		}
	}
}

// emit writes text to the newest stream, or ends that if text is "".
func (s *script) emit(text string) { *s.events.Load() <- text }

// answerTo returns an event, less its end, that will do for any request.
func answerTo(id string) string {
	return `data: {"jsonrpc":"2.0","id":` + id + `,"result":{"protocolVersion":"2024-11-05","capabilities":{},"content":[]}}`
}

func (s *script) call(c *Client) error {
	_, err := c.CallTool(s.Context(), &Caller{}, &Tool{Name: "any"}, json.RawMessage("{}"))
	return err
}

func TestWhatBecomesOfACallOverSSE(t *testing.T) {
	// Each is what the server does with the call: a status, or a step of those below.
	for steps, want := range map[string]struct {
		kind           fault.Kind
		text           string
		posts, streams int32 // once another call has followed
	}{
		"202 end":                 {fault.OutcomeUnknown, "event stream ended", 2, 2},
		"end 202":                 {fault.OutcomeUnknown, "event stream ended", 2, 2},
		"end hang":                {fault.OutcomeUnknown, "event stream ended", 2, 2},
		"202 half end":            {fault.OutcomeUnknown, "event stream ended", 2, 2},
		"drop":                    {fault.OutcomeUnknown, "connection failed", 2, 1},
		"502":                     {fault.OutcomeUnknown, "HTTP 502", 2, 1},
		"303":                     {fault.OutcomeUnknown, "does not say where to", 2, 1},
		"202 damaged":             {fault.OutcomeUnknown, "not valid JSON-RPC", 2, 1},
		"202 endless":             {fault.Limit, "max_message_size", 2, 2},
		"202 large":               {fault.Limit, "max_message_size", 2, 1},
		"202 large-id-last":       {fault.Limit, "max_message_size", 2, 1},
		"202 large-notice answer": {"", "", 2, 1},
		"413":                     {fault.Protocol, "HTTP 413", 2, 1},
		"429":                     {fault.Capacity, "HTTP 429", 2, 1},
		"404":                     {"", "", 3, 2},
		"end 404":                 {"", "", 3, 2},
		"answer hang":             {"", "", 2, 1},
		"202 answer hang":         {"", "", 2, 1},
		"202 noise answer":        {"", "", 2, 1},
		"202 unfinished end":      {"", "", 2, 2},
		"202 endpoint answer":     {"", "", 2, 1},
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			s := scripted(t)
			s.onCall = func(w http.ResponseWriter, r *http.Request, id string) {
				events := map[string]string{
					"end": "", "answer": answerTo(id) + "\r\n\r\n", "unfinished": answerTo(id), "half": answerTo(id)[:50],
					"damaged":       `data: {"jsonrpc":"2.0","id":` + id + `,"error":7}` + "\n\n",
					"endless":       "data: " + strings.Repeat("a", 2<<20),
					"large":         `data: {"jsonrpc":"2.0","id":` + id + `,"result":{"text":"` + strings.Repeat("a", 2<<20) + `"}}` + "\n\n",
					"large-id-last": `data: {"result":{"text":"` + strings.Repeat("a", 2<<20) + `"},` + "\r\ndata: " + `"id":` + id + "}\r\nid: 7\r\n\r\n",
					"large-notice":  `data: {"method":"x","params":{"text":"` + strings.Repeat("a", 2<<20) + `"},"id":` + id + "}\n\n",
					"noise":         ": ping\n\nevent: ping\ndata: {}\n\ndata: hello\n\ndata:\n\n" + answerTo(`"other"`) + "\n\n",
					"endpoint":      "event: endpoint\ndata: /elsewhere\n\n",
				}
				for step := range strings.FieldsSeq(steps) {
					var code int
					if text, ok := events[step]; ok {
						s.emit(text)
					} else if _, err := fmt.Sscan(step, &code); err == nil {
						w.WriteHeader(code)
						_ = http.NewResponseController(w).Flush()
					} else if step == "drop" {
						panic(http.ErrAbortHandler)
					} else {
						<-r.Context().Done()
					}
				}
			}
			c := s.client()
			if err := s.call(c); want.kind != "" {
				s.fails(err, want.kind, !want.kind.Retryable(), want.text)
			} else if err != nil {
				t.Error(err)
			}
			if strings.HasSuffix(steps, " end") {
				s.eventually("the session leaves the pool", func() bool { return !connected(c) })
			}
			if err := s.call(c); err != nil || s.calls.Load() != want.posts || s.streams.Load() != want.streams {
				t.Errorf("after the next call: %d posts on %d streams, %v", s.calls.Load(), s.streams.Load(), err)
			}
			c.pool.Close()
			s.eventually("every stream is closed", func() bool { return s.open.Load() == 0 })
		})
	}
}

func TestAnAnsweredCallIsNotRepeatedForALate401(t *testing.T) {
	s, tokens, answered := scripted(t), &provider{}, make(chan struct{})
	s.endpoint.Tokens = tokens
	s.onCall = func(w http.ResponseWriter, _ *http.Request, id string) {
		s.emit(answerTo(id) + "\n\n")
		<-answered
		w.WriteHeader(http.StatusUnauthorized)
	}
	err := s.call(s.client())
	close(answered)
	if time.Sleep(2 * linger); err != nil || s.calls.Load() != 1 {
		t.Errorf("%d posts, %v", s.calls.Load(), err)
	}
}

func TestTheEndpointIsBoundToTheOrigin(t *testing.T) {
	other := serve(t, "http sse")
	for _, transport := range []string{config.TypeSSE, ""} {
		for _, named := range []string{other.http.URL, "//" + other.http.Listener.Addr().String(), "https://SELF", "http://ada@SELF", "http://%zz"} {
			s := scripted(t)
			s.endpoint.Type, s.endpoint.Tokens = transport, &provider{}
			named = strings.Replace(named, "SELF", s.http.Listener.Addr().String(), 1)
			s.opening = "event: endpoint\ndata: " + named + "/a-good-token?session=1\n\n"
			s.fails(s.call(s.client()), fault.Protocol, false, `sent to "`+named+`/[REDACTED]", which is not on the origin of its url`)
			s.eventually("the stream is closed", func() bool { return s.open.Load() == 0 })
		}
	}
	for _, request := range []string{"GET ", "tools/call"} {
		s := scripted(t)
		s.intercept(request, http.RedirectHandler(other.http.URL, http.StatusTemporaryRedirect).ServeHTTP)
		s.fails(s.call(s.client()), fault.Protocol, false, "redirects to "+other.http.URL)
	}
	other.saw(0, "GET")
	other.saw(0, "POST")

	f := serve(t, "http sse redirect=/moved")
	f.endpoint.Type = config.TypeSSE
	f.works(f.client())
}

func FuzzResolveEndpoint(f *testing.F) {
	for _, seed := range []string{
		"?s=1", "m", " /m ", "HTTPS://API.example:443/m", "//b.example", "https:m", `/\b.example`, "///b.example", "/.//b.example",
		"https://api.example@b.example", "https://api.example.b.example", "https://apİ.example", "http://api.example",
	} {
		f.Add(seed)
	}
	server := &url.URL{Scheme: "https", Host: "api.example", Path: "/v1/sse"}
	f.Fuzz(func(t *testing.T, named string) {
		address, ok := resolveEndpoint(server, named)
		if u, err := url.Parse(address); ok && err == nil && (u.Scheme != server.Scheme || u.Host != server.Host || u.User != nil) {
			t.Errorf("%q leads to %q", named, address)
		}
	})
}

func TestHowAnSSEStreamMayOpen(t *testing.T) {
	for _, opening := range []string{
		"\uFEFFevent:endpoint\r\ndata:messages\r\n\r\n",
		": hello\n\nretry: 10\n\nevent: ping\ndata: 1\n\ndata: http://SELF/messages\nevent: endpoint\n\n",
	} {
		s := scripted(t)
		s.opening = strings.Replace(opening, "SELF", s.http.Listener.Addr().String(), 1)
		if err := s.call(s.client()); err != nil {
			t.Errorf("%q: %v", opening, err)
		}
	}
	for how, want := range map[string]struct {
		kind fault.Kind
		text string
	}{
		"":            {fault.Transport, "ended before it named an endpoint"},
		": silence\n": {fault.Timeout, "connect_timeout of 500ms"},
	} {
		s := scripted(t)
		s.opening, s.endpoint.ConnectTimeout = how, 500*time.Millisecond
		s.fails(s.call(s.client()), want.kind, false, want.text)
		s.eventually("the stream is closed", func() bool { return s.open.Load() == 0 })
	}

	s := scripted(t)
	s.intercept("GET ", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	s.fails(s.call(s.client()), fault.Protocol, false, `"text/html", not with an event stream`)

	f := serve(t, "http")
	f.endpoint.Type = config.TypeSSE
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, `set type = "http"`)
	f.saw(0, "POST")
}

func TestA401OverSSEIsRetriedOnce(t *testing.T) {
	for _, request := range []string{"GET ", "tools/call"} {
		for _, refusals := range []int32{1, 2} {
			f, tokens := serve(t, "http sse token=a-good-token"), &provider{}
			f.endpoint.Type, f.endpoint.Tokens = config.TypeSSE, tokens
			var tries atomic.Int32
			next := f.http.Config.Handler
			f.intercept(request, func(w http.ResponseWriter, r *http.Request) {
				if tries.Add(1) > refusals {
					next.ServeHTTP(w, r)
				} else {
					http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
				}
			})
			got, err := call(t.Context(), f.client(), "echo", `{"title":"a-good-token"}`)
			if refusals == 2 {
				f.fails(err, fault.Authorization, false, "Bearer [REDACTED]")
			} else if err != nil || !strings.Contains(got, "[REDACTED]") {
				t.Errorf("got %s, %v", got, err)
			}
			if f.saw(int(2-refusals), "tools/call"); tries.Load() != 2 || tokens.rejections.Load() != 1 {
				t.Errorf("%s: %d tries and %d rejections", request, tries.Load(), tokens.rejections.Load())
			}
		}
	}
}

func TestTheEndOfAnSSEStreamDropsTheCatalogue(t *testing.T) {
	f := serve(t, "http sse")
	c := f.pool(olderProtocol, policies.Pool{})("ann")
	f.works(c)
	f.http.CloseClientConnections()
	f.eventually("the session leaves the pool", func() bool { return !connected(c) })
	c.pool.opts.Transport.(*network.Transport).CloseIdleConnections()
	f.works(c)
	f.saw(2, "tools/list first")
	f.saw(2, "GET")
}

func TestSSEIsFoundOutOnceAndRemembered(t *testing.T) {
	for _, code := range []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed} {
		for _, protocol := range []string{"", "2024-11-05"} {
			f := serve(t, "http sse")
			f.endpoint.Protocol = protocol
			var refused atomic.Int32
			next := f.http.Config.Handler
			f.intercept("POST ", func(w http.ResponseWriter, r *http.Request) {
				if r.URL.RawQuery != "" {
					next.ServeHTTP(w, r)
					return
				}
				refused.Add(1)
				w.WriteHeader(code)
			})
			f.works(f.client())
			probes := refused.Swap(0)
			if f.works(f.client()); probes == 0 || refused.Load() != 0 {
				t.Errorf("HTTP %d, protocol %q: %d probes, and then %d", code, protocol, probes, refused.Load())
			}
			f.saw(2, "POST tools/call "+protocol)
		}
	}
}

func TestAServerThatChangesItsTransportIsNoticed(t *testing.T) {
	for words, wasSSE := range map[string]bool{"http": true, "http legacy": true, "http sse": false} {
		f := serve(t, words)
		c := f.client()
		c.era.Store(era{Found: time.Now(), SSE: wasSSE})
		f.works(c)
		if known, _ := c.era.Load(); known.SSE == wasSSE {
			t.Errorf("%s is remembered as %+v", words, known)
		}
	}
}

func TestTheFallbackLeavesOtherErrorsAlone(t *testing.T) {
	const modern = `{"jsonrpc":"2.0","id":null,"error":{"code":-32020,"message":"no"}}`
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		transport, path string
		post            int
		body            string
		get             http.HandlerFunc // nil if there must be none
		kind            fault.Kind
		text            string
	}{
		"a wrong path":        {"", "", 404, "gone", status(500), fault.Protocol, "Not Found: gone) / " + streamableHint},
		"a web page":          {"", "", 405, "", status(200), fault.Protocol, "HTTP 405"},
		"a silent stream":     {"", "", 400, "no tenant", silent, fault.Protocol, "no tenant"},
		"a reason, at /sse":   {"", "/sse", 400, "no tenant", status(401), fault.Protocol, "no tenant"},
		"an outage":           {"", "", 503, "", nil, fault.Transport, "HTTP 503"},
		"no credentials":      {"", "", 401, "", nil, fault.NotEnabled, "HTTP 401"},
		"a modern refusal":    {"", "", 400, modern, nil, fault.Protocol, "-32020"},
		"an unknown method":   {"", "", 404, strings.Replace(modern, "-32020", "-32601", 1), nil, fault.Protocol, "-32601"},
		"a given type":        {"http", "/sse", 405, "", nil, fault.Protocol, `set type = "sse"`},
		"a guarded stream":    {"", "", 405, "", status(401), fault.NotEnabled, "needs credentials"},
		"an outage, at /sse/": {"", "/sse/", 405, "", status(503), fault.Transport, "HTTP 503"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := serve(t, "http")
			f.endpoint.Type, f.endpoint.URL, f.endpoint.ConnectTimeout = c.transport, f.http.URL+c.path, 4*time.Second
			f.intercept("POST ", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.post) })
			f.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
				if c.get == nil {
					t.Error("the older transport was tried")
					return
				}
				c.get(w, r)
			})
			_, err := call(t.Context(), f.client(), "echo", `{}`)
			f.fails(err, c.kind, false, c.text)
		})
	}
}

func TestCloseEndsTheWaitForAnEndpoint(t *testing.T) {
	s := scripted(t)
	s.opening = ": silence\n"
	c, ended := s.client(), make(chan error)
	go func() {
		_, err := c.ReadResource(context.Background(), &Caller{}, "test://any")
		ended <- err
	}()
	s.eventually("the stream is open", func() bool { return s.open.Load() == 1 })
	c.pool.Close()
	if err := <-ended; !errors.Is(err, fault.Cancelled) {
		t.Errorf("got %v", err)
	}
}

func TestTheTypeIsPartOfTheKey(t *testing.T) {
	f := serve(t, "http sse")
	f.works(f.client())
	f.endpoint.Type = "http" // so nothing that was remembered applies
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, "HTTP 400")
}

func TestALookalikeHostIsAnotherOrigin(t *testing.T) {
	server := &url.URL{Scheme: "https", Host: "api.example"}
	for named, want := range map[string]bool{"https://API.example:443/m": true, "https://apİ.example/m": false} {
		if _, ok := resolveEndpoint(server, named); ok != want {
			t.Errorf("%s: accepted = %v", named, ok)
		}
	}
}

func TestAnSSEServerThatTakesAPostForAGet(t *testing.T) {
	s := scripted(t)
	s.endpoint.Type = ""
	s.intercept("POST ", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/messages" {
			s.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		writeEvents(w, s.opening)
		<-r.Context().Done()
	})
	if err := s.call(s.client()); err != nil {
		t.Error(err)
	}
}
