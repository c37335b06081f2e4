package secret

import "testing"

func TestScrub(t *testing.T) {
	secrets := []Text{New("abcdefghijklmnop"), New("p w"), {}}
	for message, want := range map[string]string{
		"unknown abcdefghijklmnop.": "unknown [REDACTED].",
		"starts abcdefghi…":         "starts [REDACTED]…",
		"p w or p+w":                "[REDACTED] or [REDACTED]",
		"YWJjZGVmZ2hpamtsbW5vc":     "[REDACTED]",
		"abcdefg is too little":     "abcdefg is too little",
	} {
		if got := Scrub(message, secrets); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
	}
}
