// Package syntax turns code as people and models write it into JavaScript that the engine runs.
// It finds a script's value, strips types with esbuild, joins a skill's files, and maps lines back.
//
// It works outside the sandbox on untrusted text. Its own passes take linear time, and bound.go
// decides what esbuild may be given.
package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind byte

const (
	end     kind = iota
	broken       // no parser gets past it
	word         // a name or a keyword
	literal      // a number, a string, a regular expression, or a template with no ${
	opener       // a bracket, or a template up to its first ${
	middle       // a template from a } to the next ${
	closer       // a bracket, or a template from its last }
	mark         // any other punctuation
)

type token struct {
	kind    kind
	text    string
	at      int
	newline bool // a line ends between it and the token before it
	// property is true for a word after a dot. header is true for the brackets after if, for, while or with.
	property, header bool
}

func (t token) end() int { return t.at + len(t.text) }

// is reports whether the token is one of the keywords or marks in a list that has a space around each.
func (t token) is(list string) bool {
	const longest = len("setInterval")
	if t.property || t.kind == literal || t.text == "" || len(t.text) > longest {
		return false
	}
	for from := 1; ; from++ {
		i := strings.Index(list[from:], t.text)
		if i < 0 {
			return false
		}
		from += i
		if list[from-1] == ' ' && list[from+len(t.text)] == ' ' {
			return true
		}
	}
}

// beforeOperand lists the words that an expression may follow, and beforeType those that a type may follow.
const (
	beforeOperand = " await case default delete do else extends in instanceof new of return throw typeof void yield "
	beforeType    = " abstract as asserts declare export implements infer is keyof readonly satisfies unique "
)

// endsOperand reports whether an expression may end with the token.
func (t token) endsOperand() bool {
	return t.kind == literal || t.kind == closer && !t.header || t.kind == word && !t.is(beforeOperand)
}

// A lexer splits JavaScript or TypeScript into tokens, and matches their brackets.
type lexer struct {
	code string
	at   int
	open []token // the openers that are not closed
	last token
}

// doubt looks at the next token, after [lexer.skip]. Only a parser knows whether some slashes start a regular
// expression, and whether some marks start an HTML comment. guess is true for those readings.
func (l *lexer) doubt(newline bool) (guess, doubtful bool) {
	rest, last := l.code[l.at:], l.last
	switch {
	case strings.HasPrefix(rest, "<!--"), strings.HasPrefix(rest, "-->"):
		return rest[0] == '<' || newline, true
	case !strings.HasPrefix(rest, "/"):
		return false, false
	case last.text == ")":
		return last.header, true
	case last.text == "}":
		return newline, true
	case last.is(" ++ -- "):
		return false, true
	case last.endsOperand():
		return false, newline
	}
	return true, last.kind == word || last.is(" > ! ")
}

// skip passes spaces and comments, and reports whether a line ended in them.
func (l *lexer) skip() (newline bool) {
	for l.at < len(l.code) {
		rest := l.code[l.at:]
		switch r, size := utf8.DecodeRuneInString(rest); {
		case strings.HasPrefix(rest, "//"), l.at == 0 && strings.HasPrefix(rest, "#!"):
			l.at += lineLength(rest)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				l.at = len(l.code)
				l.open = append(l.open, token{}) // so that the end counts as broken
				return newline
			}
			newline, l.at = newline || lineLength(comment) < len(comment), l.at+len(comment)+4
		case isSpace(r):
			newline, l.at = newline || isLineEnd(r), l.at+size
		default:
			return newline
		}
	}
	return newline
}

func isSpace(r rune) bool   { return unicode.IsSpace(r) || r == '\uFEFF' }
func isLineEnd(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }

func lineLength(text string) int {
	if i := strings.IndexFunc(text, isLineEnd); i >= 0 {
		return i
	}
	return len(text)
}

// next returns the next token, by the likelier reading.
func (l *lexer) next() token {
	for newline := false; ; {
		newline = l.skip() || newline
		guess, _ := l.doubt(newline)
		if t, ok := l.read(newline, guess); ok {
			return t
		}
	}
}

