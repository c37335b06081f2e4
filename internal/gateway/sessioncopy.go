package gateway

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A sessionCopy is a stored session as one replica serves it.
type sessionCopy struct {
	client *client
	store  *roaming
	key    sessionKey
	tag    string // is in the id of each of its questions, and no other copy has it

	transport *taggedTransport
	session   *mcp.ServerSession

	open, streams atomic.Int64 // HTTP requests, and the GET streams among them
	// changes counts the times that the record may have changed, and applied those that the copy has caught up with.
	changes, applied atomic.Int64
	record           atomic.Pointer[sessionRecord] // as it was last read
	queued           atomic.Bool                   // for a refresh in the background

	refreshing  sync.Mutex
	read        time.Time // when the last refresh began
	subscribing sync.Mutex
}

// addHolder names the copy in the record. No answer is stored for a copy that never was.
func (s *sessionCopy) addHolder(record *sessionRecord) error {
	if !slices.Contains(record.Holders, s.tag) {
		record.Holders = lastOf(256, append(record.Holders, s.tag))
	}
	return nil
}

func (s *sessionCopy) connect(record *sessionRecord) (err error) {
	record.Capabilities.RootsV2, record.Forwarded = record.Roots, nil
	s.record.Store(record)
	s.transport = newTaggedTransport(s.key.id, s.tag)
	s.session, err = s.client.server.Connect(context.WithoutCancel(s.client.ctx), s.transport, &mcp.ServerSessionOptions{State: &mcp.ServerSessionState{
		InitializeParams:          &mcp.InitializeParams{ProtocolVersion: record.Protocol, Capabilities: record.Capabilities, ClientInfo: &mcp.Implementation{Name: record.Program}},
		NegotiatedProtocolVersion: record.Protocol,
	}})
	return err
}

// isDue reports whether the record may have changed, or expires sooner than keep from now.
func (s *sessionCopy) isDue(keep time.Duration) bool {
	return s.changes.Load() != s.applied.Load() || time.Until(s.record.Load().Expires) < keep
}

// refresh brings in all that was published before since, and has the session last for keep at least.
func (s *sessionCopy) refresh(ctx context.Context, keep time.Duration, since time.Time) error {
	isHeard := func() bool { return !s.store.heard.Load().Before(since) }
	if isHeard() && !s.isDue(keep) {
		return nil
	}
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if (isHeard() || s.read.After(since)) && !s.isDue(keep) {
		return nil
	}
	began, changes := time.Now(), s.changes.Load()
	record, err := s.store.update(ctx, s.key, func(record *sessionRecord) error {
		s.apply(*record) // before the messages go, since the outcome of a write may be lost
		record.Forwarded = slices.DeleteFunc(record.Forwarded, func(l forwardedMessage) bool { return l.To == s.tag })
		return s.addHolder(record)
	})
	if err == nil && time.Until(record.Expires) < keep {
		until := time.Now().Add(keep + record.slack())
		if err = s.store.renew(ctx, s.key, record, until); err == nil {
			renewed := *s.record.Load()
			renewed.Expires = until
			s.record.Store(&renewed)
		}
	}
	if err == nil {
		s.read = began
		s.applied.Store(changes)
		go s.subscribe()
	} else if errors.Is(err, errNoSession) {
		s.client.sessions.end(s.key.id)
	}
	return err
}

// apply acts on what is new in the record. s.refreshing is held.
func (s *sessionCopy) apply(record sessionRecord) {
	last := s.record.Load()
	if record.RootChanges != last.RootChanges {
		s.forgetRoots()
	}
	for _, l := range record.Forwarded {
		if l.Number > last.LastForwarded && (l.To == s.tag || l.To == "" && l.From != s.tag) {
			s.transport.deliver(l.Message)
		}
	}
	record.Forwarded, record.Holders = nil, nil
	s.record.Store(&record)
}

func (s *sessionCopy) forgetRoots() {
	if s.record.Load().Roots != nil {
		s.client.peerOf(s.session).forgetRoots()
	}
}

func (s *sessionCopy) publish(ctx context.Context, change func(*sessionRecord)) error {
	const spare = 1 << 20 // for what waits beside an answer of the largest size
	limit := int(s.client.gateway.settings.Load().MaxRequestSize) + spare
	return s.store.publish(ctx, s.key, func(record *sessionRecord) error {
		record.Forwarded = slices.DeleteFunc(record.Forwarded, func(l forwardedMessage) bool { return time.Now().After(l.Expires) })
		before := record.size()
		if change(record); record.size() > max(before, limit) {
			return errSessionFull
		}
		return nil
	})
}

