// Package rank orders tools by how well they answer a few words.
package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Tool is the text that one tool is found by.
type Tool struct {
	Integration, Name, Description string
	// Arguments has the names and descriptions of the tool's arguments.
	Arguments string
	// About is what is said of the tool's integration as a whole.
	About string
}

// Only the start of a query or a description counts, so neither sets the cost.
const maxTerms, maxText = 32, 2048

// What a word is worth in each place. A server cannot gain by repeating one.
const (
	inName        = 3.0
	inIntegration = 2.0
	inDescription = 1.0
	inArguments   = 0.4
	inAbout       = 0.25
	asPrefix      = 0.5 // the share for a word that only starts with the term
	asRelated     = 0.5 // the share for a word that can stand for the term
)

// Best returns the indexes of the tools that match any word of the query, or a related word, best first.
// Rare words count for more than common ones, and a short name for more than a long
// one. Ties keep their order.
func Best(query string, tools []Tool) []int {
	query = query[:min(len(query), maxText)]
	terms := termsOf(query)
	matches, spread := make([][]float64, len(tools)), make([]float64, len(terms))
	var about []string
	for i, tool := range tools {
		if i == 0 || tool.About != tools[i-1].About { // a server's tools come together
			about = firstWords(tool.About)
		}
		name, length := words(tool.Name)
		integration, description, arguments := firstWords(tool.Integration), firstWords(tool.Description), firstWords(tool.Arguments)
		matches[i] = make([]float64, len(terms))
		for t, term := range terms {
			matches[i][t] = inName*term.match(name)*(1+1/float64(max(length, 1))) + inIntegration*term.match(integration) +
				max(inDescription*term.match(description), inArguments*term.match(arguments))
			if matches[i][t] > 0 {
				spread[t]++
			}
			matches[i][t] += inAbout * term.match(about)
		}
	}
	var found []int
	scores := make([]float64, len(tools))
	for i, tool := range tools {
		matched := 0.0
		for t, worth := range matches[i] {
			scores[i] += worth * math.Log(1+float64(len(tools))/max(spread[t], 1))
			if worth > inAbout {
				matched++
			}
		}
		scores[i] *= max(matched, inAbout)
		if isCalled(tool, query) {
			scores[i] = math.Inf(1)
		}
		if scores[i] > 0 {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return found
}

func isCalled(tool Tool, query string) bool {
	query = strings.TrimSpace(query)
	return slices.ContainsFunc([]string{"", tool.Integration + ".", tool.Integration + "__"}, func(prefix string) bool {
		return strings.EqualFold(query, prefix+tool.Name)
	})
}

// Answers reports whether a tool's name and description have most of the query's own words.
// If the best tool's do not, the ranking is a guess.
func Answers(query string, tool Tool) bool {
	terms, text := termsOf(query), slices.Concat(firstWords(tool.Integration), firstWords(tool.Name), firstWords(tool.Description))
	found := 0
	for _, t := range terms {
		if (term{stem: t.stem}).match(text) > 0 {
			found++
		}
	}
	return 3*found > 2*len(terms)
}

// A term is one word of a query, with the words that can stand for it.
type term struct {
	stem    string
	related []string
}

func termsOf(query string) (terms []term) {
	stems := significant(firstWords(query))
	for _, stem := range slices.Compact(slices.Sorted(slices.Values(stems[:min(len(stems), maxTerms)]))) {
		terms = append(terms, term{stem, relatedStems()[stem]})
	}
	return terms
}

func (t term) match(words []string) (best float64) {
	for _, word := range words {
		switch {
		case word == t.stem || isShortPlural(word, t.stem) || isShortPlural(t.stem, word):
			return 1
		case len(t.stem) >= 3 && strings.HasPrefix(word, t.stem):
			best = max(best, asPrefix)
		case slices.Contains(t.related, word):
			best = max(best, asRelated)
		}
	}
	return best
}

func firstWords(text string) []string {
	all, _ := words(text[:min(len(text), maxText)])
	return all
}

// isShortPlural covers "ids" and "PRs". A stem keeps three letters, or "pos" would
// no longer be the start of "post".
func isShortPlural(plural, word string) bool {
	return len(word) == 2 && len(plural) == 3 && plural[:2] == word && plural[2] == 's'
}

// words splits prose and identifiers alike, and reduces each word to a stem. In a
// script that has no spaces, each character is a word. Two words that only a capital
// divides may be one word, like "GitHub". So all also has their joined form, which count leaves out.
func words(text string) (all []string, count int) {
	start, previous, joined := 0, ' ', ""
	end := func(at int, byCase bool) {
		word := strings.ToLower(text[start:at])
		all, count = append(all, stem(word)), count+1
		if joined != "" {
			all = append(all, stem(joined+word))
		}
		start, joined = at, ""
		if byCase {
			joined = word
		}
	}
	for i, c := range text {
		switch {
		case !isWordy(previous):
			start = i
		case !isWordy(c) || isUnspaced(c) || isUnspaced(previous):
			end(i, false)
		case unicode.IsUpper(c) && (unicode.IsLower(previous) || unicode.IsDigit(previous) || isCapitalized(text[i:])):
			end(i, true)
		}
		previous = c
	}
	if isWordy(previous) {
		end(len(text), false)
	}
	return all, count
}

// isCapitalized reports whether text's first letter starts a word, as the C of "PRComments"
// does. The last letter of an acronym, as in "IDs" or "IDsFor", does not.
func isCapitalized(text string) bool {
	_, size := utf8.DecodeRuneInString(text)
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(text[size:], "s"))
	return unicode.IsLower(next)
}

func isWordy(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) }

func isUnspaced(c rune) bool {
	return c > unicode.MaxLatin1 && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// stem gives "issue" and "issues", or "create" and "creating", one spelling.
func stem(word string) string {
	cut := func(suffix, instead string) bool {
		rest, ok := strings.CutSuffix(word, suffix)
		ok = ok && len(rest) >= 3
		if ok {
			word = rest + instead
		}
		return ok
	}
	_ = cut("ss", "ss") || cut("s", "")
	if !cut("ing", "") && !cut("ed", "") {
		_ = cut("e", "") || cut("y", "i")
	} else if last := word[len(word)-1:]; strings.ContainsAny(last, "bdgmnprt") && strings.HasSuffix(word, last+last) {
		cut(last, "") // as in "running"
	}
	_ = cut("us", "u") || cut("as", "a") // "statuses" must lose the s that "status" has lost
	return word
}

// significant drops the words that any sentence has, unless there are no others.
func significant(terms []string) []string {
	common, _ := words("a about an and are at by can do for from how i in is it me my of on or our some something that the this to up was we what when which with")
	if rest := slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return slices.Contains(common, term) }); len(rest) > 0 {
		return rest
	}
	return terms
}
