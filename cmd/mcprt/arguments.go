package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/pasted"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxInput bounds a file or standard input, which may never end.
const maxInput = 32 * bytesize.MiB

// parseArguments builds a tool's arguments from --args and then the pairs, which
// override it. It returns them as core.Request's Arguments and Untyped.
func parseArguments(ctx context.Context, whole string, pairs []string) (arguments json.RawMessage, untyped []string, err error) {
	in := inputs{ctx: ctx}
	object, err := in.object(whole)
	if err != nil || len(pairs) == 0 {
		return object, nil, err
	}
	members, _ := rawjson.Parse(object) // it has been checked
	var given rawjson.Object
	texts := map[string][]json.RawMessage{} // the key=value texts by name; a name given as JSON or a file maps to nil
	for i, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		name := key
		if strings.HasSuffix(key, ":") || strings.HasSuffix(key, "@") {
			name = key[:len(key)-1]
		}
		if !ok || name == "" || strings.HasPrefix(name, "{") || !utf8.ValidString(pair) {
			// The pair is not echoed: it may be a secret that lost its key.
			return nil, nil, fault.New(fault.Usage, "argument %d is not key=value in UTF-8", i+1).
				WithHint("write key=value, key:=JSON or key@=FILE, in quotes if it has spaces; a whole object goes after --args")
		}
		earlier, repeated := texts[name]
		if repeated && (name != key || earlier == nil) {
			return nil, nil, fault.New(fault.Usage, "argument %q is given more than once", name)
		}
		value, err := in.value(name, key[len(name):], text)
		if err != nil {
			return nil, nil, err
		}
		texts[name] = nil
		if name == key {
			texts[name] = append(earlier, value)
		}
		if !repeated {
			given = append(given, rawjson.Member{Name: name, Value: value})
		}
	}
	for i, member := range given {
		if list := texts[member.Name]; list != nil {
			given[i].Value, untyped = rawjson.Array(list), append(untyped, member.Name)
		}
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool {
		_, overridden := texts[m.Name]
		return overridden
	})
	return append(members, given...).JSON(), untyped, nil
}

// inputs reads the files that arguments name.
type inputs struct {
	ctx       context.Context
	stdinUsed bool
}

// value returns the JSON for one pair, whose operator is "", ":" or "@".
func (in *inputs) value(name, operator, text string) (json.RawMessage, error) {
	switch operator {
	case ":":
		if err := checkJSON([]byte(text), "for text, write "+name+"=..."); err != nil {
			return nil, fault.In(err, "the value of "+name+":= is not JSON")
		}
		return json.RawMessage(text), nil
	case "@":
		content, err := in.read(text)
		return rawjson.String(string(content)), err
	}
	return rawjson.String(text), nil
}

// object returns the JSON object that --args gives.
func (in *inputs) object(flag string) (json.RawMessage, error) {
	if flag == "" {
		return json.RawMessage("{}"), nil
	}
	text := []byte(flag)
	if path, isFile := strings.CutPrefix(flag, "@"); isFile || flag == "-" {
		var err error
		text, err = in.read(path)
		if err != nil {
			return nil, err
		}
	}
	const hint = `give one JSON object, such as '{"query": "launch"}', or @FILE, or -`
	if err := checkJSON(text, hint); err != nil {
		return nil, fault.In(err, "--args")
	}
	if !rawjson.IsObject(text) {
		return nil, fault.New(fault.Usage, "--args: not a valid JSON object").WithHint(hint)
	}
	return bytes.TrimSpace(text), nil
}

// checkJSON returns nil for one JSON value in UTF-8. hint is used unless a pasted character explains the error.
func checkJSON(text []byte, hint string) *fault.Error {
	if !utf8.Valid(text) {
		return fault.New(fault.Usage, "it is not UTF-8 text").WithHint("set the terminal to UTF-8, or give a file")
	} else if rawjson.Valid(text) {
		return nil
	}
	err := json.Unmarshal(text, new(json.RawMessage)) // slower, but its error has the place
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
		return fault.New(fault.Usage, "line %d: %w", line, err).WithHint("%s", pasted.LineHint(text, line, hint))
	}
	return nil
}

// read returns the text of a file, a pipe, or for "-" standard input.
func (in *inputs) read(path string) ([]byte, error) {
	source := path
	if path == "-" {
		source = "standard input"
		if in.stdinUsed {
			return nil, fault.New(fault.Usage, "two arguments read standard input")
		}
		in.stdinUsed = true
	}
	data, err := interruptibly(in.ctx, func() ([]byte, error) {
		file := os.Stdin
		if path != "-" {
			var err error
			file, err = os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
		}
		return files.ReadOpen(file, maxInput)
	})
	if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	if int64(len(data)) > int64(maxInput) {
		return nil, fault.New(fault.Limit, "%s is over the limit of %s for an argument or a script", source, maxInput).
			WithHint("give less at a time")
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fault.New(fault.Usage, "%s: %w", source, err).WithHint("save it as UTF-8; give binary data as base64")
	}
	return text, nil
}

// interruptibly lets Ctrl-C end a read that may block. The read is then left
// behind, which is harmless in a process that is about to exit.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, fault.Interrupted(ctx)
	}
}
