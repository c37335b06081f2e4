package pins

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// This file puts changes into words.

// Summary counts changes, as in "1 tool changed, 2 tools added". With names it gives the first few of each kind.
func Summary(changes []Change, withNames bool) string {
	const mostNamed = 3
	var parts []string
	for _, kind := range []Kind{Changed, Added, Removed} {
		var names []string
		for _, c := range changes {
			if c.Kind == kind && c.Tool != instructions {
				names = append(names, quoted(fault.Excerpt(c.Tool, 64)))
			}
		}
		names = slices.Compact(names)
		part := fmt.Sprintf("%d tools %s", len(names), kind)
		switch len(names) {
		case 0:
			continue
		case 1:
			part = "1 tool " + string(kind)
		}
		if len(names) > mostNamed {
			names = append(names[:mostNamed], "…")
		}
		if withNames {
			part += " (" + strings.Join(names, ", ") + ")"
		}
		parts = append(parts, part)
	}
	if slices.ContainsFunc(changes, func(c Change) bool { return c.Tool == instructions }) {
		parts = append(parts, "instructions changed")
	}
	return strings.Join(parts, ", ")
}

func quoted(name string) string { return terminal.Reveal(strconv.Quote(name)) }

// Text returns the change for a person to judge, with every invisible character spelled out.
// Each line of the server's is indented, so that it cannot pass for a heading.
func (c Change) Text() string {
	const mostShown = 3
	heading := string(c.Kind) + " tool " + quoted(c.Tool)
	if c.Tool == instructions {
		heading = "changed instructions"
	}
	if who := c.ListedFor; len(who) > 0 {
		if len(who) > mostShown {
			who = append(slices.Clone(who[:mostShown]), fmt.Sprintf("and %d more", len(who)-mostShown))
		}
		heading += " (as listed for " + terminal.Reveal(terminal.Line(strings.Join(who, "; "))) + ")"
	}
	switch {
	case c.Tool == instructions:
		return heading + "\n" + difference(rawjson.Text(c.Before), rawjson.Text(c.After))
	case c.Kind == Removed:
		return heading + "\n"
	}

	before, _ := rawjson.Parse(c.Before) // a new tool has none
	after, _ := rawjson.Parse(c.After)
	values := map[string]*[2][][]byte{} // by name, the values before and after; JSON may repeat a name
	var names []string
	for side, members := range []rawjson.Object{before, after} {
		for _, m := range members {
			if values[m.Name] == nil {
				values[m.Name], names = &[2][][]byte{}, append(names, m.Name)
			}
			values[m.Name][side] = append(values[m.Name][side], m.Value)
		}
	}
	var body strings.Builder
	for _, name := range names {
		lines := difference(readable(values[name][0]), readable(values[name][1]))
		if lines == "" { // such as "1" and 1
			lines = difference(fmt.Sprintf("%s", values[name][0]), fmt.Sprintf("%s", values[name][1]))
		}
		if lines != "" && (name != "name" || c.Kind != Added || len(values[name][1]) > 1) {
			body.WriteString("  " + strings.Trim(quoted(name), `"`) + ":\n" + lines)
		}
	}
	return heading + "\n" + body.String()
}

// readable returns a string as its text, and other JSON indented.
func readable(values [][]byte) string {
	var texts []string
	for _, value := range values {
		if value[0] == '"' {
			texts = append(texts, rawjson.Text(value))
		} else {
			texts = append(texts, string(rawjson.Indent(value)))
		}
	}
	return strings.Join(texts, "\n")
}

// difference returns the lines that differ, with a few around them.
func difference(before, after string) string {
	terminated := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text + "\n")
	}
	const headerLines = 4 // three name the two sides, and one starts the first hunk
	lines := strings.Split(string(diff.Diff("before", terminated(before), "after", terminated(after))), "\n")
	var text strings.Builder
	for _, line := range lines[min(headerLines, len(lines)):] {
		switch {
		case strings.HasPrefix(line, "@@"):
			text.WriteString("    …\n")
		case line != "":
			text.WriteString("    " + line[:1] + " " + terminal.Reveal(line[1:]) + "\n")
		}
	}
	return text.String()
}
