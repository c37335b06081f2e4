package rules

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

func FuzzNumbersCompareExactly(f *testing.F) {
	f.Add("9007199254740993", "9.007199254740992e15")
	f.Add("-0.00", "0E+3")
	f.Add("-0.0120", "-12e-3")
	f.Fuzz(func(t *testing.T, a, b string) {
		var parsed [2]number
		var exact [2]big.Rat
		for i, text := range []string{a, b} {
			_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
			if !json.Valid([]byte(text)) || len(exponent) > 4 { // math/big would write out the zeros
				return
			}
			_, isNumber := exact[i].SetString(text)
			if !isNumber {
				return
			}
			parsed[i], isNumber = parseNumber(text)
			if !isNumber {
				t.Fatalf("%s is refused", text)
			}
		}
		if got, want := parsed[0].compare(&parsed[1]), exact[0].Cmp(&exact[1]); got != want {
			t.Errorf("%s against %s gave %d, want %d", a, b, got, want)
		}
	})
}
