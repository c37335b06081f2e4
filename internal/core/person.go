package core

import (
	"errors"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// A gateway's person has no shell or file on its machine. This file keeps that machine's paths
// and commands out of their errors, and leaves them in the log.

const seeTheLog = "; the gateway's operator can find the cause in its log"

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
		advice := "log in to " + fix.Command.Name
		if link := s.loginLink(fix.Command.Name); link != "" {
			advice += " at " + link
		}
		return e.WithFix(fault.Fix{Advice: advice, Login: fix.Command.Name})
	case fix.Login != "":
		return e
	case e.Approval != "" && s.loginLink("") != "": // it has no address, since a model may have the user's browser
		return e.WithHint("the request can be seen on the gateway's page")
	case e.Kind == fault.Config:
		return s.withhold(e, "the gateway's settings or storage have a problem")
	case fix.Command.Verb == "" && (e.Kind == fault.ToolError || e.Kind == fault.InvalidArguments || e.Kind == fault.NotFound):
		return e.WithHint("%s", fix.Advice) // these are about the request
	}
	return e.WithFix(fault.Fix{})
}

func (s *Session) loginLink(server string) string {
	if s.core.opts.LoginLink == nil {
		return ""
	}
	return s.core.opts.LoginLink(s.account, server)
}

// canLogInOnPage reports whether the session's person could mend err on the gateway's page.
func (s *Session) canLogInOnPage(err error) bool {
	e, ok := errors.AsType[*fault.Error](err)
	return ok && e.Kind == fault.NotEnabled && (e.Fix.Login != "" || e.Fix.Command.Verb == "login") && s.loginLink("") != ""
}

// withLoginInMessage is for a script, which gets no hint and may catch the error. err may be nil.
func withLoginInMessage(err error) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.Fix.Login == "" {
		return err
	}
	told, end := *e, strings.IndexByte(e.Message+"\n", '\n') // later lines say what has run
	told.Message = e.Message[:end] + "; the user must " + e.Fix.Advice + e.Message[end:]
	return &told
}

// failedLogin is [Session.adapt] for a login. The fix for a person's login is the operator's to make, so it is logged.
func (s *Session) failedLogin(err error) *fault.Error {
	if e := fault.From(err, fault.Config); config.IsPerson(s.account) && e.Kind != fault.Config && e.Kind != fault.NotFound && s.core.logged.isNew(e.Message) {
		s.log.Warn(e.Message, "hint", e.Hint(), "identity", s.callerName())
	}
	return s.adapt(err)
}

// withhold logs an error, and returns it with another message and no fix.
func (s *Session) withhold(e *fault.Error, message string) *fault.Error {
	if strings.Contains(e.Message, seeTheLog) {
		return e
	}
	if s.core.logged.isNew(e.Message) {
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
