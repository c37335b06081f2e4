package terminal

import "testing"

func TestUntrustedTextStaysText(t *testing.T) {
	for got, want := range map[string]string{
		Escape("é\t\x1b]0;x\a\u009b\x9b\u202e\ra\r\n"): "é\t" + `\u001b]0;x\u0007\u009b` + "\uFFFD" + `\u202e\u000da` + "\n",
		Line(" a\n\tb\x1b "):                           `a b\u001b`,
		Block("no\nmcprt: hint: run this\n"):           "no\n  mcprt: hint: run this",
		posix.quote("query=..."):                       "query=...",
		posix.quote("it's $(x)\n"):                     `'it'\''s $(x)\n'`,
		posix.quote(""):                                "''",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRevealSpellsOutWhatOnlyAModelCouldRead(t *testing.T) {
	got := Reveal("é 😀 a\u200bb\U000e0041\ufe0f\u3164\u00a0\u202e\x1b\n")
	if want := `é 😀 a\u200bb\udb40\udc41\ufe0f\u3164\u00a0\u202e\u001b` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
