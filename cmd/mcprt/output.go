package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// An output is stdout. A pipe or a file gets values byte for byte, and a
// terminal gets them with control characters spelled out.
type output struct {
	file     *os.File
	terminal bool
	before   func() // clears the progress line
	err      error  // the first write that failed
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// width returns the columns of the terminal that file is, or 0.
func width(file *os.File) int {
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}

func (o *output) write(text string) {
	if o.terminal {
		text = terminal.Escape(text)
	}
	o.send(text)
}

func (o *output) send(text string) {
	o.before()
	_, err := o.file.WriteString(text)
	o.noteFailure(err)
}

func (o *output) noteFailure(err error) {
	if err != nil && o.err == nil {
		o.err = fault.New(fault.Usage, "cannot write the output: %w", err)
	}
}

// Write is for text that is safe on a terminal already, and may come in any pieces.
func (o *output) Write(text []byte) (int, error) {
	o.before()
	_, err := o.file.Write(text)
	o.noteFailure(err)
	return len(text), nil
}

func (o *output) printf(format string, args ...any) { o.write(fmt.Sprintf(format, args...)) }

// text prints text, and a line break if it has none of its own.
func (o *output) text(text string) {
	o.write(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		o.write("\n")
	}
}

// exactly prints texts with no line break after the last, except on a terminal.
func (o *output) exactly(texts []string) {
	for i, text := range texts {
		if o.terminal || i < len(texts)-1 {
			o.text(text)
		} else {
			o.write(text)
		}
	}
}

// values prints each JSON value and a line break. A string is printed without its quotes.
func (o *output) values(values []json.RawMessage) {
	var lines strings.Builder
	for _, value := range values {
		switch {
		case value[0] == '"':
			lines.WriteString(rawjson.Text(value))
		case o.terminal:
			lines.WriteString(indented(value))
		default:
			lines.Write(value)
		}
		lines.WriteByte('\n')
	}
	o.write(lines.String())
}

// json prints valid JSON, indented on a terminal and on one line elsewhere.
// Only white space changes.
func (o *output) json(value json.RawMessage) {
	if o.terminal {
		o.text(indented(value))
		return
	}
	_, _ = o.Write(rawjson.Compact(value)) // a failure is kept in o.err
	o.send("\n")
}

// indented returns valid JSON with one value on each line, unless that would multiply its size.
func indented(value json.RawMessage) string {
	const deepest, mostSpace = 32, 32 << 20
	if depth := rawjson.Depth(value); depth > deepest || depth*len(value) > mostSpace {
		return string(rawjson.Compact(value))
	}
	var text bytes.Buffer
	_ = json.Indent(&text, value, "", "  ")
	return text.String()
}

// encode prints one of the command line's own types as JSON.
func (o *output) encode(value any) {
	data, _ := rawjson.Marshal(value) // these types always encode
	o.json(data)
}

// encodePartial prints an array that may be incomplete because of the problems. The first
// object gains the member "problems". An empty array has no place for that member, and would
// look complete. So an empty array with problems is an error, of the first problem's kind.
func encodePartial[T any](out *output, objects []T, problems []*fault.Error) error {
	if len(objects) == 0 && len(problems) > 0 {
		var causes []string
		for _, problem := range problems {
			causes = append(causes, problem.Message)
		}
		return fault.New(problems[0].Kind, "found nothing, but some integrations were left out: %s", strings.Join(causes, "; ")).WithFix(problems[0].Fix)
	}
	items := make([]json.RawMessage, len(objects))
	for i, object := range objects {
		items[i], _ = rawjson.Marshal(object) // the command line's own types always encode
	}
	if len(problems) > 0 {
		first, _ := rawjson.Parse(items[0])
		list, _ := rawjson.Marshal(problems)
		items[0] = append(first, rawjson.Member{Name: "problems", Value: list}).JSON()
	}
	out.json(rawjson.Array(items))
	return nil
}
