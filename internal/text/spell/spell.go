// Package spell finds the name that a typo was probably meant to be.
package spell

import (
	"fmt"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// maxLength keeps the quadratic comparison cheap on hostile names.
const maxLength = 128

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// Hint returns `did you mean "x"?` for the candidate nearest to word, or
// otherwise if none is near.
func Hint(word string, candidates []string, otherwise string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return otherwise
}

// Nearest returns the candidate nearest to word, or "" if none is near. Case
// and separators do not count, and a candidate that contains word is near.
func Nearest(word string, candidates []string) string {
	word = fold(word)
	if word == "" || len(word) > maxLength {
		return ""
	}
	tolerance := (len(word) + 2) / 4
	best, bestScore := "", tolerance+2
	for _, candidate := range candidates {
		folded := fold(candidate)
		if len(folded) > maxLength {
			continue
		}
		score := distance(word, folded)
		if score > tolerance {
			if len(word) < 4 || !strings.Contains(folded, word) {
				continue
			}
			score = tolerance + 1
		}
		if score < bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

func fold(s string) string { return separators.Replace(strings.ToLower(s)) }

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	var rows [3][maxLength + 1]int
	older, previous, current := &rows[0], &rows[1], &rows[2]
	for j := range len(b) + 1 {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			current[j] = min(substitution, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}

// Fix is [Hint] for a fix that is more than advice.
func Fix(word string, candidates []string, otherwise fault.Fix) fault.Fix {
	if hint := Hint(word, candidates, ""); hint != "" {
		return fault.Fix{Advice: hint}
	}
	return otherwise
}
