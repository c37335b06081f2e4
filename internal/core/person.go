package core

import (
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// A gateway's person has no shell or file on its machine. This file keeps that machine's paths
// and commands out of their errors, and leaves them in the log.

const (
	seeTheLog  = "; the gateway's operator can find the cause in its log"
	logInFirst = "log in to "
)

// ForCaller returns an error as the session's caller may see it. To do so again changes nothing.
func (s *Session) ForCaller(err error) error {
	if err == nil || !config.IsPerson(s.account) {
		return err
	}
	return s.adapt(err)
}

// forPerson is [Session.adapt] for a gateway's person.
func (s *Session) forPerson(e *fault.Error) *fault.Error {
	switch fix := e.Fix; {
	case fix.Command.Verb == "login":
		return e.WithHint("%s", logInFirst+fix.Command.Name)
	case strings.HasPrefix(fix.Advice, logInFirst):
		return e.WithHint("%s", fix.Advice)
	case e.Kind == fault.Config:
		return s.withhold(e, "the gateway's settings or storage have a problem")
	case fix.Command.Verb == "" && (e.Kind == fault.ToolError || e.Kind == fault.InvalidArguments || e.Kind == fault.NotFound):
		return e.WithHint("%s", fix.Advice) // these are about the request
	}
	return e.WithFix(fault.Fix{})
}

// withhold logs an error, and returns it with another message and no fix.
func (s *Session) withhold(e *fault.Error, message string) *fault.Error {
	if strings.Contains(e.Message, seeTheLog) {
		return e
	}
	if s.core.withheld.isNew(e.Message) {
		s.log.Warn(e.Message, "hint", e.Hint(), "identity", s.callerName())
	}
	withheld := e.WithFix(fault.Fix{})
	withheld.Message = message + seeTheLog
	return withheld
}

// withholdProcess hides a local server's failure from a person, since it may quote the command and its stderr.
func (c *Call) withholdProcess(e *fault.Error) *fault.Error {
	in := c.integration
	isFailure := e.Kind == fault.Transport || e.Kind == fault.Protocol || e.Kind == fault.Timeout || e.Kind == fault.OutcomeUnknown
	if !isFailure || !config.IsPerson(c.session.account) || in.server == nil || in.server.URL != "" {
		return e
	}
	return c.session.withhold(e, in.name+": its server has failed, or has not answered")
}

// recentMessages keeps a failure that every person meets from filling the log.
type recentMessages struct {
	mu    sync.Mutex
	seen  map[string]bool
	since time.Time
}

// isNew is true of a message once a minute.
func (r *recentMessages) isNew(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.seen, r.since = map[string]bool{}, time.Now()
	}
	seen := r.seen[message]
	r.seen[message] = true
	return !seen
}
