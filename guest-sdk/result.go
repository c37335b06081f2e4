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
	extras  []Member // of Raw, such as _meta
	blocks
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
			r.content = value
			if value.isNull() {
				r.content = Array()
			}
		default:
			r.extras = append(r.extras, Member{name, value})
		}
	}
	r.blocks = splitBlocks(r.content)
	if !failed {
		return r, nil
	}
	text, mention := r.failureMessage()
	return nil, &Error{Kind: ToolError, Message: text + mention, MayHaveRun: true, Result: raw, mention: mention}
}

// failureMessage returns the text of a failed result, and a line for each thing that the text leaves out.
func (r *Result) failureMessage() (text, mention string) {
	const mostQuoted = 2000 // a model reads the structured content itself as well
	hint := wholeResultOf("the tool")
	text, others := r.text(), r.mentionOthers(hint)
	lines := []string{""}
	switch {
	case text == "" && r.Structured == nil:
		return strings.Join(append([]string{"the tool reported failure"}, others...), " "), ""
	case text == "":
		text = string(r.Structured)
	case r.Structured == nil || r.textHasStructured():
	case len(r.Structured) > mostQuoted:
		lines = append(lines, "(the result has "+strconv.Itoa(len(r.Structured))+" bytes of structured content"+hint)
	default: // JSON has line breaks only between its tokens
		lines = append(lines, "(the result has structured content: "+strings.Map(dropLineBreak, string(r.Structured))+")")
	}
	return text, strings.Join(append(lines, others...), "\n")
}

func dropLineBreak(r rune) rune {
	if r == '\n' || r == '\r' {
		return -1
	}
	return r
}

// textHasStructured reports whether the structured content says no more than the text:
// it is empty, or equals a text, or only wraps a text as {"error": "…"} does.
func (r *Result) textHasStructured() bool {
	values := []JSON{r.Structured}
	switch members := membersOf(r.Structured); {
	case len(members) == 0 && r.Structured.is('{'):
		return true
	case len(members) == 1 && members[0].Value.isString():
		values = append(values, members[0].Value)
	}
	return slices.ContainsFunc(values, func(value JSON) bool {
		sought, _ := value.digest()
		return slices.ContainsFunc(r.texts, func(text []byte) bool {
			asJSON, valid := JSON(text).digest()
			return valid && asJSON == sought || digestOf('"', text) == sought
		})
	})
}

// Value returns the result's value as [Result.Output] finds it, with plain text
// as a JSON string.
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
		if value := JSON(bytes.Trim(r.texts[0], space)); decodable(value) {
			return value
		}
	}
	return nil
}

// Output interprets the result. Its value is the structured content; else a sole
// text that holds a JSON object or array, decoded; else the texts, in order; else
// the array of blocks. An embedded resource's text counts as a text block's does.
// What the value leaves out is in the notes, or is mentioned there.
//
// A text whose JSON has duplicate keys stays text, since a parser would lose a value.
// So does a text that nests more than 64 deep.
func (r *Result) Output() Output { return r.output(wholeResult) }

// Extract is [Result.Output] for an operation that builds its own answer from the
// result of the named tool. If just one of several texts holds a JSON object or array,
// that text is the value, and the other texts are notes. A note on blocks that are
// left out says to call the tool directly. The output has no Result.
func (r *Result) Extract(tool string) Output {
	part := *r
	var notices []string
	if r.Structured == nil && len(r.texts) > 1 {
		var values [][]byte
		for _, text := range r.texts {
			if trimmed := bytes.Trim(text, space); decodable(trimmed) {
				values = append(values, trimmed)
			} else if len(trimmed) > 0 {
				notices = append(notices, string(text))
			}
		}
		if len(values) == 1 {
			part.texts, part.resources = values, tally{}
		} else {
			notices = nil
		}
	}
	out := part.output(wholeResultOf(tool))
	out.Notes, out.Result = append(notices, out.Notes...), nil
	return out
}

func (r *Result) output(hint string) Output {
	out := Output{JSON: r.json(), Result: r.Raw}
	if out.JSON == nil {
		out.Text = r.text()
	}
	switch {
	case r.Structured != nil:
		out.Notes = append(r.newTexts(), r.mentionOthers(hint)...)
	case len(r.texts) > 0:
		out.Notes = append(r.mentionResources(hint), r.mentionOthers(hint)...)
	}
	return out
}

// newTexts returns the texts that repeat no part of the structured content.
func (r *Result) newTexts() (notes []string) {
	// A text may repeat a part as a string, or as JSON.
	type candidate struct {
		text             []byte
		asString, asJSON digest
	}
	var candidates []candidate
	var sought []digest
	for _, text := range r.texts {
		if bytes.Equal(text, r.Structured) || len(bytes.Trim(text, space)) == 0 {
			continue
		}
		asString := digestOf('"', text)
		asJSON, valid := JSON(text).digest()
		if !valid {
			asJSON = asString
		}
		candidates, sought = append(candidates, candidate{text, asString, asJSON}), append(sought, asString, asJSON)
	}
	if len(candidates) == 0 {
		return nil
	}
	slices.Sort(sought)
	found := map[digest]bool{}
	c := checker{text: r.Structured, digesting: true, part: func(d digest) {
		if _, ok := slices.BinarySearch(sought, d); ok {
			found[d] = true
		}
	}}
	whole, _ := c.document()
	found[whole] = true
	for _, each := range candidates {
		if !found[each.asString] && !found[each.asJSON] {
			notes = append(notes, string(each.text))
		}
	}
	return notes
}
