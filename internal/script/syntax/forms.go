package syntax

import (
	"slices"
	"strings"
)

// The prelude's functions that a rewritten script calls. The first is given the script's last
// expression, and the second the function or the value that the script stands for.
const passLast, passEntry = ";$mcprtLast((", ";$mcprtEntry(("

// Rewrite returns a script's code with its value pointed out, on the same lines. Only calls of the prelude
// are added, and only exports and imports of types are removed. needed is true if the code is not valid as it came.
func Rewrite(code string) (rewritten string, needed bool) {
	if len(code) > maxRewritten {
		return code, false
	}
	r := &rewrite{code: code}
	all := statements(outline(code, 0, len(code)))
	for i, s := range all {
		all[i] = r.withoutExport(s)
	}
	all = slices.DeleteFunc(all, func(s statement) bool { return len(s) == 0 || s.isDirective() })
	if !r.hasEntry {
		r.findValue(all)
	}

	slices.SortStableFunc(r.edits, func(a, b edit) int { return a.from - b.from })
	var out strings.Builder
	at := 0
	for _, e := range r.edits {
		out.WriteString(code[at:max(at, e.from)] + e.text + lineEnds(code[e.from:e.to]))
		at = max(at, e.to)
	}
	if at == 0 && out.Len() == 0 {
		return code, false
	}
	return out.String() + code[at:], r.needed
}

// lineEnds returns only the line ends of a text.
func lineEnds(text string) string {
	return strings.Map(func(r rune) rune {
		if isLineEnd(r) {
			return r
		}
		return -1
	}, text)
}

type edit struct {
	from, to int
	text     string
}

type rewrite struct {
	code             string
	edits            []edit
	needed, hasEntry bool
	uses             map[string][]use // by name, once isUsed has been called
	exported         string           // the name of the default export
}

func (r *rewrite) remove(s statement) {
	r.edits, r.needed = append(r.edits, edit{s[0].at, s[len(s)-1].end(), ";"}), true
}

func (r *rewrite) pass(s statement, function string) {
	if s = s.bare(); len(s) > 0 {
		after := s[len(s)-1].end()
		r.edits = append(r.edits, edit{s[0].at, s[0].at, function}, edit{after, after, "));"})
	}
}

// withoutExport removes from a statement what only a module may have, and returns the rest.
func (r *rewrite) withoutExport(s statement) statement {
	var value statement
	switch words := s.at(0).text + s.at(1).text + s.at(2).text; {
	case s[0].is(" import ") && s.at(1).is(" type ") && !s.at(2).is(" from , "), s[0].is(" export ") && s.at(1).is(" type ") && s.at(2).isGroup('{'):
		r.remove(s)
		return nil
	case s[0].is(" export ") && len(s.bare()) == 2 && s[1].isGroup('{'):
		inner := outline(r.code, s[1].at+1, s[1].end()-1)
		if i := slices.IndexFunc(inner, func(t token) bool { return t.is(" default ") }); i >= 2 {
			r.exported = inner[i-2].text
		}
		r.remove(s)
		return nil
	case s[0].is(" export ") && s.at(1).is(" default "):
		value = s[2:]
	case (words == "module.exports" || s[0].text+s.at(1).text == "exports." && slices.Contains([]string{"default", "handler", "main"}, s.at(2).text)) && s.at(3).text == "=":
		value = s[4:]
	case s[0].is(" export ") && s[1:].isDeclaration():
		r.remove(s[:1])
		return s[1:]
	default:
		return s
	}
	if s[0].text != "export" && r.isUsed(s[0].text, s, false) { // the script has a variable of that name
		return s
	}
	r.remove(s[:len(s)-len(value)])
	switch name := value.function(r.code); {
	case name != "":
		r.exported = name
		return value
	case len(value.bare()) == 1 && value[0].kind == word:
		r.exported = value[0].text
		r.remove(value)
	default:
		r.pass(value, passEntry)
		r.hasEntry = true
	}
	return nil
}

