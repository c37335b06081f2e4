package abi

import (
	"unicode"
	"unicode/utf8"
)

// These are what escaping a character, for a terminal or for JSON, adds to the two
// copies that are made on the way.
const (
	shortEscape = 2
	longEscape  = 2 * int64(len(`\u0000`))
)

// checkShown is checkHeld for what it takes to escape texts.
func (r *Run) checkShown(texts [][]byte) error {
	if r.checkHeld((1+longEscape)*r.answer.held) == nil { // whatever they hold
		return nil
	}
	var cost int64
	for _, text := range texts {
		cost += shownCost(text)
	}
	return r.checkHeld(cost)
}

var asciiCosts = func() (costs [utf8.RuneSelf]int64) {
	for c := range costs {
		costs[c] = escapeCost(rune(c))
	}
	return costs
}()

// shownCost must be quick, or a large answer would cost more for each byte than a small one.
func shownCost(text []byte) int64 {
	cost := int64(len(text))
	for i := 0; i < len(text); i++ {
		if b := text[i]; b < utf8.RuneSelf {
			cost += asciiCosts[b]
		} else {
			c, size := utf8.DecodeRune(text[i:])
			cost, i = cost+escapeCost(c), i+size-1
		}
	}
	return cost
}

func escapeCost(c rune) int64 {
	switch {
	case c == '"' || c == '\\' || c == '\n' || c == '\t':
		return shortEscape
	case unicode.IsControl(c) || c == utf8.RuneError:
		return longEscape
	}
	return 0
}
