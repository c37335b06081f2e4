package credential

import (
	"strings"
	"testing"
)

func TestCookieNamesGoByWholeWords(t *testing.T) {
	for names, want := range map[string]bool{
		"connect.sid JSESSIONID PHPSESSID ASP.NET_SessionId sessionid _oauth2_proxy .ASPXAUTH authState access_token": true,
		"author authority assessment_id possession classid region AWSALB":                                             false,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCookieName(name) != want {
				t.Errorf("%s: got %v", name, !want)
			}
		}
	}
}
