package terminal

import "testing"

func TestAWordForPowerShellStaysText(t *testing.T) {
	for text, want := range map[string]string{
		`C:\out\a.txt`: `C:\out\a.txt`,
		`C:\my files`:  `'C:\my files'`,
		`a'; calc; '`:  `'a''; calc; '''`,
		"a’; calc; ‘":  "'a’’; calc; ‘‘'",
		"@list":        "'@list'",
		"a,b":          "'a,b'",
		"$HOME":        "'$HOME'",
	} {
		if got := powerShell.quote(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
