package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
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

// This file lets an older client's session be used at any replica. The database has its record,
// and each replica that the client reaches has a copy: see sessioncopy.go.

const (
	// pollEvery is how often a replica that has copies asks which sessions have changed.
	pollEvery = 200 * time.Millisecond
	// trustFor is how old a replica's news may be when it serves a request. A change that later requests
	// must see is acknowledged only after that long.
	trustFor = 500 * time.Millisecond
	// maxHandshake bounds what is stored of a handshake.
	maxHandshake = 64 << 10
)

var sessionIDSize = len(rand.Text())

// roaming is a replica's part in the stored sessions.
type roaming struct {
	sessionStore
	copies sync.Map                  // its keys are the *sessionCopy
	heard  atomic.Pointer[time.Time] // when the last poll that succeeded began
}

// startRoaming does nothing without a database.
func (g *Gateway) startRoaming() {
	if g.stores.DB == nil {
		return
	}
	g.roaming = &roaming{sessionStore: newSessionStore(g.records, g.labels)}
	g.roaming.heard.Store(&time.Time{})
	g.background.Go(func() { g.roaming.follow(g.ctx) })
	g.background.Go(func() {
		for deadline.Sleep(g.ctx, min(10*time.Minute, g.settings.Load().SessionTimeout)) {
			g.roaming.sweep(g.ctx)
		}
	})
}

// follow keeps the copies up to date, and keeps the sessions that are in use from expiring.
func (t *roaming) follow(ctx context.Context) {
	seen, room := map[string]int{}, make(chan struct{}, 4) // calls need the database too
	for deadline.Sleep(ctx, pollEvery) {
		hasCopies := false
		t.copies.Range(func(_, _ any) bool { hasCopies = true; return false })
		if !hasCopies {
			continue
		}
		began := time.Now()
		changes, err := t.changes.All(ctx)
		for held := range t.copies.Range {
			s := held.(*sessionCopy)
			if err != nil { // a notice of new roots may be refused meanwhile, and no client repeats one
				s.forgetRoots()
				continue
			} else if changes[s.key.group()].concern(s.key, seen[s.key.group()]) {
				s.changes.Add(1)
			}
			var keep time.Duration
			if s.open.Load() > 0 { // further than an idle session, which then makes room first
				record := s.record.Load()
				keep = record.Timeout + record.slack()
			}
			if s.isDue(keep) && s.queued.CompareAndSwap(false, true) {
				go func() {
					room <- struct{}{}
					_ = s.refresh(ctx, keep, time.Time{}) // it stays due
					<-room
					s.queued.Store(false)
				}()
			}
		}
		for group, found := range changes {
			seen[group] = found.Count
		}
		if err == nil {
			t.heard.Store(&began)
		}
	}
}

// sessionKey names a session of this client's: of its account, and of its groups or its stored token.
func (c *client) sessionKey(id string) sessionKey {
	if c.active != nil {
		return sessionKey{c.active.key, id}
	}
	return sessionKey{fmt.Sprintf("%s:%x", c.name, c.token), id}
}

// useSession is [sessions.use], but copies a stored session that this replica does not have.
func (c *client) useSession(ctx context.Context, id string) (release func(), _ error) {
	for {
		if release := c.sessions.use(id); release != nil {
			return release, nil
		} else if c.gateway.roaming == nil || len(id) != sessionIDSize {
			return nil, errNoSession
		} else if err := c.makeCopy(ctx, id); err != nil {
			return nil, err
		}
	}
}

// makeCopy gives this replica a copy of a stored session.
func (c *client) makeCopy(ctx context.Context, id string) error {
	if c.ctx.Err() != nil {
		return errStopped
	}
	g := c.gateway
	s := &sessionCopy{client: c, store: g.roaming, key: c.sessionKey(id), tag: rand.Text()[:12]}
	record, err := g.roaming.update(ctx, s.key, s.addHolder)
	if err != nil {
		return err
	} else if err := s.connect(record); err != nil {
		return err
	}
	conversation := core.SharedConversation(g.labels, s.key.String(), record.labelsLast()).WithID(record.AuditID)
	if err = c.sessions.add(c.ctx, s.session, conversation, s, g.settings.Load().MaxSessions); err != nil {
		err = errSessionsBusy
	}
	if c.sessions.copyOf(id) != s { // another request may have been first
		_ = s.session.Close() // it has served nothing
		return err
	}
	g.roaming.copies.Store(s, nil)
	s.changes.Add(1) // a poll has passed it by until now
	context.AfterFunc(c.sessions.lifetime(c.ctx, s.session), func() { g.roaming.copies.Delete(s) })
	return nil
}

