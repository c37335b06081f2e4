// Package rank orders tools by how well they answer a few words.
package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
)

// A Tool is the text that one tool is found by.
type Tool struct{ Integration, Name, Description string }

// Only the start of a query or a description counts, so neither sets the cost.
const maxTerms, maxDescription = 32, 2048

// What a word is worth in each place. A server cannot gain by repeating one.
const (
	inName        = 3.0
	inIntegration = 2.0
	inDescription = 1.0
	asPrefix      = 0.5 // the share for a word that only starts with the term
)

// Best returns the indexes of the tools that match any word of the query, best first.
// Rare words count for more than common ones, and a short name for more than a long
// one. Ties keep their order.
func Best(query string, tools []Tool) []int {
	terms := slices.Compact(slices.Sorted(slices.Values(significant(words(query)))))
	terms = terms[:min(len(terms), maxTerms)]
	matches, spread := make([][]float64, len(tools)), make([]float64, len(terms))
	for i, tool := range tools {
		name, integration := words(tool.Name), words(tool.Integration)
		description := words(tool.Description[:min(len(tool.Description), maxDescription)])
		matches[i] = make([]float64, len(terms))
		for t, term := range terms {
			matches[i][t] = inName*match(term, name)*(1+1/float64(max(len(name), 1))) + inIntegration*match(term, integration) +
				inDescription*match(term, description)
			if matches[i][t] > 0 {
				spread[t]++
			}
		}
	}
	var found []int
	scores := make([]float64, len(tools))
	for i, tool := range tools {
		matched := 0.0
		for t, worth := range matches[i] {
			if worth > 0 {
				scores[i] += worth * math.Log(1+float64(len(tools))/spread[t])
				matched++
			}
		}
		if scores[i] *= matched; isCalled(tool, query) {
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
		if word == term {
			return 1
		} else if len(term) >= 3 && strings.HasPrefix(word, term) {
			best = asPrefix
		}
	}
	return best
}

// words splits prose and identifiers alike, and reduces each word to a stem. In a
// script that has no spaces, each character is a word.
func words(text string) []string {
	var all []string
	start, previous := 0, ' '
	end := func(at int) {
		if word := text[start:at]; word != "" {
			all = append(all, stem(strings.ToLower(word)))
		}
		start = at
	}
	for i, c := range text {
		if !isWordy(previous) {
			start = i
		} else if !isWordy(c) || unicode.IsUpper(c) && unicode.IsLower(previous) || isUnspaced(c) || isUnspaced(previous) {
			end(i)
		}
		previous = c
	}
	if isWordy(previous) {
		end(len(text))
	}
	return all
}

func isWordy(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) }

func isUnspaced(c rune) bool {
	return c > unicode.MaxLatin1 && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// stem gives "issue" and "issues", or "create" and "creating", one spelling.
func stem(word string) string {
	cut := func(suffix, instead string) bool {
		rest, ok := strings.CutSuffix(word, suffix)
		if ok = ok && len(rest) >= 3; ok {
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
