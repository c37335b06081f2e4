package runtime

import (
	"regexp"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// isCommands reports whether the mcprt command sees what this runtime does.
func (r *Runtime) isCommands() bool { return r.source.places.Home != "" && r.account.Key == "" }

// hint chooses the advice that applies.
func (r *Runtime) hint(byCommand, byProgram string) string {
	if r.isCommands() {
		return byCommand
	}
	return byProgram
}

var (
	loginCommand = regexp.MustCompile(`run: mcprt (login|logout) (\S+)( \(with --no-browser.*)?`)
	otherCommand = regexp.MustCompile(`^[^;]*run: mcprt .*`)
)

// advise rewords a hint that names a command, if that would act on another home or
// account than this runtime's. It returns nil for nil.
func (r *Runtime) advise(err error) error {
	if err == nil || r.isCommands() {
		return err
	}
	e := *fault.From(err, fault.Config)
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

// hintForModel leaves to the user what is theirs to decide. A model with a shell
// would otherwise take a denial's hint as an order to grant itself the right.
func hintForModel(e *Error) string {
	hint := fault.SharedHint(e)
	switch e.Kind {
	case fault.ToolError, fault.InvalidArguments, fault.NotFound, fault.Usage:
		if strings.Contains(hint, "run: mcprt") { // it has the schemas already
			return ""
		}
	case fault.OutcomeUnknown:
		return "the tool may have run; check that before you repeat the call"
	default:
		if hint != "" {
			return "ask the user to see to this: " + hint
		}
	}
	return hint
}
