package secret

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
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

func TestTheSieveChangesNothingThatIsScrubbed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const alphabet = "abcdnruFOPQxyz0189@!*#/+ \"\\%\té"
	scrubbed := 0
	for range 400 {
		var password []rune
		for range 8 + random.IntN(12) {
			password = append(password, []rune(alphabet)[random.IntN(len([]rune(alphabet)))])
		}
		forms := []string{string(password), url.QueryEscape(string(password)), url.PathEscape(string(password))}
		for _, stored := range forms { // as a password in a URL is stored with its escapes
			set := newSecretSet([]string{stored})
			for _, echoed := range slices.Concat(forms, set.unescaped) {
				data := []byte(`{"t":` + string(rawjson.String(echoed)) + `}`)
				if !set.mayBeIn(string(data)) {
					continue
				}
				want := set.json(data, 0, nil)
				if got := set.scrub(data, nil); !bytes.Equal(got, want) {
					t.Fatalf("with the secret %q, %s became %s, want %s", stored, data, got, want)
				}
				if !bytes.Equal(want, data) {
					scrubbed++
				}
			}
		}
	}
	if scrubbed < 3000 {
		t.Errorf("only %d texts were scrubbed", scrubbed)
	}
}
