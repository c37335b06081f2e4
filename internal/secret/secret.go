// Package secret keeps secrets out of sight: a [Text] cannot be printed by accident, and a
// [Redactor] removes known secrets from what servers send.
package secret

import (
	"net/url"
	"strings"
)

const redacted = "[REDACTED]"

// A Text shows its content only through Reveal. The zero Text is empty. Code that can
// import package auth uses auth.Secret, which wraps a Text.
type Text struct {
	_ [0]func() // == would compare addresses
	// fmt calls no method on a value in an unexported field, but never follows a
	// pointer to a string.
	text *string
}

// New hides text.
func New(text string) Text {
	if text == "" {
		return Text{}
	}
	return Text{text: &text}
}

// Reveal returns the content.
func (t Text) Reveal() string {
	if t.text == nil {
		return ""
	}
	return *t.text
}

// IsZero reports whether t is empty.
func (t Text) IsZero() bool { return t.text == nil }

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
