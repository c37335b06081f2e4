package abi

import "testing"

func TestShownCostCountsEachEscape(t *testing.T) {
	for text, added := range map[string]int64{
		"plain é…":       0,
		"\"é\n\\":        3 * shortEscape,
		"\x1b\x7f\u0085": 3 * longEscape,
		"\xff\xc3\t":     2*longEscape + shortEscape,
	} {
		if got := escapedSize([]byte(text)) - int64(len(text)); got != added {
			t.Errorf("%q adds %d, want %d", text, got, added)
		}
	}
}
