package core

import (
	"os"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
)

// The packages below write their fixes for a person who runs the mcprt command. This file
// makes the fixes right for a program whose home, store or account the command does not have.

// isCommandsHome reports whether the mcprt command would use the same home.
func isCommandsHome(opts Options, home string) bool {
	if opts.Home == "" {
		return opts.UseHome
	}
	commands, err := project.Locate("", opts.WorkDir)
	one, _ := os.Stat(commands.Home) // neither folder need exist yet
	other, _ := os.Stat(home)
	return err == nil && (commands.Home == home || one != nil && other != nil && os.SameFile(one, other))
}

// commandCanAct reports whether the command has the session's home, and can act as its account.
func (s *Session) commandCanAct() bool {
	return s.core.homeIsCommands && (s.account.Key == "" || config.ClientOf(s.account) != "")
}

// commandOr returns the fix of running a command or, if the command cannot act for the
// session, the fix for the program's author.
func (s *Session) commandOr(command fault.Command, forProgram string) fault.Fix {
	if s.commandCanAct() {
		return fault.Fix{Command: command}
	}
	if s.tenant != nil {
		forProgram = tenantsFields.Replace(forProgram)
	}
	return fault.Fix{ForProgram: forProgram}
}

// adapt returns err with a fix whose command would act on the session's home and account,
// or with a fix that has no command. To adapt the result again changes nothing.
func (s *Session) adapt(err error) *fault.Error {
	if config.IsPerson(s.account) {
		return s.forPerson(fault.From(err, fault.Config))
	}
	return s.adaptFix(err)
}

// adaptFix is adapt for whoever runs the process.
func (s *Session) adaptFix(err error) *fault.Error {
	e := fault.From(err, fault.Config)
	fix, home := e.Fix, s.workspace.places.Home
	name := fix.Command.Name
	onlyInProgram := home == "" || s.tenant != nil || s.core.given[name].skill != nil ||
		slices.ContainsFunc(s.core.opts.Servers, func(given config.Given) bool { return given.Name == name })
	programLogsIn := onlyInProgram || s.core.opts.Store != nil || !s.commandCanAct()
	switch verb := fix.Command.Verb; {
	case verb == "":
	case verb == "login" && programLogsIn:
		fix = fix.WithoutCommand("log in to "+name, "Runtime.Login")
	case verb == "logout" && programLogsIn:
		fix = fix.WithoutCommand("log out of "+name, "Runtime.Logout")
	case verb == "login" || verb == "logout":
		fix.Command.Client = config.ClientOf(s.account)
	case onlyInProgram:
		fix.Command = fault.Command{}
	case !s.core.homeIsCommands:
		fix.Command.Home = home
	}
	return e.WithFix(fix)
}

// explain returns the error of the call's integration in its final form: it names the
// integration, and has a fix.
func (c *Call) explain(err error) error {
	e, in := c.withholdProcess(fault.From(err, fault.GuestFault)), c.integration
	switch {
	case e.Hint() != "":
	case e.Kind == fault.Limit && c.session.isTenants(in.name):
		e = e.WithProgramHint("to allow more, raise that limit in Options.Tenants.Limits")
	case e.Kind == fault.Limit && in.entry.File == "":
		e = e.WithProgramHint("to allow more, raise that limit in Options.Limits[%q]", in.name)
	case e.Kind == fault.Limit:
		e = e.WithHint("to allow more, raise that limit under [integrations.%s] in %s", in.name, in.entry.File)
	case e.Kind == fault.GuestFault && c.session.commandCanAct():
		e = e.WithHint("this is a fault in the integration; --verbose shows what it printed")
	case e.Kind == fault.GuestFault:
		e = e.WithProgramHint("this is a fault in the integration; the log's debug level shows what it printed")
	}
	if e.Kind != fault.Config && !strings.HasPrefix(e.Message, in.name+": ") && !strings.HasPrefix(e.Message, in.name+" ") {
		e = fault.In(e, in.name)
	}
	if c.session.isTenants(in.name) {
		e = inTenantsTerms(e)
	} else if config.IsURL(in.name) {
		e = withoutEntry(e)
	}
	return c.session.adapt(e)
}