// findValue points out the last expression, or the function that the script would have to call to do anything.
func (r *rewrite) findValue(all []statement) {
	last := len(all) - 1
	for last >= 0 && all[last].hasBody(0) && (all[last].function(r.code) != "" || !all[last].isFunction(r.code)) { // these are hoisted
		last--
	}
	var s statement
	if last >= 0 {
		s = all[last].bare()
	}
	isNamed := func(name string) func(statement) bool {
		return func(s statement) bool { return s.function(r.code) == name }
	}
	switch {
	case r.exported != "" && !r.isCalled(r.exported, all):
		r.enter(r.exported)
	case s.isFunction(r.code):
		r.pass(s, passEntry)
		r.needed = r.needed || s.hasBody(0)
	case len(s) == 1 && s[0].kind == word && slices.ContainsFunc(all, isNamed(s[0].text)) && !r.isCalled(s[0].text, all):
		r.pass(s, passEntry)
	case !slices.ContainsFunc(all, func(s statement) bool { return !s.isDeclaration() }):
		r.enter(r.uncalled(all))
	default:
		r.passLast(s, 0)
	}
}

func (r *rewrite) enter(name string) {
	if name != "" {
		r.edits = append(r.edits, edit{len(r.code), len(r.code), "\n" + passEntry + name + "));"})
	}
}

// uncalled returns the function that a script of only declarations stands for, or "". That is main,
// or else the one function that nothing mentions, if the script does no work of its own.
func (r *rewrite) uncalled(all []statement) string {
	var unused []string
	works := false
	for _, s := range all {
		switch name := s.function(r.code); {
		case name == "":
			works = works || !s.hasBody(0) && s.mayCallTools()
		case r.isUsed(name, s, false):
		case name == "main":
			return name
		default:
			unused = append(unused, name)
		}
	}
	if len(unused) != 1 || works {
		return ""
	}
	return unused[0]
}

// mayCallTools reports whether a declaration awaits, or calls anything but a constructor.
func (s statement) mayCallTools() bool {
	for i, t := range s {
		if t.is(" await ") || t.isGroup('(') && s.at(i-1).endsOperand() && !s.at(i-2).is(" new ") || t.kind == closer && strings.Contains(t.text, "await") {
			return true
		}
	}
	return false
}

// A use is a name in the code, other than a property's.
type use struct {
	at     int
	isCall bool
}

// isUsed reports whether a name is used outside a statement. If called is true, only a call counts.
func (r *rewrite) isUsed(name string, except statement, called bool) bool {
	if r.uses == nil {
		r.uses = map[string][]use{}
		l := lexer{code: r.code}
		for last := l.next(); last.kind > broken; last = l.last {
			if next := l.next(); last.kind == word && !last.property {
				r.uses[last.text] = append(r.uses[last.text], use{last.at, next.text == "("})
			}
		}
	}
	return slices.ContainsFunc(r.uses[name], func(u use) bool {
		return (u.isCall || !called) && (u.at < except.at(0).at || u.at >= except.at(len(except)-1).end())
	})
}

// isCalled reports whether a function is called outside its own declaration.
func (r *rewrite) isCalled(name string, all []statement) bool {
	var declaration statement
	if i := slices.IndexFunc(all, func(s statement) bool { return s.function(r.code) == name }); i >= 0 {
		declaration = all[i]
	}
	return r.isUsed(name, declaration, true)
}

// passLast points out the expressions with which a statement may end.
func (r *rewrite) passLast(s statement, depth int) {
	const deepest = 4
	switch first := s.at(0); {
	case depth > deepest, first.is(" setTimeout setInterval console "): // a timer's number is no answer
	case s.isExpression():
		r.pass(s, passLast)
	case first.isGroup('{'):
		inner := statement(outline(r.code, first.at+1, first.end()-1))
		if all := statements(inner); inner.isObject() && depth == 0 {
			r.pass(s, passLast)
		} else if len(all) > 0 {
			r.passLast(all[len(all)-1], depth+1)
		}
	case first.is(" if "):
		for len(s) > 2 && s[0].is(" if ") {
			end := min(len(s), s.skip(2, 0))
			r.passBranch(s[2:end], depth+1)
			s = s[min(len(s), end+1):] // after any else
		}
		if !s.at(0).is(" if ") {
			r.passBranch(s, depth+1)
		}
	case first.is(" try "):
		for i, t := range s {
			if t.isGroup('{') && (s[i-1].is(" try catch ") || s[i-1].isGroup('(') && s.at(i-2).is(" catch ")) {
				r.passLast(s[i:i+1], depth+1)
			}
		}
	}
}

// passBranch is passLast for a branch of an if. An expression gets braces, since its call is more than one statement.
func (r *rewrite) passBranch(s statement, depth int) {
	if !s.isExpression() {
		r.passLast(s, depth)
		return
	}
	before, after := s[0].at, s[len(s)-1].end()
	r.edits = append(r.edits, edit{before, before, "{"})
	r.passLast(s, depth)
	r.edits = append(r.edits, edit{after, after, "}"})
}

