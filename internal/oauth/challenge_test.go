package oauth

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestSeveralChallenges(t *testing.T) {
	for lines, want := range map[string]string{
		`DPoP resource_metadata="d", scope="x", error="e", Bearer realm="r"`:             "e [x] d",
		`Bearer realm="r" error="e" scope="a b"; resource_metadata=b`:                    "e [a b] b",
		`DPoP resource_metadata="d"|Bearer resource_metadata="b"`:                        " [] b",
		`Bearer realm="proxy"|Bearer error="e", scope="a b", resource_metadata="b"`:      "e [a b] b",
		`Bearer error="e", scope="a"|Bearer error="f", scope="c", resource_metadata="b"`: "e [a] b",
	} {
		if got := ParseChallenge(http.Header{"Www-Authenticate": strings.Split(lines, "|")}); fmt.Sprintf("%s %s %s", got.Error, got.Scopes, got.MetadataURL) != want {
			t.Errorf("%s: got %v", lines, got)
		}
	}
}

// FuzzChallenge checks that no header yields a malformed scope, and that a bearer
// challenge is read back whatever its values, and whatever another one's realm says.
func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer error=invalid_token,scope="a  b a"`, "read write", "https://a.test/m?x=1,2")
	f.Add(`x", Bearer scope="admin`, `a\"b`, `\`)
	f.Add("", "", "")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	f.Fuzz(func(t *testing.T, other, scope, address string) {
		scopes := ParseChallenge(http.Header{"Www-Authenticate": {other}}).Scopes
		if len(scopes) > maxScopes || slices.ContainsFunc(scopes, func(s string) bool { return !isScope(s) }) {
			t.Errorf("%q gave the scopes %q", other, scopes)
		}
		line := `Basic realm="` + quote(other) + `", bEARER scope="` + quote(scope) + `",Resource_Metadata = "` + quote(address) + `"`
		got := ParseChallenge(http.Header{"Www-Authenticate": {`"`, line}})
		if got.Error != "" || got.MetadataURL != address || !slices.Equal(got.Scopes, Union(strings.Fields(scope))) {
			t.Errorf("%q gave %+v", line, got)
		}
	})
}
