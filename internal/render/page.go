package render

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	lineChars = 4096
	maxIndent = 16 // levels; more would let nesting square a file's size
)

// file lays out the selection for a reader that pages by lines. It reports
// false if that takes more than the policy allows.
func (s *selection) file() ([]byte, bool) {
	p := page{room: s.policy.MaxSavedChars}
	if s.failed {
		p.section("isError: true", block{})
	}
	for i, b := range s.blocks {
		kind := b.meta
		if kind == "" {
			kind = "text"
		}
		p.section("block "+strconv.Itoa(i+1)+": "+kind, b)
	}
	if s.structured.text != "" {
		p.section("structuredContent", s.structured)
	}
	return p.data, p.room >= 0
}

// A page collects wrapped lines until its room runs out.
type page struct {
	data         []byte
	column, room int
}

func (p *page) section(title string, b block) {
	p.text("--- " + title + " ---\n")
	if b.isJSON {
		p.json(b.text)
	} else {
		p.text(b.text)
	}
	if p.column > 0 {
		p.newline()
	}
}

func (p *page) newline() {
	if p.column, p.room = 0, p.room-1; p.room >= 0 {
		p.data = append(p.data, '\n')
	}
}

// put keeps a piece of at most a line's length on one line.
func (p *page) put(piece string) {
	size := length(piece)
	if p.column+size > lineChars {
		p.newline()
	}
	if p.column, p.room = p.column+size, p.room-size; p.room >= 0 {
		p.data = append(p.data, piece...)
	}
}

func (p *page) text(text string) {
	for i, r := range text {
		switch {
		case r == '\n':
			p.newline()
		case r < ' ' && r != '\t' && r != '\r':
			p.put(escape(r)) // a reader may refuse a file that looks binary
		default:
			p.put(text[i : i+utf8.RuneLen(r)])
		}
	}
}

// json puts each value of valid JSON on a line of its own.
func (p *page) json(text string) {
	depth, last := 0, byte(0)
	for _, token := range tokens(text) {
		c := token[0]
		opened, closes := last == '{' || last == '[', c == '}' || c == ']'
		if opened {
			depth++
		}
		if closes {
			depth--
		}
		if last == ',' || opened != closes {
			p.newline()
			p.put(strings.Repeat("  ", min(depth, maxIndent)))
		}
		switch last = c; {
		case c == ':':
			p.put(": ")
		case len(token) <= lineChars && !strings.Contains(token, `\n`):
			p.put(token)
		default:
			p.long(token)
		}
	}
}

// long breaks a token after each \n, so that a page held in a string has lines.
func (p *page) long(token string) {
	for token != "" {
		_, size := utf8.DecodeRuneInString(token)
		if token[0] == '\\' {
			size = min(escapeSize(token), len(token))
		}
		if p.put(token[:size]); token[:size] == `\n` {
			p.newline()
		}
		token = token[size:]
	}
}
