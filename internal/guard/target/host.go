package target

import (
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"golang.org/x/text/unicode/norm"
)

// maxHostSize also bounds the time of the WHATWG parser, which grows with the square of a host.
const maxHostSize = 300

// A Host is where a URL or a mail address leads.
type Host struct {
	name        string // in lower-case ASCII, without a last dot
	port        string
	defaultPort bool
}

// A HostPattern is a host or "*." and a domain, and then perhaps a port or ":*".
type HostPattern struct {
	name       string // for subdomains it starts with a dot
	port       string
	subdomains bool
}

// ParseHostPattern reads a host or a domain that a rule names.
func ParseHostPattern(text string) (HostPattern, bool) {
	text, anyPort := strings.CutSuffix(text, ":*")
	text, subdomains := strings.CutPrefix(text, "*.")
	host, ok := parseURL("http://" + text)
	p := HostPattern{name: host.name, subdomains: subdomains}
	if subdomains {
		_, err := netip.ParseAddr(strings.Trim(host.name, "[]"))
		p.name, ok = "."+host.name, ok && err != nil
	}
	if strings.HasSuffix(text, ":"+host.port) {
		p.port = host.port
	}
	if anyPort {
		p.port, ok = "*", ok && p.port == ""
	}
	return p, ok && !strings.ContainsAny(text, "/?#")
}

// HasPort reports whether the pattern names a port.
func (p HostPattern) HasPort() bool { return p.port != "" }

// AllMatch reports whether there are hosts, and each matches one of the patterns.
func AllMatch(hosts []Host, patterns []HostPattern) bool {
	for _, h := range hosts {
		if !slices.ContainsFunc(patterns, func(p HostPattern) bool {
			return (h.name == p.name || p.subdomains && strings.HasSuffix(h.name, p.name)) &&
				(p.port == "" && h.defaultPort || p.port == "*" || p.port == h.port)
		}) {
			return false
		}
	}
	return len(hosts) > 0
}

// URLHosts returns the host of an http or https URL, or nil. It also takes one
// bare mail address, which leads to the same host if it is read as a URL.
func URLHosts(text string) []Host {
	if host, ok := parseURL(text); ok {
		return []Host{host}
	}
	if local, domain, _ := strings.Cut(text, "@"); isWord(local, "._+-") && isWord(domain, ".-") {
		return parseAddresses(text)
	}
	return nil
}

// MailHosts returns the domains of a list of mail addresses, or nil. It also
// takes a URL in which no program could find a mail address.
func MailHosts(text string) []Host {
	if host, ok := parseURL(text); ok && !strings.ContainsAny(norm.NFKC.String(unescape(text)), "@!,;") && !strings.Contains(text, "=?") {
		return []Host{host}
	}
	return parseAddresses(text)
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

// parseURL requires that net/url and the WHATWG parser find the same host.
func parseURL(text string) (Host, bool) {
	scheme, authority, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	usualPort := usualPorts[strings.ToLower(scheme)]
	if usualPort == "" || authority == "" || len(authority) > maxHostSize || strings.ContainsAny(authority, "@%") ||
		strings.ContainsFunc(text, func(c rune) bool { return c == '\\' || c == utf8.RuneError || unicode.IsControl(c) || isTrimmed(c) }) {
		return Host{}, false
	}
	if isPlainName(authority) {
		return Host{name: strings.ToLower(authority), port: usualPort, defaultPort: true}, true
	}
	origin := text[:len(scheme)+len("://")+len(authority)]
	byGo, err := url.Parse(origin)
	if err != nil {
		return Host{}, false
	}
	byBrowser, err := whatwg.Parse(origin)
	if err != nil || !isSameHost(byGo.Hostname(), byBrowser.Hostname()) {
		return Host{}, false
	}
	host := Host{name: strings.TrimSuffix(byBrowser.Hostname(), "."), port: byGo.Port()}
	if host.port == "" {
		host.port = usualPort
	}
	host.defaultPort = host.port == usualPort
	port, _ := strconv.Atoi(host.port)
	return host, strconv.Itoa(port) == host.port && isWord(host.name, "._-[:]") && !strings.Contains("."+host.name+".", "..")
}

// isPlainName reports whether both parsers are sure to take a host as it is, which saves running them.
// A name that ends in a number may be an IP address, and "--" may start an encoded label.
func isPlainName(host string) bool {
	last := host[strings.LastIndexByte(host, '.')+1:]
	return isWord(host, ".-") && host[0] != '.' && !strings.Contains(host, "..") && !strings.Contains(host, "--") && last != "" && last[0] > '9'
}

// isSameHost reports whether a host, as it is written, can only mean the host that a browser finds.
func isSameHost(written, found string) bool {
	if address, err := netip.ParseAddr(strings.Trim(found, "[]")); err == nil {
		writtenAddress, _ := netip.ParseAddr(written)
		return writtenAddress == address
	}
	if isWord(written, "._-") {
		return strings.EqualFold(written, found)
	}
	// The two standards for international names disagree on ß and ς, and on many symbols.
	return strings.Contains(found, "xn--") && norm.NFKC.IsNormalString(written) && !strings.ContainsFunc(written, func(c rune) bool {
		return strings.ContainsRune("ßẞς", c) || !unicode.In(c, unicode.L, unicode.M, unicode.Nd) && c != '.' && c != '-'
	})
}

// parseAddresses takes addresses, with or without display names, between commas. It refuses what
// mail programs disagree on: comments, groups, routes, quoted local parts and encoded words.
func parseAddresses(text string) []Host {
	if local, domain, _ := strings.Cut(text, "@"); isWord(local, "_") && len(domain) <= maxHostSize && isPlainName(domain) {
		return []Host{{name: strings.ToLower(domain), defaultPort: true}} // which saves running the parser
	}
	if !IsOneLine(text) || strings.ContainsAny(text, "():;[]\\\ufffd") || strings.Contains(text, "=?") || strings.Contains(text, `"@`) {
		return nil
	}
	addresses, err := mail.ParseAddressList(text)
	if err != nil || len(addresses) != strings.Count(norm.NFKC.String(text), "@") {
		return nil
	}
	var hosts []Host
	for _, address := range addresses {
		local, domain, _ := strings.Cut(address.Address, "@")
		host, ok := parseURL("http://" + domain)
		if !ok || !isWord(local, "._+-'=") || local[0] == '-' || strings.ContainsAny(domain, "/?#") {
			return nil
		}
		hosts = append(hosts, Host{name: host.name, defaultPort: true})
	}
	return hosts
}

// isWord reports whether text is made of ASCII letters, digits and the given marks.
func isWord(text, marks string) bool {
	for _, c := range []byte(text) {
		if lower := c | 0x20; (lower < 'a' || lower > 'z') && (c < '0' || c > '9') && strings.IndexByte(marks, c) < 0 {
			return false
		}
	}
	return text != ""
}
