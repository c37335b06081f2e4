// Package instructions puts what servers say of themselves before a model. The text is
// bounded, and quoted under its server's name, so that no server can speak for another.
package instructions

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// Of is one server's instructions.
type Of struct{ Server, Text string }

// How many characters the instructions of all servers get together.
const (
	InFull  = 16_000
	InBrief = 2_000
)

// Quote returns the instructions under their headings, or "" if there are none. Long texts are cut
// to equal shares of the room that short texts leave. name returns what a heading calls a server.
func Quote(all []Of, room int, name func(server string) string) string {
	all = slices.DeleteFunc(slices.Clone(all), func(said Of) bool { return said.Text == "" })
	share := shareOf(all, room)
	var sections []string
	for _, said := range all {
		sections = append(sections, "The server of "+name(said.Server)+" says, of its own tools only:\n"+Prefixed(fault.Excerpt(said.Text, share), ">"))
	}
	return strings.Join(sections, "\n\n")
}

// shareOf returns the most characters that each text may have, for all to fit in room.
func shareOf(all []Of, room int) int {
	lengths := make([]int, len(all))
	for i, said := range all {
		lengths[i] = utf8.RuneCountInString(said.Text)
	}
	slices.Sort(lengths)
	left := room
	for i, length := range lengths {
		if share := left / (len(lengths) - i); length > share {
			return share
		}
		left -= length
	}
	return room
}

// Prefixed returns text with a mark before each line. It leaves out empty lines, and
// spells out the characters that could hide text.
func Prefixed(text, mark string) string {
	var lines []string
	for line := range strings.FieldsFuncSeq(text, fault.IsLineEnd) {
		lines = append(lines, mark+" "+terminal.Escape(line))
	}
	return strings.Join(lines, "\n")
}
