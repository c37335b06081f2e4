package config

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// This file is about a server that has no entry, since a command gives its URL in place of a name. No message quotes the URL.

// IsURL reports whether text starts with a scheme and "://". No name does, nor does NAME.TOOL.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && !strings.Contains(scheme, ".")
}

// hostWithoutScheme parses the start of text that reads as a URL without its scheme. It returns nil for other text.
// Such text is an IP address, a host with a port, or a domain with a user, a path or a query. A domain alone reads as NAME.TOOL.
func hostWithoutScheme(text string) *url.URL {
	authority := text
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		authority = text[:end]
	}
	u, _ := url.Parse("//" + authority) // text that has no host is no URL
	if u == nil || u.Hostname() == "" {
		return nil
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	isDomain := network.IsLoopback(u.Hostname()) || strings.Contains(strings.Trim(u.Hostname(), "."), ".")
	if ip.IsValid() || u.Port() != "" || isDomain && u.Host != text {
		return u
	}
	return nil
}

// CheckScheme returns an error if text reads as a URL without its scheme.
func CheckScheme(text string) error {
	u := hostWithoutScheme(text)
	if u == nil {
		return nil
	}
	scheme := "https://"
	if network.IsLoopback(u.Hostname()) {
		scheme = "http://"
	}
	return fault.New(fault.Usage, "a URL needs its scheme").WithHint("put %s before it, as in %s/PATH", scheme, scheme+strings.ToLower(u.Host))
}

// Origin returns the name of the server at a URL: its scheme, host and port. The rest may hold a key.
func Origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "URL"
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

// RefuseURL returns an error if a name is a URL, with or without its scheme, for a caller that takes only names.
func RefuseURL(name string) error {
	var shown string // without the parts that may hold a key
	switch u := hostWithoutScheme(name); {
	case u != nil:
		shown = strings.ToLower(u.Host)
	case IsURL(name):
		shown = Origin(name)
	default:
		return nil
	}
	return fault.New(fault.NotFound, "there is no integration named %q, and a URL cannot take the place of a name here", shown).
		WithHint("add the server to the config under a name, and give that name")
}

// WithURL returns a copy of c that also has the server at a URL, named by its [Origin]. That server gets no
// credential and has no pins. Whatever it says of its tools, strangers can write their results and read their calls.
func (c *Config) WithURL(address string) (*Config, error) {
	isLoopback := isLoopbackHTTP(address)
	_, hasUser, _ := userAndQuery(address)
	switch problem, fix := checkURL(address, isLoopback); {
	case placeholder.MatchString(address): // a URL from a stranger could ask for any variable
		return nil, fault.New(fault.Usage, "the URL holds a variable, which mcprt expands only in the config").
			WithHint("put the URL in double quotes, so that the shell expands it")
	case hasUser:
		return nil, fault.New(fault.Usage, "the URL holds a user name or password").
			WithHint("set a variable to the password, and run: mcprt add NAME 'https://USER:${PASSWORD}@HOST/PATH'")
	case problem != "":
		if malformed, _ := checkURL(address, true); malformed == "" {
			fix = "use https, or for a server that you reach safely, run: mcprt add NAME URL --allow-insecure-http"
		}
		return nil, fault.New(fault.Usage, "the URL: %s", problem).WithHint("%s", fix)
	}
	all := []string{"*"}
	given := Given{Name: Origin(address), Entry: Server{URL: address, AllowInsecureHTTP: isLoopback}, Guard: policies.Guard{Pin: "off", Untrusted: all, Outbound: all}}
	s := given.server(given.table("the URL"))
	s.noOAuth = true

	with := *c
	with.Servers = maps.Clone(c.Servers)
	with.Servers[s.Name] = s
	return &with, nil
}

// ServersAt returns the entries whose url has the host and the port of an address, in the order of their names.
// The path does not count, since one server often answers at several.
func (c *Config) ServersAt(address string, env Environment) (found []*Server) {
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if s := c.Servers[name]; s.URL != "" && socketOf((&resolver{server: s, env: env}).expandURL()) == socketOf(address) {
			found = append(found, s)
		}
	}
	return found
}

// socketOf returns one spelling of a URL's host and port, or "". All the names of this machine are the same.
func socketOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	ip, err := netip.ParseAddr(host)
	if err == nil {
		ip = ip.WithZone("").Unmap()
		host = ip.String()
	} else if ascii, err := idna.Lookup.ToASCII(host); err == nil { // as net/http does
		host = strings.TrimSuffix(ascii, ".")
	}
	if network.IsLoopback(host) || ip.IsUnspecified() || strings.HasSuffix(host, ".localhost") {
		host = "localhost"
	}
	return host + " " + cmp.Or(strings.TrimLeft(u.Port(), "0"), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// IsRestricted reports whether the entry keeps anything from its callers, or labels what they read.
func (s *Server) IsRestricted() bool {
	return s.Disabled || s.Err != nil || slices.ContainsFunc(s.Filters, func(f rules.Filter) bool {
		guard := f.Guard
		if guard.Pin != "hold" {
			guard.Pin = ""
		}
		return !reflect.ValueOf(f.Filter).IsZero() || !reflect.ValueOf(guard).IsZero()
	})
}
