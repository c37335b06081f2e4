package runtime

import (
	"regexp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// isCommands reports whether the mcprt command sees what this runtime does.
func (r *Runtime) isCommands() bool {
	return r.source.places.Home != "" && (r.account.Key == "" || config.ClientOf(r.account) != "")
}

// hint chooses the advice that applies.
func (r *Runtime) hint(byCommand, byProgram string) string {
	if r.isCommands() {
		return byCommand
	}
	return byProgram
}

var (
	loginCommand = regexp.MustCompile(`run: mcprt (login|logout) (\S+)( \(with --no-browser.*)?`)
	clientsLogin = regexp.MustCompile(`(run: mcprt (?:login|logout) \S+)(?: --client \S+)?`)
	otherCommand = regexp.MustCompile(`^[^;]*run: mcprt .*`)
)

// advise rewords a hint that names a command, if that would act on another home or
// account than this runtime's. It returns nil for nil.
func (r *Runtime) advise(err error) error {
	client := config.ClientOf(r.account)
	if err == nil || r.isCommands() && client == "" {
		return err
	}
	e := *fault.From(err, fault.Config)
	if r.isCommands() {
		e.Hint = clientsLogin.ReplaceAllString(e.Hint, "$1 --client "+client)
		return &e
	}
	e.Hint = loginCommand.ReplaceAllStringFunc(e.Hint, func(command string) string {
		parts := loginCommand.FindStringSubmatch(command)
		if parts[1] == "login" {
			return "log in to " + parts[2] + " (Runtime.Login)"
		}
		return "log out of " + parts[2] + " (Runtime.Logout)"
	})
	e.Hint = otherCommand.ReplaceAllString(e.Hint, "")
	return &e
}
