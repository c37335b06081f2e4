package fault

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Fix says what would mend an error. Its parts are kept apart, because each reader
// can use only some of them. Only the host writes fixes.
type Fix struct {
	// Advice holds for every reader, such as "try again".
	Advice string
	// Command follows the advice, for a person at a shell.
	Command Command
	// ForProgram takes the place of both, for the author of a program that embeds mcprt.
	// It may name the Go API or quote the program's own errors, so no model is shown it.
	ForProgram string
	// Login names the server that a gateway's person must log in to, or is "". Advice says so too.
	Login string
}

// A Command is an mcprt command to run. The zero Command is none.
type Command struct {
	// Lead comes before "run:", such as "to see its tools, ".
	Lead string
	// Verb is the subcommand, and Name the server or integration that it acts on, or "".
	Verb, Name string
	// Rest follows the name, and starts with its own space or punctuation.
	Rest string
	// Home is the MCPRT_HOME that the command needs, or "" for the usual home.
	Home string
	// Client is the gateway's client whose login the command is about, or "".
	Client string
}

// String returns the sentence that tells a person to run the command.
func (c Command) String() string {
	if c.Verb == "" {
		return ""
	}
	text := c.Lead
	if c.Home != "" {
		text += "set MCPRT_HOME to " + c.Home + " and "
	}
	text += "run: " + join(" ", "mcprt", c.Verb, c.Name)
	if c.Client != "" {
		text += " --client " + c.Client
	}
	return text + c.Rest
}

// ForUser words the fix for a person who does not have the program's source.
func (f Fix) ForUser() string { return join("; ", f.Advice, f.Command.String()) }

// WithoutCommand returns the fix for a reader who cannot run its command. That reader
// takes step in its place, which a program does by calling method.
func (f Fix) WithoutCommand(step, method string) Fix {
	step = f.Command.Lead + step
	return Fix{Advice: join("; ", f.Advice, step), ForProgram: join("; ", cmp.Or(f.ForProgram, f.Advice), step+" ("+method+")")}
}

// Hint words e's fix for whoever runs mcprt: a person at a shell, or a program's author.
func (e *Error) Hint() string { return cmp.Or(e.Fix.ForProgram, e.Fix.ForUser()) }

// HintForModel words e's fix for a model. What only the user may decide is left to the
// user, or a model with a shell would take a denial's hint as an order to grant itself the right.
func (e *Error) HintForModel() string {
	hint := e.Fix.ForUser()
	switch e.Kind {
	case ToolError, InvalidArguments, NotFound, Usage:
		if e.Fix.Command.Verb != "" { // such commands show schemas, which a model has already
			return ""
		}
	case OutcomeUnknown:
		return "the tool may have run; check that before you repeat the call"
	default:
		if hint != "" {
			return "ask the user to see to this: " + hint
		}
	}
	return hint
}

// WithFix returns e with another fix.
func (e *Error) WithFix(fix Fix) *Error {
	c := *e
	c.Fix = fix
	return &c
}

// WithHint returns e with a fix that is only advice.
func (e *Error) WithHint(format string, args ...any) *Error {
	return e.WithFix(Fix{Advice: fmt.Sprintf(format, args...)})
}

// WithCommand returns e with a fix that is only a command. name may be "".
func (e *Error) WithCommand(lead, verb, name string) *Error {
	return e.WithFix(Fix{Command: Command{Lead: lead, Verb: verb, Name: name}})
}

// WithProgramHint returns e with a fix that only a program's author can make.
func (e *Error) WithProgramHint(format string, args ...any) *Error {
	return e.WithFix(Fix{ForProgram: fmt.Sprintf(format, args...)})
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
