package secret

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTheSieveHidesNoSpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	noise := func() (text string) {
		for range random.IntN(12) {
			text += oneOf(`"`, `\`, `\"`, "%", "%2", `\u00`, ",", " ", "é", "abc", strings.Repeat("f0", random.IntN(30)), strings.Repeat("x,", random.IntN(5000)))
		}
		return text
	}
	found := 0
	for _, secret := range []string{"tok-7f3a9c1e5b2d4f6081a3c5e7", `p@ss w+rd/"é"\9Xq7Lm2`, "Zq8#kLm2"} {
		set := newSecretSet([]string{secret})
		for range 1500 {
			var spelled strings.Builder
			for _, c := range oneOf(secret, set.spellings[random.IntN(len(set.spellings))]) {
				escaped := oneOf(fmt.Sprintf(`\u%04x`, c), fmt.Sprintf(`\\u%04X`, c), fmt.Sprintf("%%%02X", c), fmt.Sprintf("%%25%02x", c), `\n`+string(c), "\r\n"+string(c))
				if random.IntN(8) == 0 {
					spelled.WriteString(escaped)
				} else {
					spelled.WriteRune(c)
				}
			}
			text := noise() + spelled.String() + noise()
			if set.mayBeIn(text) {
				if found++; !set.mayBeInData([]byte(text)) {
					t.Fatalf("%q is missed in %.500q", secret, strings.ReplaceAll(text, "x,", ""))
				}
			}
		}
	}
	if found < 3000 {
		t.Errorf("only %d texts held a secret", found)
	}
}
