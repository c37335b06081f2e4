package syntax

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// esbuild cannot be interrupted, and a stack overflow in it would end the process. So each way in
// which its cost can grow faster than its input is estimated from the tokens, and bounded.
const (
	// MaxSize bounds one text that esbuild is given.
	MaxSize = 256 * bytesize.KiB
	// maxBrackets bounds nested brackets, and maxChain the tokens on a path from the
	// root of the syntax tree. esbuild recurses on both.
	maxBrackets, maxChain = 200, 2000
	// maxSteps bounds the bytes that are parsed again after a wrong guess, and the scopes
	// that are searched for names. Guesses nest, so some double the work.
	maxSteps = 4e6
	// maxScanned bounds names and literals times size. Each may get a message with a
	// note, for whose line esbuild scans the text.
	maxScanned = 1e9
	// maxCopied bounds the bytes that esbuild may write in place of names, as it inlines enums and namespaces.
	maxCopied = 8e6
	// maxRenamed bounds the scopes that are searched for a free name, as a2, a3… are tried for each inner a.
	maxRenamed = 2e7
	// maxExported bounds the names that are passed along every path of `export *`.
	maxExported = 2e7
	// maxReadings bounds the ways to read a text that are followed at once.
	maxReadings = 64
)

// A cost is what a text may cost esbuild.
type cost struct {
	size, steps float64
	operands    float64 // names and literals, each as often as it is parsed
	names       float64
	longestName float64
	// An enum's string has at most (longestMember + joined) × growth bytes. A member that joins
	// n others may be n times as long as they are.
	longestMember, joined, growth float64
	longestSum                    float64 // the longest chain at a +, each of which may copy a string
	stars                         float64 // how many `export *` there are
	// searched is the sum of the square of each name's nesting, and deepest is the largest nesting.
	searched, deepest float64
	words             map[string]float64 // how often each is used, by any reading
	// computedImport is the offset after the last import or require of a path that is not a plain string, or 0.
	computedImport float64
}

func (c *cost) fields() []*float64 {
	return []*float64{&c.steps, &c.operands, &c.names, &c.longestName, &c.longestMember, &c.joined, &c.growth, &c.longestSum, &c.stars, &c.computedImport, &c.searched, &c.deepest}
}

// A level is what is known of the text since the last open bracket, or since the start.
// A run is its tokens since the last comma or the start of a statement.
type level struct {
	outerChain, outerAngles, outerDoublings float64 // the sums of the levels around it

	outerScopes, scopes float64 // the brackets, loops, arrows and namespaces around it, and in the run
	loops, peakLoops    float64 // those of the scopes that a statement has opened, and their largest number
	commas              float64 // since the start of the statement
	dotted              float64 // 1 if a dot in the run may open a namespace
	chain, inner        float64 // the run's tokens, and the height of its tallest bracket
	peak, height        float64 // the largest chain, and the largest chain + inner, of any run
	angles              float64 // each < that may have opened type arguments
	doublings           float64 // each guess that has the rest of the run parsed twice
	asked, armed        float64 // 1 after a ?, and 1 after a "):" that follows it
	joins               float64 // in an enum, 1 if the member has a + or a template
	bytes, names        float64 // of that member
}

func (v *level) fields() []*float64 {
	return []*float64{
		&v.outerScopes, &v.scopes, &v.loops, &v.peakLoops, &v.commas, &v.dotted, &v.outerChain, &v.outerAngles, &v.outerDoublings, &v.chain, &v.inner, &v.peak, &v.height,
		&v.angles, &v.doublings, &v.asked, &v.armed, &v.joins, &v.bytes, &v.names,
	}
}

// A reading is one way to split a text into tokens. Where the lexer is in doubt both
// ways are followed, so that no text can hide its brackets in what looks like a string.
type reading struct {
	lexer
	cost
	recent [3]token // the latest is first
	levels []level
	enums  []int // the indexes of the levels that are enums
}

// measure returns what a text may cost by its dearest reading, or why esbuild must not be given it.
func measure(code string) (cost, *Error) {
	total := cost{size: float64(len(code)), words: map[string]float64{}}
	if len(code) > int(MaxSize) {
		return total, overBound("", 0, "it is over the limit of "+MaxSize.String())
	}
	readings := []*reading{{lexer: lexer{code: code}, cost: cost{size: total.size, growth: 1, words: total.words}, levels: make([]level, 1)}}
	for len(readings) > 0 {
		r := slices.MinFunc(readings, func(a, b *reading) int { return a.at - b.at })
		readings = slices.DeleteFunc(readings, func(other *reading) bool { return other == r || r.absorb(other) })
		from, newline := r.at, r.skip()
		guess, doubtful := r.doubt(newline)
		ways := []*reading{r}
		if doubtful {
			ways = append(ways, r.clone())
		}
		for i, way := range ways {
			t, isToken := way.read(newline, guess != (i == 1))
			if isToken && !way.count(t, way.at-from) {
				raise(total.fields(), way.fields())
			} else {
				readings = append(readings, way)
			}
			if problem := way.problem(len(readings)); problem != "" {
				return total, overBound(code, way.last.at, problem)
			}
		}
	}
	if total.renamed() > maxRenamed {
		return total, overBound("", 0, "it has too many names that are nested deeply, or differ only by a number")
	}
	return total, nil
}