// read returns the token that follows [lexer.skip], or false after an HTML comment.
func (l *lexer) read(newline, guess bool) (token, bool) {
	rest := l.code[l.at:]
	if guess && rest[0] != '/' {
		l.at += lineLength(rest)
		return token{}, false
	}
	kind, size := l.measure(rest, guess)
	t := token{kind: kind, text: rest[:size], at: l.at, newline: newline, property: kind == word && l.last.text == "."}
	switch kind {
	case opener:
		t.header = t.text == "(" && (l.last.is(" if for while with ") || l.last.kind == word && l.last.header)
		l.open = append(l.open, t)
	case closer:
		t.header, l.open = l.open[len(l.open)-1].header, l.open[:len(l.open)-1]
	}
	t.header = t.header || t.text == "await" && l.last.is(" for ") // which passes it on to the bracket
	l.at, l.last = t.end(), t
	return t, true
}

// innermost returns the first character of the last opener, or 0.
func (l *lexer) innermost() byte {
	if len(l.open) == 0 {
		return 0
	}
	return (l.open[len(l.open)-1].text + " ")[0]
}

func (l *lexer) measure(rest string, isRegexp bool) (kind, int) {
	if rest == "" {
		if len(l.open) > 0 {
			return broken, 0
		}
		return end, 0
	}
	switch c := rest[0]; {
	case isRegexp:
		return measureRegexp(rest)
	case c == '"' || c == '\'':
		return measureString(rest)
	case c == '`':
		return measureTemplate(rest, literal, opener)
	case c == '}' && l.innermost() == '`':
		return measureTemplate(rest, closer, middle)
	case c == '(' || c == '[' || c == '{':
		return opener, 1
	case c == ')' || c == ']' || c == '}':
		if l.innermost() != "([{"[strings.IndexByte(")]}", c)] {
			return broken, 0
		}
		return closer, 1
	case '0' <= c && c <= '9':
		size := wordLength(rest)
		if strings.HasPrefix(rest[size:], ".") {
			size += 1 + wordLength(rest[size+1:])
		}
		return literal, size
	}
	if size := wordLength(rest); size > 0 {
		return word, size
	}
	for _, long := range []string{"=>", "++", "--", "!=", "??", "..."} {
		if strings.HasPrefix(rest, long) {
			return mark, len(long)
		}
	}
	return mark, 1
}

func wordLength(text string) int {
	escaped := false // within the braces of \u{…}
	for i, r := range text {
		switch {
		case r == '{' && strings.HasSuffix(text[:i], `\u`), r == '}' && escaped:
			escaped = r == '{'
		case r >= utf8.RuneSelf && !isSpace(r), 'a' <= r|0x20 && r|0x20 <= 'z', '0' <= r && r <= '9', r == '_', r == '$', r == '\\':
		default:
			return i
		}
	}
	return len(text)
}

func measureString(text string) (kind, int) {
	for i := 1; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		switch {
		case text[i] == text[0]:
			return literal, i + 1
		case strings.HasPrefix(text[i:], "\\\r\n"):
			i += 2
		case text[i] == '\\':
			i++
		}
	}
	return broken, 0
}

func measureTemplate(text string, ifEnded, ifInterrupted kind) (kind, int) {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '`':
			return ifEnded, i + 1
		case strings.HasPrefix(text[i:], "${"):
			return ifInterrupted, i + 2
		case text[i] == '\\':
			i++
		}
	}
	return broken, 0
}

func measureRegexp(text string) (kind, int) {
	inClass, escaped := false, false
	for i, r := range text[1:] {
		switch {
		case isLineEnd(r):
			return broken, 0
		case escaped || r == '\\':
			escaped = !escaped
		case r == '[' || r == ']':
			inClass = r == '['
		case r == '/' && !inClass:
			flags := text[i+2:][:wordLength(text[i+2:])]
			if strings.Trim(flags, "dgimsuvy") != "" {
				return broken, 0
			}
			return literal, i + 2 + len(flags)
		}
	}
	return broken, 0
}
