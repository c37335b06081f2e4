// Package doctor holds the findings of "mcprt doctor", and those of its checks
// that need no runtime, so that they work when the config does not.
package doctor

import (
	"fmt"

	"github.com/mcprt/mcprt/internal/fault"
)

// A Status is the verdict of a check.
type Status string

// The verdicts. Their strings are part of the command line's output.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning" // it works, but not as safely or as fully as it might
	Failed  Status = "error"
)

// A Finding is one line of the report. Its text may quote a server or a guest.
type Finding struct {
	Check string `json:"check"`
	// Name is the integration that it is about, or "".
	Name   string `json:"integration"`
	Status Status `json:"status"`
	// Kind is set if the check failed.
	Kind    fault.Kind `json:"kind,omitempty"`
	Message string     `json:"message"`
	// Hint names the fix. Every warning and failure has one.
	Hint string `json:"hint"`
}

// A Subject is a check, and the integration that it is made of, if any.
type Subject struct{ Check, Name string }

// Passed returns a finding that all is well.
func (s Subject) Passed(format string, args ...any) Finding {
	return Finding{Check: s.Check, Name: s.Name, Status: OK, Message: fmt.Sprintf(format, args...)}
}

// Skipped returns a finding that there was nothing to check. hint may be "".
func (s Subject) Skipped(message, hint string) Finding {
	return Finding{Check: s.Check, Name: s.Name, Status: Skipped, Message: message, Hint: hint}
}

// Warn returns a finding that does not fail the report.
func (s Subject) Warn(message, hint string) Finding {
	return Finding{Check: s.Check, Name: s.Name, Status: Warning, Message: message, Hint: hint}
}

// Fail returns a finding for an error. fix is the hint if the error has none.
func (s Subject) Fail(err error, fix string) Finding {
	e := fault.From(err, fault.Config)
	if e.Hint() != "" {
		fix = e.Hint()
	}
	return Finding{Check: s.Check, Name: s.Name, Status: Failed, Kind: e.Kind, Message: e.Message, Hint: fix}
}