func (c *cost) renamed() float64 {
	tries := 0.0
	for name := range c.words {
		for stem := name; stem != "" && len(name)-len(stem) < 6 && '0' <= stem[len(stem)-1] && stem[len(stem)-1] <= '9'; {
			stem = stem[:len(stem)-1]
			tries += c.words[stem]
		}
	}
	return c.searched + tries*(1+c.deepest)
}

func overBound(code string, at int, problem string) *Error {
	e := &Error{Kind: fault.Limit, Text: problem}
	if code != "" {
		e.Line = 1 + strings.Count(code[:at], "\n")
	}
	return e
}

func raise(to, from []*float64) {
	for i := range to {
		*to[i] = max(*to[i], *from[i])
	}
}

func (r *reading) clone() *reading {
	c := *r
	c.open, c.levels, c.enums = slices.Clone(r.open), slices.Clone(r.levels), slices.Clone(r.enums)
	c.steps += float64(len(r.levels)) // for the copy
	return &c
}

// absorb takes on the costs of another reading that goes on in the same way, and reports whether it did.
func (r *reading) absorb(other *reading) bool {
	isAlike := func(a, b token) bool {
		return a.text[:min(1, len(a.text))] == b.text[:min(1, len(b.text))] && a.header == b.header
	}
	if r.at != other.at || r.recent != other.recent || !slices.EqualFunc(r.open, other.open, isAlike) ||
		len(r.levels) != len(other.levels) || !slices.Equal(r.enums, other.enums) {
		return false
	}
	raise(r.fields(), other.fields())
	for i := range r.levels {
		raise(r.levels[i].fields(), other.levels[i].fields())
	}
	return true
}

func (r *reading) problem(readings int) string {
	switch v := r.levels[len(r.levels)-1]; {
	case len(r.levels) > maxBrackets+1:
		return "its brackets are nested more than 200 deep"
	case v.outerChain+v.chain+v.inner > maxChain:
		return "an expression or a statement is nested too deeply, or is over 2000 tokens long"
	case r.steps > maxSteps || readings > maxReadings:
		return "it has too much nesting that can be read in two ways, or too long a list"
	case r.operands*r.size > maxScanned:
		return "it has too many names and values for its size"
	case r.searched > maxRenamed:
		return "it has too many names that are nested deeply"
	case r.copied() > maxCopied:
		return "its names or its enums' values are too long"
	}
	return ""
}

func (c *cost) copied() float64 {
	const tokensForACopy = 32 // a copy is cheaper than writing the string out
	return c.names * max(c.longestName, (c.longestMember+c.joined)*c.growth*(1+c.longestSum/tokensForACopy))
}

// count adds the cost of a token, which with the space before it has size bytes. It
// reports whether a parser could go on after the token.
func (r *reading) count(t token, size int) bool {
	r.countImports(t)
	r.countEnums(t)
	if t.kind == closer {
		inner := r.levels[len(r.levels)-1]
		r.levels = r.levels[:len(r.levels)-1]
		r.levels[len(r.levels)-1].inner = max(r.levels[len(r.levels)-1].inner, inner.height)
	}
	v := &r.levels[len(r.levels)-1]
	r.countRun(v, t)

	times := float64(uint64(1) << uint(min(v.outerDoublings+v.doublings, 40)))
	r.steps += float64(size) * (times*(1+v.outerAngles+v.angles) - 1)
	if t.kind == literal && t.text[0] == '/' { // each flag may get a message
		r.operands += times * float64(len(t.text)-1-strings.LastIndexByte(t.text, '/'))
	} else if t.text == "+" {
		r.longestSum = max(r.longestSum, v.outerChain+v.chain+v.inner)
	}
	if t.kind == word {
		r.names, r.longestName = r.names+1, max(r.longestName, float64(len(t.text)))
		nesting := v.outerScopes + v.scopes
		r.searched, r.deepest = r.searched+nesting*nesting, max(r.deepest, nesting)
		if !t.property {
			r.words[t.text]++
		}
	}
	if t.kind == literal || t.kind == word && !t.property && !t.is(" const var if else for new function true false null ") {
		r.operands, r.steps = r.operands+times, r.steps+times*(v.outerChain+v.chain)
	}
	if t.kind == opener {
		r.levels = append(r.levels, level{
			outerChain: v.outerChain + v.chain, outerAngles: v.outerAngles + v.angles,
			outerDoublings: v.outerDoublings + v.doublings, outerScopes: v.outerScopes + v.scopes + 1,
		})
		if t.text == "{" && r.recent[1].text == "enum" {
			r.enums = append(r.enums, len(r.levels)-1)
		}
	}
	last := r.recent[0]
	r.recent = [3]token{t, last, r.recent[1]}
	return t.kind != end && t.kind != broken && !r.isMisplaced(t, last)
}

