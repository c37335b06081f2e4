package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// diagnostics is stderr. It escapes all text, since what is written there tends
// to end up on a terminal even when it is not one. It is safe for concurrent use.
type diagnostics struct {
	file     *os.File
	terminal bool
	// json, unless nil, takes every message in place of the plain text.
	json *slog.Logger

	mu     sync.Mutex
	status bool // a progress line is showing
	asking bool // a prompt is showing, and no progress line may replace it
}

// show replaces the progress line with text. Text without a final line break is the new progress line.
func (d *diagnostics) show(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.asking && !strings.HasSuffix(text, "\n") {
		return
	}
	clearLine := ""
	if d.status {
		clearLine = "\r\x1b[K"
	}
	d.status = text != "" && !strings.HasSuffix(text, "\n")
	if clearLine+text != "" {
		_, _ = d.file.WriteString(clearLine + text) // there is nowhere else to say that it failed
	}
}

// working says what the command is waiting for, if stderr is a terminal.
func (d *diagnostics) working(what string) {
	if d.terminal {
		d.show("mcprt: " + what)
	}
}

// prompt shows text that stays until [diagnostics.answered].
func (d *diagnostics) prompt(text string) {
	d.show(text)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status, d.asking = false, true
}

func (d *diagnostics) answered() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asking = false
}

func (d *diagnostics) line(text string) {
	if d.json != nil {
		d.json.Info(text)
		return
	}
	d.show(terminal.Escape(strings.TrimRight(text, "\n")) + "\n")
}

func (d *diagnostics) problem(level, message, hint string) {
	if d.json != nil {
		d.json.Log(context.Background(), map[string]slog.Level{"error": slog.LevelError, "warning": slog.LevelWarn}[level], message, "hint", hint)
		return
	}
	text := "mcprt: " + level + ": " + terminal.Block(message) + "\n"
	if hint != "" {
		text += "mcprt: hint: " + terminal.Block(hint) + "\n"
	}
	d.show(text)
}

// progress shows a server's report in place of its previous report.
func (d *diagnostics) progress(done, total float64, message string) {
	amount := strconv.FormatFloat(done, 'g', 10, 64)
	if total > 0 {
		amount = fmt.Sprintf("%.0f%%", 100*done/total)
	} else if done < 1 { // such a number only says that the server is still at work
		amount = "…"
	}
	// A line that wrapped could not be cleared, and a character may be two wide.
	d.show(fault.Excerpt("mcprt: "+amount+" "+terminal.Line(message), max(width(d.file), 80)/2-1))
}

// A logHandler prints warnings. On a terminal it also shows slow steps as a progress line.
// With --verbose it prints every record.
type logHandler struct {
	to      *diagnostics
	verbose bool
	attrs   []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.verbose || level >= slog.LevelWarn || level == slog.LevelInfo && h.to.terminal
}

func (h *logHandler) Handle(_ context.Context, record slog.Record) error {
	text, hint := record.Message, ""
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), record.Attrs) {
		value := attr.Value.String()
		switch {
		case attr.Key == "hint":
			hint = value
			continue
		case attr.Value.Kind() == slog.KindDuration:
			value = attr.Value.Duration().Round(100 * time.Microsecond).String()
		case strings.ContainsAny(value, " \n") || value == "":
			value = strconv.Quote(value)
		}
		text += " " + attr.Key + "=" + value
	}
	switch {
	case record.Level >= slog.LevelWarn:
		h.to.problem("warning", text, hint)
	case record.Level == slog.LevelInfo && !h.verbose:
		h.to.show("mcprt: " + terminal.Line(text))
	default:
		h.to.problem("trace", text, hint)
	}
	return nil
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.to, h.verbose, slices.Concat(h.attrs, attrs)}
}

// WithGroup does nothing, because mcprt logs no groups.
func (h *logHandler) WithGroup(string) slog.Handler { return h }
