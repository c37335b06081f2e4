package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// A keyboard reads answers, for one question at a time.
type keyboard struct {
	lines *bufio.Reader
	// pending is a read that was still waiting when its question ended. The next question uses it.
	pending chan typed
}

type typed struct {
	line string
	err  error
}

// interrupted reports whether a question ended while its line was unfinished.
func (k *keyboard) interrupted() bool { return k.pending != nil && len(k.pending) == 0 }

func interactive() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// ask returns the line that the user types, or io.EOF.
func (a *app) ask(ctx context.Context, prompt string) (string, error) {
	k := &a.keyboard
	a.err.prompt(terminal.Escape(prompt))
	defer a.err.answered()
	if len(k.pending) > 0 { // it was typed when nothing was being asked
		k.pending = nil
	}
	if k.pending == nil {
		k.pending = make(chan typed, 1)
		go func(done chan<- typed) {
			line, err := k.lines.ReadString('\n')
			done <- typed{line, err}
		}(k.pending)
	}
	select {
	case got := <-k.pending:
		k.pending = nil
		if got.err != nil {
			a.err.line("")
			return "", io.EOF
		}
		return strings.TrimSpace(got.line), nil
	case <-ctx.Done():
		a.err.line("")
		return "", fault.Interrupted(ctx)
	}
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// confirm returns nil if the user answers yes, or gave --yes. Without a terminal it does not wait.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	if !interactive() {
		return fault.New(fault.Usage, "there is no terminal to ask on, so nothing was changed").WithHint("to agree, add --yes")
	}
	switch answer, _ := a.ask(ctx, question+" [y/N] "); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case !isYes(answer):
		return fault.New(fault.Denied, "you said no, so nothing was changed")
	}
	return nil
}
