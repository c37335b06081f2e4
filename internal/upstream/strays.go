package upstream

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// strayGrace is how long a request may still be answered, once a stray error was guessed to be its own.
const strayGrace = time.Second

// strays finds the requests that errors without an id are for, on a stream that all requests share.
//
// Such an error is for one of the requests that were under way when it came. Those that get
// an answer are ruled out, until no more are left than there are errors. The error may
// also be for no request: many servers answer a notification with one, and then work on.
type strays struct {
	mu       sync.Mutex
	errors   []*jsonrpc.Error
	suspects []*exchange
	// isGuess is true if the errors could have been for anything but one request.
	isGuess bool

	// unawaited counts the messages that may yet draw an error, although nobody waits for their
	// answer. The last of them was sent after the request with the id unawaitedAfter.
	unawaited      int
	unawaitedAfter int64
}

// aboutNotification matches what servers say of a message without an id that they do not expect.
var aboutNotification = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)notification|\bid\b|(unknown|unsupported|unhandled) method|method not (found|supported|implemented)`)
})

// noteUnawaited is called before a notification or a reply is sent, and when a request is given up.
func (s *strays) noteUnawaited(lastID int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unawaited, s.unawaitedAfter = s.unawaited+1, lastID
}

// add takes an error that names no request, and the requests that are under way. An error with
// an odd id may be one that the server got from elsewhere and printed.
func (s *strays) add(stray *jsonrpc.Error, hasOddID bool, underWay []*exchange) {
	// The session's own requests are not marked as sent until their POST has returned.
	underWay = slices.DeleteFunc(underWay, func(x *exchange) bool {
		return x.method == methodListen || isClosed(x.done) || x.from != nil && !x.wasSent()
	})
	for _, x := range underWay {
		x.suspect(stray)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	words := stray.Message + " " + string(stray.Data)
	mayBeUnawaited := stray.Code == jsonrpc.CodeMethodNotFound || aboutNotification().MatchString(words)
	if len(underWay) == 0 || s.unawaited > 0 && mayBeUnawaited || strings.Contains(words, "notifications/") {
		s.unawaited = max(0, s.unawaited-1)
		return
	}
	for _, x := range underWay {
		if !slices.Contains(s.suspects, x) {
			s.suspects = append(s.suspects, x)
		}
	}
	s.errors = append(s.errors, stray)
	s.isGuess = s.isGuess || hasOddID || s.unawaited > 0 || len(s.suspects) > 1
	s.assign()
}

// noteAnswer rules out a request that the server has answered.
func (s *strays) noteAnswer(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x.id > s.unawaitedAfter { // the server has read past those messages
		s.unawaited = 0
	}
	s.remove(x)
}

// noteEnd is called for each request that has ended. One that got no answer takes an error with it.
func (s *strays) noteEnd(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.suspects, x) {
		s.errors = s.errors[1:]
		s.remove(x)
	}
}

func (s *strays) remove(x *exchange) {
	s.suspects = slices.DeleteFunc(s.suspects, func(other *exchange) bool { return other == x })
	s.assign()
}

// assign fails the suspects, if there is an error for each.
func (s *strays) assign() {
	if len(s.errors) > 0 && len(s.suspects) > len(s.errors) {
		return
	}
	for i, x := range s.suspects[:min(len(s.suspects), len(s.errors))] {
		if stray := s.errors[i]; s.isGuess { // a guess must not say that the request was refused
			time.AfterFunc(strayGrace, func() { x.finish(failedAnswer(jsonrpc.ID{}, &abandonedError{stray})) })
		} else {
			x.finish(failedAnswer(jsonrpc.ID{}, stray))
		}
	}
	s.errors, s.suspects, s.isGuess = nil, nil, false
}

// A suspectedError is the failure of a request that a stray error may have been for.
type suspectedError struct {
	cause error
	stray *jsonrpc.Error
}

func (e *suspectedError) Error() string { return e.cause.Error() }
func (e *suspectedError) Unwrap() error { return e.cause }
