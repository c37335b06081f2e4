package syntax

import "slices"

// These bound the work on a script of any size. A script beyond them runs as it is written.
const maxRewritten, maxTokens, maxNesting = 2 << 20, 200_000, 1000

// outline returns the tokens of a part of code. A bracket and all within it is one token, of the
// kind closer. It returns nil if the brackets do not match.
func outline(code string, from, to int) (tokens []token) {
	l := lexer{code: code[:to], at: from}
	for t := l.next(); t.kind != end; t = l.next() {
		switch {
		case t.kind == broken || len(tokens) > maxTokens || len(l.open) > maxNesting:
			return nil
		case t.kind == closer && len(l.open) == 0:
			group := &tokens[len(tokens)-1]
			group.kind, group.text = closer, code[group.at:t.end()]
		case len(l.open) == 0, t.kind == opener && len(l.open) == 1:
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (t token) isGroup(bracket byte) bool { return t.kind == closer && t.text[0] == bracket }

// A statement is some tokens of an outline.
type statement []token

// at returns a token, or the zero token if there is none at that index.
func (s statement) at(i int) token {
	if i < 0 || i >= len(s) {
		return token{}
	}
	return s[i]
}

// bare returns the statement without its semicolon.
func (s statement) bare() statement {
	if s.at(len(s)-1).text == ";" {
		return s[:len(s)-1]
	}
	return s
}

// statements splits an outline, and leaves out the empty statements.
func statements(rest statement) (all []statement) {
	for len(rest) > 0 {
		size := min(len(rest), max(1, rest.skip(0, 0)))
		if rest[0].text != ";" {
			all = append(all, rest[:size])
		}
		rest = rest[size:]
	}
	return all
}

// skip returns the index after the statement that starts at i.
func (s statement) skip(i, depth int) int {
	switch t := s.at(i); {
	case i >= len(s) || depth > maxNesting:
		return len(s)
	case t.text == ";", t.isGroup('{'):
		return i + 1
	case t.is(" if "):
		i = s.skip(i+2, depth+1)
		if s.at(i).is(" else ") {
			return s.skip(i+1, depth+1)
		}
		return i
	case t.is(" for ") && s.at(i+1).is(" await "):
		return s.skip(i+3, depth+1)
	case t.is(" for while with switch "), t.kind == word && s.at(i+1).text == ":":
		return s.skip(i+2, depth+1)
	case t.is(" do "):
		return s.skip(i+1, depth+1) + 2
	case t.is(" try "):
		for i++; s.at(i).isGroup('(') || s.at(i).isGroup('{') && s.at(i+1).is(" catch finally ") || s.at(i).is(" catch finally "); {
			i++
		}
		return i + 1
	case t.is(" export ") && s.at(i+1).is(" default ") && s.hasBody(i+2):
		return s.skip(i+2, depth+1)
	case t.is(" export declare abstract const ") && s.hasBody(i+1):
		return s.skip(i+1, depth+1)
	case s.hasBody(i):
		for i++; i < len(s) && s[i].text != ";" && (!s[i].isGroup('{') || s[i-1].is(" : | & < , => extends is ")); {
			i++
		}
		return i + 1
	}
	isType := s.at(i).is(" type declare ") && s.at(i+1).kind == word
	for i++; i < len(s) && s[i-1].text != ";" && !s.breaksBefore(i, isType); {
		i++
	}
	return i
}

// hasBody reports whether a declaration that ends with its braces starts at i.
func (s statement) hasBody(i int) bool {
	t, next := s.at(i), s.at(i+1)
	return t.is(" function class enum ") || !next.newline && (t.is(" async ") && next.is(" function ") || t.is(" interface ") && next.kind == word)
}

// breaksBefore reports whether a semicolon is implied before the token at i.
func (s statement) breaksBefore(i int, isType bool) bool {
	last, t := s[i-1], s[i]
	ended := last.endsOperand() && (!last.is(" const let var as satisfies keyof ") || s.at(i-2).is(" as ")) ||
		last.is(" ++ -- ") && !last.newline || last.is(" return ") || isType && last.is(" > void ")
	starts := t.kind == word && !t.is(" in instanceof extends ") || t.kind == literal && t.text[0] != '`' || t.is(" ! ~ ++ -- ") ||
		t.isGroup('{') && !last.isGroup('(') || t.isGroup('{') && !slices.ContainsFunc(s[max(0, i-4):i], func(t token) bool { return t.is(" function ") }) ||
		isType && t.isGroup('(')
	return t.newline && ended && starts
}

// isExpression reports whether the statement is an expression, and not a block.
func (s statement) isExpression() bool {
	first, second := s.at(0), s.at(1)
	return len(s) > 0 && !s.isDeclaration() && !first.isGroup('{') && (first.kind != word || second.text != ":") &&
		!first.is(" ; if for while do with switch try return throw break continue debugger import export else catch finally ")
}

func (s statement) isDirective() bool {
	return len(s.bare()) == 1 && (s[0].text == `"use strict"` || s[0].text == `'use strict'`)
}

// isDeclaration reports whether the statement declares a name.
func (s statement) isDeclaration() bool {
	first, second := s.at(0), s.at(1)
	return s.hasBody(0) || first.is(" const var let ") ||
		first.is(" type declare abstract namespace using ") && second.kind == word && !second.is(" in instanceof ") || first.is(" await ") && second.is(" using ")
}

// isFunction reports whether the tokens are one function or arrow, and not a call of it.
func (s statement) isFunction(code string) bool {
	for depth := 0; len(s) == 1 && s[0].isGroup('(') && depth < 4; depth++ {
		s = outline(code, s[0].at+1, s[0].end()-1)
	}
	if s.at(0).is(" async ") && s.at(1).text != "=>" {
		s = s[1:]
	}
	if s.at(0).is(" function ") {
		return s.at(1).text != "*" && s.at(len(s)-1).isGroup('{') && s.skip(0, 0) == len(s)
	}
	arrow := slices.IndexFunc(s, func(t token) bool { return t.text == "=>" })
	return arrow == 1 && (s[0].kind == word || s[0].isGroup('(')) || arrow > 1 && (s[0].text == "<" || s[0].isGroup('(') && s[1].text == ":")
}

// function returns the name of the function that the statement declares, or "".
func (s statement) function(code string) string {
	if s.hasBody(0) && s.isFunction(code) {
		if name := s.at(1 + slices.IndexFunc(s, func(t token) bool { return t.is(" function ") })); name.kind == word {
			return name.text
		}
		return ""
	}
	equals := slices.IndexFunc(s, func(t token) bool { return t.text == "=" })
	if s.at(0).is(" const let var ") && s.at(1).kind == word && (equals == 2 || equals > 2 && s[2].text == ":") && s.bare()[equals+1:].isFunction(code) {
		return s[1].text
	}
	return ""
}
