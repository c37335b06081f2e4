package secret

import (
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Mask returns valid JSON without the values that look like credentials, by their keys or by their
// form. It is for text whose secrets are not known, and should be given a few KiB at most.
func Mask(data []byte) []byte {
	var masked []byte
	key, done := "", 0
	for token := range rawjson.Tokens(data) {
		switch text := rawjson.Text(data[token.Start:token.End]); {
		case token.IsName:
			key = text
		case text != "":
			if clean := maskValue(key, text); clean != text {
				masked, done = rawjson.AppendString(append(masked, data[done:token.Start]...), clean), token.End
			}
		}
	}
	return append(masked, data[done:]...)
}

func maskValue(key, text string) string {
	matches := credential.Finder{}.Value(key, text)
	slices.SortStableFunc(matches, func(a, b credential.Match) int { return a.Start - b.Start })
	var clean strings.Builder
	done := 0
	for _, m := range matches {
		if m.Guessed { // it may as well be the id that the reader needs
			continue
		} else if m.Start >= done {
			clean.WriteString(text[done:m.Start] + redacted)
		}
		done = max(done, m.End)
	}
	return clean.String() + text[done:]
}
