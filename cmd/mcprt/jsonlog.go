package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/mcprt/mcprt/internal/config"
)

// chooseLogFormat makes every later line on stderr one JSON object, if serve's flag or [gateway] asks
// for that. It reads the arguments itself, since a mistake in them must be reported in that format too.
func (a *app) chooseLogFormat() {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	format, configFile := flags.String("log-format", "", ""), flags.String("config", "", "")
	_ = flags.Parse(os.Args[1:])
	if home, err := homeDir(); err == nil && *format == "" {
		*format = config.GatewayLogFormat(home, *configFile)
	}
	if *format != config.JSONLog {
		return
	}
	level := slog.LevelInfo
	if a.verbose {
		level = slog.LevelDebug
	}
	a.err.terminal = false
	a.err.json = slog.New(slog.NewJSONHandler(jsonLines{a.err}, &slog.HandlerOptions{Level: level, ReplaceAttr: logAttr}))
	slog.SetDefault(a.err.json) // for what libraries print by package log
}

// logAttr writes a duration in seconds, and leaves out empty text.
func logAttr(_ []string, attr slog.Attr) slog.Attr {
	switch kind := attr.Value.Kind(); {
	case kind == slog.KindDuration:
		return slog.Float64(attr.Key, attr.Value.Duration().Seconds())
	case kind == slog.KindString && attr.Value.String() == "" && attr.Key != slog.MessageKey:
		return slog.Attr{}
	}
	return attr
}

// jsonLines escapes the characters that JSON allows in a string, but that a terminal would act on.
type jsonLines struct{ to *diagnostics }

func (w jsonLines) Write(line []byte) (int, error) {
	var text strings.Builder
	for _, r := range string(line) {
		if r == '\n' || unicode.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	w.to.show(text.String())
	return len(line), nil
}