// serve answers a request, unless it returns an error. body is nil unless the request is a POST.
func (s *sessionCopy) serve(w http.ResponseWriter, r *http.Request, body []byte) error {
	s.open.Add(1)
	defer s.open.Add(-1)
	messages := [][]byte{body}
	if trimmed := bytes.TrimSpace(body); bytes.HasPrefix(trimmed, []byte("[")) && rawjson.Valid(trimmed) {
		messages = slices.Collect(rawjson.Elements(trimmed))
	}
	asks := false
	for _, encoded := range messages {
		m, _ := parseMessage(encoded) // the SDK reports mistakes
		if m.isRequest() {
			asks = true
		} else if err := s.passOn(r.Context(), m, encoded); err != nil {
			return err
		}
	}
	// An answer for this copy passes while the database is down.
	if err := s.refresh(r.Context(), s.record.Load().Timeout, time.Now().Add(-trustFor)); err != nil && (asks || errors.Is(err, errNoSession)) {
		return err
	} else if s.client.ctx.Err() != nil { // the SDK would say that the session has ended
		return errStopped
	}
	stream := &keptStream{ResponseWriter: w}
	if r.Method == http.MethodGet {
		s.streams.Add(1)
		defer s.streams.Add(-1)
		stream.opened = sync.OnceFunc(func() { go s.listen() })
	}
	stream.start(w, func() {})
	defer stream.stop()
	s.transport.ServeHTTP(stream, r)
	return nil
}

// passOn publishes an answer or a notice, if it may concern another copy.
func (s *sessionCopy) passOn(ctx context.Context, m message, encoded []byte) error {
	post := func(to string, lasts time.Duration) error {
		return s.publish(ctx, func(record *sessionRecord) {
			if to == "" || slices.Contains(record.Holders, to) {
				record.LastForwarded++
				record.Forwarded = append(record.Forwarded, forwardedMessage{record.LastForwarded, s.tag, to, encoded, time.Now().Add(lasts)})
			}
		})
	}
	switch m.method {
	case "":
		if to, _, ok := strings.Cut(rawjson.Text(m.id), tagEnd); ok && to != "" && to != s.tag {
			return post(to, answerTimeout)
		}
	case methodCancelled:
		if id := m.params.Get("requestId"); id != nil && len(id) <= 1024 {
			encoded = cancellationOf(id)
			s.transport.deliver(encoded) // whatever becomes of the database
			return post("", time.Minute)
		}
	case "notifications/roots/list_changed":
		s.forgetRoots()
		if err := s.publish(ctx, func(record *sessionRecord) { record.RootChanges++ }); err != nil {
			return err
		}
		deadline.Sleep(ctx, trustFor)
	}
	return nil
}

// request returns one that the copy makes for its GET stream, which carries any question about roots.
func (s *sessionCopy) request() (*request, error) {
	return s.client.newRequest(s.client.ctx, &mcp.SubscribeRequest{Session: s.session})
}

// listen has this replica report changes, though the client may have listed and subscribed at others.
func (s *sessionCopy) listen() {
	c := s.client
	c.watch(core.AllChanged)
	go s.subscribe()
	if r, err := s.request(); err == nil {
		_, _ = c.list(c.ctx, r.view, r.caller(), r.via) // this only takes note of the tools
	}
}

// subscribe drops the subscriptions that the record lacks. With a GET stream, it makes those that the copy lacks.
func (s *sessionCopy) subscribe() {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	wanted := s.record.Load().Subscriptions
	if len(wanted) == 0 && s.client.resources.n.Load() == 0 {
		return
	}
	p := s.client.peerOf(s.session)
	p.mu.Lock()
	made := maps.Clone(p.subscriptions)
	p.mu.Unlock()
	for _, uri := range wanted {
		if made[uri] == nil && s.streams.Load() > 0 && p.ctx.Err() == nil {
			r, err := s.request()
			if err == nil {
				err = r.subscribe(uri)
			}
			if err != nil {
				s.client.gateway.warn(fault.Wrap(err, fault.Transport, "a session's subscription was not made at this replica"))
			}
		}
		delete(made, uri)
	}
	for uri := range made {
		p.unsubscribe(uri)
	}
}
