// Package secret keeps secrets out of sight: a [Text] cannot be printed by accident, and a
// [Redactor] removes known secrets from what servers send.
package secret

import (
	"fmt"
	"io"
	"log/slog"
)

const redacted = "[REDACTED]"

// A Text shows its content only through Reveal. The zero Text is empty.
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

// Equal reports whether t and other have the same content.
func (t Text) Equal(other Text) bool { return t.Reveal() == other.Reveal() }

// Format prints a placeholder, whatever the verb.
func (Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue returns a placeholder.
func (Text) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText returns a placeholder.
func (Text) MarshalText() ([]byte, error) { return []byte(redacted), nil }