// isObject reports whether what stands between braces is meant as an object, and not as a block.
func (s statement) isObject() bool {
	first, second := s.at(0), s.at(1)
	isKey := (first.kind == word || first.kind == literal) && (len(s) == 1 || second.is(" , : ")) && !s.at(2).is(" for while do if ")
	return (isKey || first.text == "...") && !slices.ContainsFunc(s, func(t token) bool { return t.text == ";" })
}

// StartsFenced reports whether a text starts with Markdown's marks for code, which would parse as template literals.
func StartsFenced(text string) bool {
	return strings.HasPrefix(strings.TrimLeftFunc(text, isSpace), "```") || isCodeSpan(text)
}

// isCodeSpan reports whether a text is code between single backticks. Any other such text is a template literal.
func isCodeSpan(text string) bool {
	inner, opens := strings.CutPrefix(strings.TrimFunc(text, isSpace), "`")
	if !opens || !strings.HasSuffix(inner, "`") || strings.Count(inner, "`") != 1 || strings.Contains(inner, "${") {
		return false
	}
	l := lexer{code: inner}
	return l.next().is(" await return const let async ") && strings.Contains(inner, "(")
}

// Unfence returns the code in a text's Markdown fences, on its own lines. It reports false if there is none.
func Unfence(text string) (code string, found bool) {
	if isCodeSpan(text) {
		return strings.ReplaceAll(text, "`", " "), true
	}
	var out strings.Builder
	fence, isCode := "", false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimFunc(line, isSpace)
		marks := trimmed[:max(len(trimmed)-len(strings.TrimLeft(trimmed, "`")), len(trimmed)-len(strings.TrimLeft(trimmed, "~")))]
		if fence == "" && len(marks) >= 3 {
			language, rest, _ := strings.Cut(strings.TrimSpace(trimmed[len(marks):]), " ")
			isLanguage := slices.Contains(strings.Fields("js javascript mjs jsx node ts typescript tsx"), strings.ToLower(language))
			isInline := len(trimmed) > 2*len(marks) && strings.HasSuffix(trimmed, marks)
			fence, isCode = marks, isInline || isLanguage || language == "" && !found
			found = found || isCode
			if !isInline {
				out.WriteString(lineEnds(line))
				continue
			} else if !isLanguage {
				rest = trimmed[len(marks):]
			}
			line, trimmed = rest+lineEnds(line), rest
		}
		kept, closes := line, fence != "" && strings.HasSuffix(trimmed, fence) && (len(marks) == len(trimmed) || !isCommentOrEscaped(trimmed, fence))
		if closes {
			kept = strings.TrimRight(trimmed, fence[:1]) + lineEnds(line)
		}
		if fence == "" || !isCode {
			kept = lineEnds(line)
		}
		out.WriteString(kept)
		if closes {
			fence = ""
		}
	}
	return out.String(), found
}

func isCommentOrEscaped(line, fence string) bool {
	return strings.HasPrefix(line, "//") || strings.HasPrefix(line, "*") || strings.HasSuffix(line, `\`+fence)
}

// HasTypeArguments reports whether code has a call such as f<Row>(x), which JavaScript would take for two
// comparisons. It counts only if a name between the angles is used nowhere else, and so can be no variable.
func HasTypeArguments(code string) bool {
	if len(code) > int(MaxSize) || !strings.Contains(code, ">(") {
		return false
	}
	uses, asType := map[string]int{}, map[string]int{}
	var names []string // since the first < that may open type arguments
	l, angles := lexer{code: code}, 0
	for last, t := l.last, l.next(); t.kind > broken; last, t = t, l.next() {
		if last.kind == word && !last.property && t.text != ":" && t.text != "." {
			uses[last.text]++
			if angles > 0 {
				names = append(names, last.text)
			}
		}
		switch {
		case t.text == "<":
			angles++
		case t.text == ">" && angles > 0:
			angles--
		case t.text == "(" && last.text == ">" && angles == 0:
			for _, name := range names {
				asType[name]++
			}
			names = nil
		case angles == 0, t.kind != word && t.kind != literal && !t.is(" , . | & : ? [ ] { } "):
			names, angles = nil, 0
		}
	}
	for name, count := range asType {
		if count == uses[name] && !(token{text: name}).is(" Infinity NaN undefined null true false this typeof args ") {
			return true
		}
	}
	return false
}
