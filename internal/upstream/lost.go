package upstream

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// This file finds out whether an error means that the server no longer knows the session.

var (
	// unknownSession matches what servers say when they look a session up in vain, before they run anything.
	unknownSession = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)session.{0,80}(not.?found|(not|n't).exist|expired|invalid|unknown|not.(valid|recognized|active)|no.longer|timed.out|required)|` +
			`(invalid|unknown|unrecognized|expired|stale|missing|no.(valid|such|active|transport)|(not|to).find).{0,30}session|\bno.session|` +
			`(not.(been.|yet.)?|\bun|before.|during.session.)initiali[sz]|initialize.(request|first)|connection.not.established`)
	})
	// endedSession matches what a server may also say to a call that was running.
	endedSession = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)session.{0,80}(terminated|closed|ended|gone|lost)`)
	})
)

func blamesSession(text string) bool {
	return unknownSession().MatchString(text) || endedSession().MatchString(text)
}

// sessionExpired reports whether the response alone shows that the request was refused for its session.
func (s *statusError) sessionExpired() bool {
	switch {
	case !s.hadSession:
		return false
	case s.code == http.StatusNotFound && s.rpc != nil && s.rpc.Code == jsonrpc.CodeMethodNotFound:
		return blamesSession(s.rpc.Message)
	case s.code == http.StatusBadRequest:
		return !s.refusesRevision() && (strings.Contains(strings.ToLower(s.body), "session") || blamesSession(s.body))
	case s.code == http.StatusUnauthorized || s.code == http.StatusForbidden: // an issuer calls a login a session too
		return blamesSession(s.body) && !strings.Contains(s.header.Get("WWW-Authenticate"), "error=")
	}
	return s.code == http.StatusNotFound || s.code == http.StatusGone
}

// A lostError is the error of a request whose session has turned out to be gone.
type lostError struct {
	cause error
	// refused is true if the request was turned away as any other on the session would be.
	refused bool
}

func (e *lostError) Error() string { return e.cause.Error() }

// A symptom is what an error has to do with the session.
type symptom struct {
	status  int   // 0 for a JSON-RPC answer
	code    int64 // of a JSON-RPC answer
	refusal bool  // if the session is the cause, nothing has run
}

// symptomOf reports whether err may mean that the session is gone.
func symptomOf(err error) (_ symptom, suggestsLoss bool) {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		words := rpc.Message + " " + string(rpc.Data[:min(len(rpc.Data), maxQuoted)])
		return symptom{code: rpc.Code, refusal: !endedSession().MatchString(words)}, blamesSession(words)
	}
	s, ok := errors.AsType[*statusError](err)
	switch {
	case !ok || s.code == http.StatusTooManyRequests:
		return symptom{}, false
	case s.code == http.StatusUnauthorized || s.code == http.StatusForbidden:
		isBare := s.code == http.StatusUnauthorized && s.header.Get("WWW-Authenticate") == ""
		suggestsLoss = s.hadSession && isBare
	default:
		suggestsLoss = blamesSession(s.body) || s.hadSession && s.code == http.StatusBadRequest && !s.refusesRevision()
	}
	return symptom{status: s.code, refusal: !endedSession().MatchString(s.body)}, suggestsLoss || s.sessionExpired()
}

// needsCheck reports whether the error of x leaves it open if the session is gone.
func (s *session) needsCheck(x *exchange, err error) bool {
	if err == nil || x.from == nil || s.modern() {
		return false
	}
	status, _ := errors.AsType[*statusError](err)
	_, suggestsLoss := symptomOf(err)
	return suggestsLoss && (status == nil || !status.sessionExpired())
}

// checkLoss returns err, or a *lostError if a listing shows that the session is gone.
//
// Words alone do not show that. A tool that has run may fail with "session not found", and mean
// a browser's. A ping would not do either, since many servers answer it without a session.
func (s *session) checkLoss(ctx context.Context, x *exchange, err error) error {
	if !s.needsCheck(x, err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*s.client.probeTimeout())
	defer cancel()
	listing := &exchange{id: s.lastID.Add(1), request: request{method: methodListTools, keepsToken: true}}
	_, listingErr := s.roundTrip(ctx, listing, []byte("{}"))
	again, isLost := symptomOf(listingErr)
	if !isLost {
		return err
	}
	first, _ := symptomOf(err)
	s.retire()
	return &lostError{cause: err, refused: first.refusal && first == again}
}
