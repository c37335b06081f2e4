package abi

import (
	"unicode"
	"unicode/utf8"
)

// The bytes that escaping one character costs, for a terminal or for JSON. Each counts two copies.
const (
	shortEscape = 2
	longEscape  = 2 * int64(len(`\u0000`))
)

// checkEscaped is checkHeld for the memory that escaping texts will take.
func (r *Run) checkEscaped(texts [][]byte) error {
	if r.checkHeld((1+longEscape)*r.answer.held) == nil { // even the worst case fits
		return nil
	}
	var cost int64
	for _, text := range texts {
		cost += escapedSize(text)
	}
	return r.checkHeld(cost)
}

var asciiCosts = func() (costs [utf8.RuneSelf]int64) {
	for c := range costs {
		costs[c] = escapeCost(rune(c))
	}
	return costs
}()

// escapedSize returns the bytes that text takes once escaped. It runs over large answers.
func escapedSize(text []byte) int64 {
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