// isMisplaced reports some tokens that cannot follow the last. A wrong reading soon meets such a token.
func (r *reading) isMisplaced(t, last token) bool {
	if t.kind == literal && last.kind == literal {
		return !t.newline && t.text[0] != '`' && t.text[0] != '/'
	}
	inExpression := strings.IndexByte("([`", r.innermost()) >= 0 && !r.open[len(r.open)-1].header
	return inExpression && (t.text == ";" || startsStatement(t, last))
}

func startsStatement(t, last token) bool {
	return t.is(" const export return if for var throw try ") && last.endsOperand() && !last.is(beforeType)
}

// countRun follows how deep a level's tree may be, and which of esbuild's guesses are open.
func (r *reading) countRun(v *level, t token) {
	last := r.recent[0]
	if t.text == "," { // the comma operator looks at all that is to its left
		const commasInAStep = 12
		v.commas++
		r.steps += v.commas / commasInAStep
	} else if t.text == ";" || startsStatement(t, last) {
		v.commas = 0
	}
	switch {
	case t.text == ";", t.text == "," && v.angles == 0, startsStatement(t, last), t.kind == middle:
		v.chain, v.inner, v.angles, v.doublings, v.asked, v.armed, v.dotted = v.loops, 0, 0, 0, 0, 0, 0
		if t.text != "," { // a loop's body goes on after a comma
			v.chain, v.loops = 0, 0
		}
		v.scopes = v.loops
	case t.is(" else "): // it goes on with an earlier run
		v.chain, v.scopes, v.loops = v.peak, v.peakLoops, v.peakLoops
	case t.text == "<":
		v.angles++
	case t.text == ">":
		v.angles = max(0, v.angles-1)
	case t.text == "?":
		v.asked = 1
	case t.text == ":" && last.text == ")":
		v.armed = v.asked
	case t.text == "=>": // in a ? (b) : c => d, the body is parsed to learn whether a colon follows it
		v.doublings, v.armed = v.doublings+v.armed, 0
	case t.text == "extends" && (r.recent[1].text == "infer" || strings.Contains(r.recent[1].text, `\`)):
		v.doublings++
	}
	switch {
	case t.is(" for with "):
		v.loops, v.scopes, v.peakLoops = v.loops+1, v.scopes+1, max(v.peakLoops, v.loops+1)
	case t.text == "=>", t.text == "." && v.dotted > 0:
		v.scopes++
	case t.kind == word && last.is(" namespace module "):
		v.dotted = 1
	}
	v.chain++
	v.peak, v.height = max(v.peak, v.chain), max(v.height, v.chain+v.inner)
}

// countEnums follows how long the strings of enums may become.
func (r *reading) countEnums(t token) {
	const longestNumber = 25
	if len(r.enums) == 0 {
		return
	}
	at := r.enums[len(r.enums)-1]
	v := &r.levels[at]
	if at < len(r.levels)-1 || t.kind != closer && !t.is(" , ; ") {
		v.bytes += float64(len(t.text))
		switch {
		case t.kind == word && !t.property && v.bytes > float64(len(t.text)): // the first token is the member's own name
			v.names++
		case t.kind == literal && t.text[0] <= '9' && t.text[0] >= '0':
			v.bytes += longestNumber
		case t.text == "+", strings.HasPrefix(t.text, "`"):
			v.joins = 1
		}
		return
	}
	r.longestMember = max(r.longestMember, v.bytes)
	if v.joins > 0 {
		r.joined, r.growth = r.joined+v.bytes, r.growth*max(1, v.names)
	}
	v.bytes, v.names, v.joins = 0, 0, 0
	if t.kind == closer {
		r.enums = r.enums[:len(r.enums)-1]
	}
}

// countImports notes each `export *`, and each import that a bundler would take for a pattern
// of files. It would search the disk for those.
func (r *reading) countImports(t token) {
	loads := func(t token) bool {
		return t.kind == word && (t.is(" import ") || t.text == "require" || strings.Contains(t.text, `\`))
	}
	computed := false
	switch last := r.recent[0]; {
	case t.text == "*" && last.text == "export":
		r.stars++
	case loads(r.recent[2]) && r.recent[1].text == "(":
		computed = last.text != ")" && (last.kind != literal || !t.is(" ) , "))
	case last.is(" import "):
		computed = t.text == "."
	case loads(last):
		computed = t.is(" ! < ? as satisfies ") || t.text == ")" && !r.recent[1].is(" typeof ")
	}
	if computed {
		r.computedImport = float64(t.at)
	}
}
