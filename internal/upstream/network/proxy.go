package network

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// proxyFor returns the proxy for an address, or nil. http.ProxyFromEnvironment will not do: it
// ignores ALL_PROXY, misreads a password with a # or a /, and takes less in NO_PROXY than curl does.
func proxyFor(target *url.URL, getenv func(string) string) (*url.URL, error) {
	variable := func(name string) string {
		upper := getenv(name)
		if name == "HTTP_PROXY" && getenv("REQUEST_METHOD") != "" { // under CGI, a request's Proxy header sets it
			upper = ""
		}
		return strings.TrimSpace(cmp.Or(upper, getenv(strings.ToLower(name))))
	}
	if IsLoopback(target.Hostname()) {
		return nil, nil
	}
	name := strings.ToUpper(target.Scheme) + "_PROXY"
	if variable(name) == "" {
		name = "ALL_PROXY"
	}
	if variable(name) == "" || isExempt(target, variable("NO_PROXY")) {
		return nil, nil
	}
	proxy := ParseProxy(variable(name))
	if proxy == nil || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, &proxyError{name + " is not the address of an HTTP or SOCKS5 proxy", "write it as http://HOST:PORT or socks5://HOST:PORT"}
	}
	return proxy, nil
}

// ParseProxy reads the value of a proxy variable, or returns nil. The scheme may be left
// out, and the password need not be escaped.
func ParseProxy(text string) *url.URL {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme, rest = "http", text
	} else if scheme == "socks" { // as GNOME writes it
		scheme = "socks5"
	}
	at := strings.LastIndexByte(rest, '@')
	proxy, err := url.Parse(scheme + "://" + rest[at+1:])
	if err != nil || proxy.Hostname() == "" {
		return nil
	}
	if at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		proxy.User = url.UserPassword(Unescape(user), Unescape(password))
	}
	return proxy
}

// Unescape undoes percent escapes. It returns text as it is if any is malformed.
func Unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// isExempt reports whether the value of NO_PROXY covers an address.
func isExempt(target *url.URL, list string) bool {
	host := strings.ToLower(strings.TrimSuffix(target.Hostname(), "."))
	port := cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme])
	ip, _ := netip.ParseAddr(host)
	isSeparator := func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }
	for item := range strings.FieldsFuncSeq(strings.ToLower(list), isSeparator) {
		if block, err := netip.ParsePrefix(item); item == "*" || err == nil && block.Contains(ip) {
			return true
		}
		name, onlyPort, err := net.SplitHostPort(item)
		if err != nil {
			name, onlyPort = item, ""
		}
		name = strings.Trim(name, "*.[]")
		listedIP, _ := netip.ParseAddr(name)
		matches := ip.IsValid() && ip == listedIP || !ip.IsValid() && strings.HasSuffix("."+host, "."+name)
		if matches && cmp.Or(onlyPort, port) == port {
			return true
		}
	}
	return false
}

// IsLoopback reports whether host names this machine without the help of DNS.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