// refuseSession says 404, after which a client starts anew, only if the session is known to be gone.
func (c *client) refuseSession(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errNoSession):
		http.Error(w, errNoSession.Message, http.StatusNotFound)
	case errors.Is(err, errSessionFull), errors.Is(err, errSessionsBusy):
		retryLater(w, http.StatusTooManyRequests, err.Error())
	default:
		c.gateway.warnSeldom(fault.Wrap(err, fault.Config, "cannot serve a session"))
		retryLater(w, http.StatusServiceUnavailable, "the gateway cannot serve the session at present; its log says why")
	}
}

func (c *client) deleteSession(w http.ResponseWriter, r *http.Request, id string) {
	t := c.gateway.roaming
	if t != nil {
		if err := t.end(r.Context(), c.sessionKey(id)); err != nil {
			c.refuseSession(w, err)
			return
		}
	}
	c.sessions.end(id)
	if t != nil {
		deadline.Sleep(r.Context(), trustFor)
	}
	w.WriteHeader(http.StatusNoContent)
}

// serveStored takes the place of the SDK's stateful handler, which cannot be given a session.
func (c *client) serveStored(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Method == http.MethodPost { // it is in memory
		body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	id := r.Header.Get(sessionHeader)
	if id == "" {
		id = rand.Text()
		m, _ := parseMessage(body) // it has been read before
		if len(m.params.Get("capabilities"))+len(rawjson.At(m.params.Get("clientInfo"), "name")) > maxHandshake {
			http.Error(w, "the client's name and capabilities are over 64 KiB", http.StatusRequestEntityTooLarge)
			return
		} else if err := c.storeSession(r.Context(), id, m.params); err != nil {
			c.refuseSession(w, err)
			return
		}
	}
	release, err := c.useSession(r.Context(), id)
	if err == nil {
		defer release()
		err = errNoSession
		if s := c.sessions.copyOf(id); s != nil {
			err = s.serve(w, r, body)
		}
	}
	if err != nil {
		c.refuseSession(w, err)
	}
}

func (c *client) storeSession(ctx context.Context, id string, handshake rawjson.Object) error {
	settings := c.gateway.settings.Load()
	record := &sessionRecord{
		Protocol: agreedProtocol(rawjson.Text(handshake.Get("protocolVersion"))), Program: rawjson.Text(rawjson.At(handshake.Get("clientInfo"), "name")),
		Capabilities: readCapabilities(handshake.Get("capabilities")), AuditID: strings.ToLower(rand.Text()[:8]), Timeout: settings.SessionTimeout,
	}
	if record.Capabilities == nil {
		record.Capabilities = &mcp.ClientCapabilities{}
	}
	record.Roots, record.Expires = record.Capabilities.RootsV2, time.Now().Add(record.Timeout+record.slack())
	return c.gateway.roaming.create(ctx, c.sessionKey(id), record, settings.MaxSessions, c.sessions.isBusy)
}

// shareSubscription tells the replica that has the session's GET stream, now or later.
func (r *request) shareSubscription(ctx context.Context, uri string, isWanted bool) error {
	s := r.client.sessions.copyOf(r.session.ID())
	if s == nil {
		return nil
	}
	err := s.publish(ctx, func(record *sessionRecord) {
		record.Subscriptions = slices.DeleteFunc(record.Subscriptions, func(other string) bool { return other == uri })
		if isWanted {
			record.Subscriptions = append(record.Subscriptions, uri)
		}
	})
	if err != nil {
		s.changes.Add(1) // the copy goes back to what is stored
		return r.refusal(err)
	}
	deadline.Sleep(ctx, trustFor)
	return nil
}
