package rules

import (
	"cmp"
	"strconv"
	"strings"
)

// A number is exactly sign × 0.digits × 10^exponent. The digits neither start nor end with a zero.
type number struct {
	sign     int
	exponent int64
	digits   string
}

// parseNumber reads valid JSON. It fails for another type, and for an exponent beyond 32 bits.
func parseNumber(text string) (number, bool) {
	text, negative := strings.CutPrefix(text, "-")
	if text == "" || text[0] < '0' || text[0] > '9' {
		return number{}, false
	}
	n := number{sign: 1}
	if negative {
		n.sign = -1
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		exponent, err := strconv.ParseInt(text[at+1:], 10, 32)
		if err != nil {
			return number{}, false
		}
		text, n.exponent = text[:at], exponent
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return number{}, true
	}
	n.exponent += int64(len(digits) - len(fraction))
	n.digits = strings.TrimRight(digits, "0")
	return n, true
}

func (n *number) compare(other *number) int {
	switch {
	case n.sign != other.sign:
		return cmp.Compare(n.sign, other.sign)
	case n.exponent != other.exponent:
		return n.sign * cmp.Compare(n.exponent, other.exponent)
	}
	return n.sign * strings.Compare(n.digits, other.digits)
}
