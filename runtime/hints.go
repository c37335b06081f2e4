package runtime

import (
	"os"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
)

// The packages below write their hints for the mcprt command's user. One that names a
// command has runCommand, a verb, and then any name that it acts on. This file makes
// those right for a runtime that has something other than what the command would find.

const runCommand = "run: mcprt "

// differences are where a runtime's options part from the command's.
type differences struct {
	home  bool     // it has another, or none
	store bool     // it keeps its logins elsewhere
	names []string // of the servers that are in no file
}

func (r *Runtime) differencesOf(opts *Options) differences {
	d := differences{home: !opts.UseHome, store: opts.Store != nil}
	if opts.Home != "" {
		commands, err := project.Locate("", opts.WorkDir)
		d.home = err != nil || !sameFolder(commands.Home, r.source.places.Home)
	}
	for _, server := range opts.Servers {
		d.names = append(d.names, server.Name)
	}
	return d
}

func sameFolder(a, b string) bool {
	one, _ := os.Stat(a) // neither need exist yet
	other, _ := os.Stat(b)
	return a == b || one != nil && other != nil && os.SameFile(one, other)
}

// isCommands reports whether the command has this runtime's home, and can act as its account.
func (r *Runtime) isCommands() bool {
	return !r.differs.home && (r.account.Key == "" || config.ClientOf(r.account) != "")
}

// hint chooses the advice that applies.
func (r *Runtime) hint(byCommand, byProgram string) string {
	if r.isCommands() {
		return byCommand
	}
	return byProgram
}

// advise returns err with its hint as [Runtime.reword] has it, and nil for nil.
func (r *Runtime) advise(err error) error {
	if err == nil {
		return nil
	}
	e := *fault.From(err, fault.Config)
	e.Hint = r.reword(e.Hint)
	return &e
}

// reword returns a hint whose command would act on this runtime's home and account, or
// one without a command. To reword that again changes nothing.
func (r *Runtime) reword(hint string) string {
	lead, command, found := strings.Cut(hint, runCommand)
	if !found {
		return hint
	}
	verb, operands, _ := strings.Cut(command, " ")
	name := operands[:strings.IndexAny(operands+" ", " ;")]
	home, client := r.source.places.Home, config.ClientOf(r.account)
	unseen := home == "" || slices.Contains(r.differs.names, name) || r.given[name].skill != nil
	byProgram := unseen || r.differs.store || !r.isCommands()
	setHome := "set MCPRT_HOME to " + home + " and "
	switch {
	case verb == "login" && byProgram:
		return lead + "log in to " + name + " (Runtime.Login)"
	case verb == "logout" && byProgram:
		return lead + "log out of " + name + " (Runtime.Logout)"
	case (verb == "login" || verb == "logout") && client != "" && !strings.Contains(operands, " --client "):
		return lead + runCommand + verb + " " + name + " --client " + client + operands[len(name):]
	case unseen:
		return lead[:max(strings.LastIndex(lead, "; "), 0)] // any other advice
	case r.differs.home && !strings.HasSuffix(lead, setHome):
		return lead + setHome + runCommand + command
	}
	return hint
}
