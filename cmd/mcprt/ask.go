package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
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

// confirmInPerson is confirm for a question of the guard. Without a terminal it does not tell of --yes.
func (a *app) confirmInPerson(ctx context.Context, question string) error {
	if !a.yes && !interactive() {
		return fault.New(fault.Usage, "there is no terminal to ask on, so nothing was changed").WithHint("the user must decide this, on a terminal")
	}
	return a.confirm(ctx, question)
}

// forPerson returns text that says how to pass the guard, or "" if its reader may be a model with a shell.
func forPerson(text string) string {
	if !isTerminal(os.Stdout) {
		return ""
	}
	return text
}

// These limit a server's question, so that it cannot push the server's name off the screen.
const maxQuestion, maxQuestionLines = 1500, 12

// elicit puts a server's question, or a confirmation, to the user at the terminal.
func (a *app) elicit(ctx context.Context, q core.Question) (json.RawMessage, error) {
	select {
	case a.asking <- struct{}{}:
		defer func() { <-a.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if a.keyboard.interrupted() {
		// A half-typed answer to the previous question must not answer this question.
		if _, err := a.ask(ctx, "That question was withdrawn. Press Enter for the next. "); err != nil {
			return nil, err
		}
	}
	if q.Method == core.MethodConfirm {
		a.err.line(q.Message)
		heading, _, _ := strings.Cut(q.Message, "\n") // long arguments may have pushed it off the screen
		return nil, a.agreed(ctx, heading+" Do you agree?")
	}
	message := fault.Excerpt(q.Message, maxQuestion)
	if strings.Count(message, "\n") >= maxQuestionLines {
		message = terminal.Line(message)
	}
	a.err.line(fmt.Sprintf("The server %s asks:\n  %s", q.Server, terminal.Block(message)))
	if q.URL != "" {
		page, _ := url.Parse(q.URL) // the session has checked it
		a.err.line(fmt.Sprintf("It wants you to visit %+q, at:\n  %s", page.Hostname(), terminal.Line(q.URL)))
		if mayImitate(page.Hostname()) {
			a.err.problem("warning", "that name has letters beyond ASCII, which can imitate another site's", "")
		}
		return nil, a.agreed(ctx, fmt.Sprintf("If you trust %s and %+q, open it. Have you finished there?", q.Server, page.Hostname()))
	}
	form := schema.Parse(q.Schema)
	if len(form.Parameters()) == 0 {
		return nil, a.agreed(ctx, "Agree to what "+q.Server+" asks?")
	}
	if err := a.agreed(ctx, "Answer "+q.Server+"? It must never ask for a password or a token here."); err != nil {
		return nil, err
	}
	var answers rawjson.Object
	for {
		var err error
		answers, err = a.fillIn(ctx, form, answers)
		if err != nil {
			return nil, err
		}
		content, err := form.Complete(answers.JSON())
		if err != nil {
			a.err.problem("error", err.Error(), "answer again, or give up with "+terminal.EndOfInput())
			continue
		}
		switch choice, err := a.ask(ctx, indented(content)+"\nSend that to "+q.Server+"? [y, e to edit, N] "); {
		case err != nil || isYes(choice):
			return content, err
		case !strings.EqualFold(choice, "e"):
			return nil, fault.Denied
		}
	}
}

// mayImitate reports whether a host's name is international, in Punycode or as it is.
func mayImitate(host string) bool {
	return strings.Contains("."+strings.ToLower(host), ".xn--") || strings.ContainsFunc(host, func(c rune) bool { return c > unicode.MaxASCII })
}

func (a *app) agreed(ctx context.Context, question string) error {
	answer, err := a.ask(ctx, question+" [y/N] ")
	if err == nil && !isYes(answer) {
		return fault.Denied
	}
	return err
}

// fillIn asks for each field. An empty line keeps the earlier answer, or the default.
func (a *app) fillIn(ctx context.Context, form *schema.Schema, earlier rawjson.Object) (answers rawjson.Object, _ error) {
	for _, field := range form.Parameters() {
		keywords := form.Property(field.Name)
		value := earlier.Get(field.Name)
		if value == nil {
			value = keywords.Get("default")
		}
		if about := strings.Trim(rawjson.Text(keywords.Get("title"))+": "+rawjson.Text(keywords.Get("description")), ": "); about != "" {
			a.err.line("  # " + phrase.Remark(about))
		}
		prompt := "  " + phrase.Remark(field.Name) + " (" + terminal.Line(fault.Excerpt(field.Type, maxQuestion))
		if field.Required {
			prompt += ", required"
		}
		prompt += ")"
		if value != nil {
			prompt += " [" + phrase.Remark(string(value)) + "]"
		}
		for {
			line, err := a.ask(ctx, prompt+": ")
			if err != nil {
				return nil, err
			} else if line == "" {
				break
			}
			given, err := typeField(form, field, line)
			if err == nil {
				value = given
				break
			}
			a.err.problem("error", err.Error(), "")
		}
		if value != nil && string(value) != "null" {
			answers = append(answers, rawjson.Member{Name: field.Name, Value: value})
		}
	}
	return answers, nil
}

// typeField converts a line to the field's type, as is done for key=value. A list has commas between its items.
func typeField(form *schema.Schema, field schema.Parameter, line string) (json.RawMessage, error) {
	texts := []string{line}
	switch {
	case strings.HasSuffix(field.Type, "[]"):
		texts = strings.Split(line, ",")
	case field.Type == "boolean" && isYes(line):
		texts[0] = "true"
	case field.Type == "boolean" && (strings.EqualFold(line, "n") || strings.EqualFold(line, "no")):
		texts[0] = "false"
	}
	var given []json.RawMessage
	for _, text := range texts {
		given = append(given, rawjson.String(strings.TrimSpace(text)))
	}
	object := func(name string, value json.RawMessage) json.RawMessage {
		return rawjson.Object{{Name: name, Value: value}}.JSON()
	}
	alone := schema.Parse(object("properties", object(field.Name, form.Property(field.Name).JSON())))
	answer, err := alone.TypeMembers(object(field.Name, rawjson.Array(given)), []string{field.Name})
	if err == nil {
		answer, err = alone.Complete(answer)
	}
	members, _ := rawjson.Parse(answer)
	return members.Get(field.Name), err
}
