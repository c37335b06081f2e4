package target

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

func TestBothParsersFindTheHostOfAURLThatPasses(t *testing.T) {
	random, passed := rand.New(rand.NewPCG(5, 6)), 0
	pieces := strings.Fields(`a B ex . . - -- xn-- 0 0x 1 f _ @ : 80 / \ ? # %2e [ ] ::1`)
	for range 30_000 {
		text := "https://"
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		host, ok := parseURL(text)
		if !ok {
			continue
		}
		passed++
		byGo, goErr := url.Parse(text)
		byBrowser, err := whatwg.Parse(text)
		if goErr != nil || err != nil || strings.TrimSuffix(byBrowser.Hostname(), ".") != host.name ||
			!strings.EqualFold(strings.TrimSuffix(byGo.Hostname(), "."), strings.Trim(host.name, "[]")) {
			t.Fatalf("%s passed as %q: %v, %v", text, host.name, goErr, err)
		}
	}
	if passed < 3000 {
		t.Errorf("only %d URLs passed", passed)
	}
}
