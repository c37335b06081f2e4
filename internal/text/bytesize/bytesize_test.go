package bytesize

import "testing"

func TestParseAndString(t *testing.T) {
	for text, want := range map[string]string{
		"32MiB": "32MiB", "1.5 gib": "1536MiB", "10MB": "10MB", "100B": "100B", "2048KiB": "2MiB",
	} {
		if got, ok := Parse(text); !ok || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "32", "0MiB", "-1MiB", "infMiB", "nanB", "1e30GiB", "MiB", "3TiB"} {
		if got, ok := Parse(text); ok {
			t.Errorf("Parse(%q) = %v, want a refusal", text, got)
		}
	}
}
