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
	// About is what the tool's server says of itself.
	About string
}

// Only the start of a query or a description counts, so neither sets the cost.
const maxTerms, maxText = 32, 2048

// What a word is worth in each place. A server cannot gain by repeating one.
const (
	inName        = 3.0
	inIntegration = 2.0
	inDescription = 1.0
	inAbout       = 0.25
	asPrefix      = 0.5 // the share for a word that only starts with the term
)

// Best returns the indexes of the tools that match any word of the query, best first.
// Rare words count for more than common ones, and a short name for more than a long
// one. Ties keep their order.
func Best(query string, tools []Tool) []int {
	query = query[:min(len(query), maxText)]
	terms, _ := words(query)
	terms = significant(terms)
	terms = slices.Compact(slices.Sorted(slices.Values(terms[:min(len(terms), maxTerms)])))
	matches, spread := make([][]float64, len(tools)), make([]float64, len(terms))
	var about []string
	for i, tool := range tools {
		if i == 0 || tool.About != tools[i-1].About { // a server's tools come together
			about, _ = words(tool.About[:min(len(tool.About), maxText)])
		}
		name, length := words(tool.Name)
		integration, _ := words(tool.Integration)
		description, _ := words(tool.Description[:min(len(tool.Description), maxText)])
		matches[i] = make([]float64, len(terms))
		for t, term := range terms {
			matches[i][t] = inName*match(term, name)*(1+1/float64(max(length, 1))) + inIntegration*match(term, integration) +
				inDescription*match(term, description)
			if matches[i][t] > 0 {
				spread[t]++
			}
			matches[i][t] += inAbout * match(term, about)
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

func match(term string, words []string) (best float64) {
	for _, word := range words {
		if word == term || isShortPlural(word, term) || isShortPlural(term, word) {
			return 1
		} else if len(term) >= 3 && strings.HasPrefix(word, term) {
			best = asPrefix
		}
	}
	return best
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
	common := strings.Fields("a an and for from i in is me my of on or the to with")
	if rest := slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return slices.Contains(common, term) }); len(rest) > 0 {
		return rest
	}
	return terms
}
