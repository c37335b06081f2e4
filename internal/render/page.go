package render

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

const (
	lineChars = 4096
	maxIndent = 16 // levels; more would let nesting square a file's size
	// Indentation may add as many bytes as a result has, and indentSlack more.
	indentSlack = 1 << 20
)

// file lays out a complete selection, and reports false if that takes more than the
// policy allows. The data of a client's blocks comes last. The first shownMedia images
// and sounds are left out, since the client gets them in the response.
func (s *selection) file(shownMedia int) ([]byte, bool) {
	if p := s.layOut(shownMedia, true); p.room >= 0 {
		return p.data, true
	}
	p := s.layOut(shownMedia, false)
	return p.data, p.room >= 0
}

func (s *selection) layOut(shownMedia int, indent bool) *page {
	p := &page{data: make([]byte, 0, min(s.size/2, s.policy.MaxSavedChars)), width: lineChars, room: s.policy.MaxSavedChars}
	if s.client != nil {
		p.width = anyWidth
	}
	if indent {
		p.spare = s.size + indentSlack
	}
	if s.failed {
		p.section("isError: true", block{})
	}
	bodies := page{width: anyWidth, room: math.MaxInt}
	number, afterOdd := 0, false
	add := func(b block) {
		if b.repeat {
			return
		}
		number++
		title := "block " + strconv.Itoa(number)
		if b.odd && afterOdd { // a heading for each of a million such blocks would multiply the size
			p.body(b)
		} else {
			p.section(title+": "+b.label(), b)
		}
		afterOdd = b.odd
		if b.media != "" && shownMedia > 0 {
			shownMedia--
		} else if b.body != nil {
			bodies.section(title+", with its data", block{text: string(b.body)})
		}
	}
	if s.skipped > 0 {
		s.eachBlock(add)
	} else {
		for _, b := range s.blocks {
			add(b)
		}
	}
	if s.structured.text != "" {
		p.section("structuredContent", s.structured)
	}
	if len(s.notices) > 0 {
		p.section("notices", block{text: strings.Join(s.notices, "\n")})
	}
	p.text(string(bodies.data))
	return p
}

// anyWidth is for a reader that pages by bytes. No line is then wrapped, and text stays as it came.
const anyWidth = math.MaxInt

// A page collects wrapped lines until its room runs out.
type page struct {
	data                []byte
	column, width, room int
	spare               int // bytes that indentation may yet add
}

func (p *page) section(title string, b block) {
	p.text("--- " + title + " ---\n")
	p.body(b)
}

func (p *page) body(b block) {
	hasLines := p.width == anyWidth && strings.Contains(strings.TrimSpace(b.text), "\n")
	if b.isJSON && !hasLines {
		p.json(b.text)
	} else {
		p.text(b.text)
	}
	if p.column > 0 {
		p.newline()
	}
}

func (p *page) newline() {
	p.column, p.room = 0, p.room-1
	if p.room >= 0 {
		p.data = append(p.data, '\n')
	}
}

// put keeps a piece of at most a line's length on one line.
func (p *page) put(piece string) {
	size := length(piece)
	if size > p.width-p.column {
		p.newline()
	}
	p.column, p.room = p.column+size, p.room-size
	if p.room >= 0 {
		p.data = append(p.data, piece...)
	}
}

func (p *page) text(text string) {
	special := func(r rune) bool { return r == '\n' || p.width != anyWidth && r < ' ' && r != '\t' && r != '\r' }
	for text != "" {
		end := strings.IndexFunc(text, special)
		if end < 0 {
			end = len(text)
		}
		for run := text[:end]; run != ""; {
			piece := prefix(run, max(1, p.width-p.column))
			p.put(piece)
			run = run[len(piece):]
		}
		switch {
		case end == len(text):
			return
		case text[end] == '\n':
			p.newline()
		default:
			p.put(escape(rune(text[end]))) // a reader may refuse a file that looks binary
		}
		text = text[end+1:]
	}
}

// indented yields each token of valid JSON, commas and colons included. With each token it
// yields the indentation of the line that the token starts, or -1 if the token starts no line.
// rawjson.Tokens would validate the JSON again, and saving a result would take half as long again.
func indented(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		depth, last := 0, byte(0)
		for start, end := 0, 0; start < len(text); start = end {
			end = tokenEnd(text, start)
			first := text[start]
			if first <= ' ' {
				continue
			}
			opened, closes := last == '{' || last == '[', first == '}' || first == ']'
			if opened {
				depth++
			}
			if closes {
				depth--
			}
			spaces := -1
			if last == ',' || opened != closes {
				spaces = 2 * min(depth, maxIndent)
			}
			last = first
			if !yield(spaces, text[start:end]) {
				return
			}
		}
	}
}

// tokenEnd returns the offset after the token or the space at start, in valid JSON.
func tokenEnd(text string, start int) int {
	switch text[start] {
	case '"':
		return rawjson.StringEnd(text, start)
	case '{', '}', '[', ']', ',', ':', ' ', '\t', '\r', '\n':
		return start + 1
	}
	for end := start; ; end++ {
		if end == len(text) || text[end] <= ' ' || text[end] == ',' || text[end] == ']' || text[end] == '}' {
			return end
		}
	}
}

// json indents valid JSON, unless that would add more than the page can spare.
func (p *page) json(text string) {
	added := 0
	for spaces, token := range indented(text) {
		added += spaces + 1
		if token == ":" {
			added++
		}
	}
	indent := added <= p.spare
	if indent {
		p.spare -= added
		p.data = slices.Grow(p.data, max(0, min(len(text)+added+1, p.room)))
	}
	margin := strings.Repeat(" ", 2*maxIndent)
	for spaces, token := range indented(text) {
		if indent && spaces >= 0 {
			p.newline()
			p.put(margin[:spaces])
		}
		switch {
		case indent && token == ":":
			p.put(": ")
		case p.width == anyWidth || len(token) <= p.width && !strings.Contains(token, `\n`):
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
		p.put(token[:size])
		if token[:size] == `\n` {
			p.newline()
		}
		token = token[size:]
	}
}
