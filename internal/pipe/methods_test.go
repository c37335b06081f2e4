package pipe

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The guests' advice arrives as finished text, so an edit of it must be made in forPython too.
func TestAllOfTheGuestsAdviceIsRewordedForPython(t *testing.T) {
	for _, file := range []string{"guest-sdk/blocks.go", "integrations/generic/src/result.rs"} {
		source, err := os.ReadFile("../../" + file)
		literals := regexp.MustCompile(`"[^"\n]*--json[^"\n]*"`).FindAllString(string(source), -1)
		if len(literals) == 0 {
			t.Errorf("%s has no such advice: %v", file, err)
		}
		for _, literal := range literals {
			if strings.Contains(forPython.Replace(literal), "--json") {
				t.Errorf("%s: Python would be told %s", file, literal)
			}
		}
	}
}
