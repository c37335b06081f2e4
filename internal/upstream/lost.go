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
// The specification gives that meaning to a 404, but some servers also send a tool's own error with one.
func (s *statusError) sessionExpired() bool {
	if s.code == http.StatusBadRequest { // the first are the words of the TypeScript SDK's servers
		words := strings.ToLower(s.body)
		return s.hadMCPSession && !s.refusesRevision() && (strings.Contains(words, "no valid session id") || strings.Contains(words, "mcp-session-id"))
	}
	isGone := s.code == http.StatusNotFound || s.code == http.StatusGone
	return isGone && s.hadMCPSession && (s.rpc == nil || blamesSession(s.body))
}

// pointsToSession reports whether the response is one by which servers refuse a session that they do not know.
func (s *statusError) pointsToSession() bool {
	switch {
	case !s.hadSession:
		return false
	case s.code == http.StatusNotFound && s.rpc != nil && s.rpc.Code == jsonrpc.CodeMethodNotFound:
		return blamesSession(s.rpc.Message)
	case s.code == http.StatusBadRequest:
		return !s.refusesRevision() && (strings.Contains(strings.ToLower(s.body), "session") || blamesSession(s.body))
	case s.code == http.StatusUnauthorized: // an issuer calls a login a session too
		return blamesSession(s.body) && !hasChallenge(s.header)
	case s.code == http.StatusForbidden:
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
		refusal := rpc.Code != jsonrpc.CodeInternalError && !endedSession().MatchString(words)
		return symptom{code: rpc.Code, refusal: refusal}, blamesSession(words)
	}
	s, ok := errors.AsType[*statusError](err)
	switch {
	case !ok || s.code == http.StatusTooManyRequests:
		return symptom{}, false
	case s.code == http.StatusUnauthorized || s.code == http.StatusForbidden:
		suggestsLoss = s.hadSession && s.code == http.StatusUnauthorized && !hasChallenge(s.header)
	default:
		suggestsLoss = blamesSession(s.body) || s.hadSession && s.code == http.StatusBadRequest && !s.refusesRevision()
	}
	return symptom{status: s.code, refusal: s.hadSession && s.isRefusal()}, suggestsLoss || s.pointsToSession()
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
	_, listingErr := s.roundTrip(ctx, s.newProbe(), []byte("{}"))
	again, isLost := symptomOf(listingErr)
	if !isLost {
		return err
	}
	first, _ := symptomOf(err)
	refused := first.refusal && first == again && (first.status != 0 || s.isHeldByServer())
	if !refused {
		x.setSent(true) // a 401 or 403 has taken that back
	}
	s.retire()
	return &lostError{cause: err, refused: refused}
}

// isHeldByServer reports whether the server looks the session up for each request. If it does
// not, the session in its errors is another, such as its own with a backend.
func (s *session) isHeldByServer() bool {
	h, ok := s.transport.(interface{ hasMCPSession() bool })
	return ok && h.hasMCPSession()
}

// newProbe returns a listing that shows whether an error was about more than one request.
func (s *session) newProbe() *exchange {
	return &exchange{id: s.lastID.Add(1), request: request{method: methodListTools, keepsToken: true}}
}
