package target

import (
	"net/mail"
	"net/url"
	"path"
	"strings"
	"testing"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

// FuzzHosts checks that what passes a rule for *.a.example leads there for each parser that takes it.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{"https://b.A.example:443/x?y#z", "http://é.a.example.", "B <b@c.a.example>, d+e@f.a.example", "b@c.a.example", `https://b.a.example\@c.example`} {
		f.Add(seed)
	}
	pattern, _ := ParseHostPattern("*.a.example")
	f.Fuzz(func(t *testing.T, text string) {
		check := func(parser, host string) {
			if !strings.HasSuffix(strings.TrimSuffix(strings.ToLower(host), "."), ".a.example") {
				t.Errorf("%q passes, and %s finds the host %q", text, parser, host)
			}
		}
		if AllMatch(URLHosts(text), []HostPattern{pattern}) {
			address := text
			if !strings.Contains(text, "://") {
				address = "http://" + text
			}
			if u, err := url.Parse(address); err == nil {
				check("net/url", u.Hostname())
			}
			if u, err := whatwg.Parse(address); err == nil {
				check("a browser", u.Hostname())
				if u.Port() != "" {
					t.Errorf("%q passes with the port %s", text, u.Port())
				}
			}
		}
		if AllMatch(MailHosts(text), []HostPattern{pattern}) {
			addresses, _ := mail.ParseAddressList(text) // a URL has none
			for _, a := range addresses {
				check("net/mail", a.Address[strings.LastIndexByte(a.Address, '@')+1:])
			}
		}
	})
}

// FuzzPaths checks that a path which passes stays in its folder, however a server decodes and cleans it.
func FuzzPaths(f *testing.F) {
	for _, seed := range []string{"/out/a/./b", "/out/%2e%252e/a", `/out/..\a`, "/out/a?b/../..", "/out/.. /a", "/out/a%20b#c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !ParsePath(text, Remote).IsUnder([]Folder{"/out/"}) {
			return
		}
		for decoded, err, before := text, error(nil), ""; err == nil && decoded != before; decoded, err = url.PathUnescape(decoded) {
			before = decoded
			readings := []string{decoded, strings.TrimSpace(decoded), strings.ReplaceAll(decoded, `\`, "/")}
			if u, err := whatwg.ParseRef("http://a.example", decoded); err == nil {
				readings = append(readings, u.Pathname())
			}
			for _, reading := range readings {
				if !strings.HasPrefix(path.Clean(reading)+"/", "/out/") {
					t.Errorf("%q passes, and can be read as %q", text, reading)
				}
			}
		}
	})
}
