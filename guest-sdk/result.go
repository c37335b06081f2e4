package guest

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// A Result is the MCP result of a tool.
type Result struct {
	// Raw is the whole result, as the server sent it.
	Raw JSON
	// Structured is its structured content, or nil.
	Structured JSON

	content JSON     // or Raw, if it has no such member
	texts   [][]byte // of the text blocks
	others  []string // the types of the other blocks
}

// toolResult splits a result, and turns a reported failure into an error.
func toolResult(raw JSON, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	r, failed := &Result{Raw: raw, content: raw}, false
	for name, value := range raw.Members() {
		switch {
		case name == "isError":
			failed = value.Bool()
		case name == "structuredContent" && !value.isNull():
			r.Structured = value
		case name == "content":
			if r.content = value; value.isNull() {
				r.content = Array()
			}
		}
	}
	r.texts, r.others = splitBlocks(r.content)
	if !failed {
		return r, nil
	}
	message := r.text()
	if message == "" {
		message = strings.Join(append([]string{"the tool reported failure"}, mention(r.others)...), " ")
		if r.Structured != nil {
			message = string(r.Structured)
		}
	}
	return nil, &Error{Kind: ToolError, Message: message, MayHaveRun: true, Result: raw}
}

// splitBlocks serves a tool's content and a resource's, which has no types.
func splitBlocks(blocks JSON) (texts [][]byte, others []string) {
	for block := range blocks.Elements() {
		var kind string
		var text JSON
		for name, value := range block.Members() {
			switch name {
			case "type":
				kind = value.Text()
			case "text":
				text = value
			}
		}
		switch {
		case text.isString() && (kind == "text" || kind == ""):
			texts = append(texts, text.unquote())
		case kind == "":
			others = append(others, "binary")
		default:
			others = append(others, kind)
		}
	}
	return texts, others
}

func (r *Result) text() string { return string(bytes.Join(r.texts, []byte("\n"))) }

// Value returns the result's value as [Result.Output] finds it, with plain
// text as a JSON string.
func (r *Result) Value() JSON {
	if value := r.json(); value != nil {
		return value
	}
	return Quote(r.text())
}

// json returns the value, or nil if that is plain text.
func (r *Result) json() JSON {
	switch {
	case r.Structured != nil:
		return r.Structured
	case len(r.texts) == 0:
		return r.content
	case len(r.texts) == 1:
		value := JSON(bytes.Trim(r.texts[0], space))
		if len(value) > 0 && (value[0] == '{' || value[0] == '[') && value.Valid() {
			return value
		}
	}
	return nil
}

// Output interprets the result. Its value is the structured content; else a
// sole text block that holds a JSON object or array, decoded; else the text
// blocks, in order; else the array of blocks. What the value leaves out is
// mentioned in the notes.
func (r *Result) Output() Output {
	out := Output{JSON: r.json(), Result: r.Raw}
	if out.JSON == nil {
		out.Text = r.text()
	}
	if r.Structured != nil {
		out.Notes = newText(r.texts, r.Structured)
	}
	if r.Structured != nil || len(r.texts) > 0 {
		out.Notes = append(out.Notes, mention(r.others)...)
	}
	return out
}

// newText returns the texts that repeat no part of value that [parts] knows.
func newText(texts [][]byte, value JSON) []string {
	var added []string
	var known map[digest]bool
	for _, text := range texts {
		if bytes.Equal(text, value) || len(bytes.Trim(text, space)) == 0 {
			continue
		}
		if known == nil {
			known = parts(value)
		}
		asJSON, valid := JSON(text).digest()
		if repeats := valid && known[asJSON] || known[digestOf('"', text)]; !repeats {
			added = append(added, string(text))
		}
	}
	return added
}

// parts returns the digests of a value, of its fields, and of their elements:
// a server that wraps a list as {"result": [...]} may send a text for each.
func parts(value JSON) map[digest]bool {
	known := map[digest]bool{}
	add := func(part JSON) {
		d, _ := part.digest()
		known[d] = true
	}
	add(value)
	for _, field := range value.Members() {
		add(field)
		for element := range field.Elements() {
			add(element)
		}
	}
	return known
}

func mention(others []string) []string {
	if len(others) == 0 {
		return nil
	}
	count := strconv.Itoa(len(others)) + " more blocks"
	if len(others) == 1 {
		count = "1 more block"
	}
	slices.Sort(others)
	return []string{"(the whole result, which --json prints, has " + count + ": " + strings.Join(slices.Compact(others), ", ") + ")"}
}

// readOutput reads a resource. Its value is its text, never decoded; or, if
// any part is binary, the array of its contents.
func readOutput(uri string) (Output, error) {
	raw, err := ReadResource("", uri)
	if err != nil {
		return Output{}, err
	}
	contents := raw.Get("contents")
	texts, others := splitBlocks(contents)
	if len(others) > 0 {
		return Output{JSON: contents, Result: raw}, nil
	}
	return Output{Text: string(bytes.Join(texts, []byte("\n"))), Result: raw}, nil
}
