package secret

import (
	"net/url"
	"strings"
)

// fragment is the shortest part of a longer secret that Scrub removes.
const fragment = 8

// Scrub removes secrets from a short message. Unlike a [Redactor], it also
// removes parts of long secrets: issuers like to quote the start of a token.
func Scrub(message string, secrets []Text) string {
	var plain []string
	for _, s := range secrets {
		if !s.IsZero() {
			plain = append(plain, s.Reveal(), url.QueryEscape(s.Reveal()))
		}
	}
	message = NewRedactor(plain).Text(message)
	hidden := make([]bool, len(message))
	for _, s := range plain {
		width := min(len(s), fragment)
		for i := 0; i+width <= len(message); i++ {
			if strings.Contains(s, message[i:i+width]) {
				for j := range width {
					hidden[i+j] = true
				}
			}
		}
	}
	var clean strings.Builder
	for i := range len(message) {
		if !hidden[i] {
			clean.WriteByte(message[i])
		} else if i == 0 || !hidden[i-1] {
			clean.WriteString(redacted)
		}
	}
	return strings.ToValidUTF8(clean.String(), "")
}
