package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// ErrRefused is in the chain of each refusal by a [Public]. Nothing of the request was sent.
var ErrRefused = errors.New("refused to connect")

// A Public is a transport for addresses that a stranger has chosen. It connects only to the
// public internet, and to what it was told to allow. It shares no connection with any other transport.
type Public struct {
	all      bool
	hosts    []string
	prefixes []netip.Prefix

	// checked judges each address that it dials, and uses no proxy. open serves the allowed hosts.
	checked, open *Transport
	// instead, unless nil, takes the place of both.
	instead http.RoundTripper
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// NewPublic returns a Public that also allows the listed host names, addresses and prefixes, or
// all with "*". If instead is not nil, it makes the connections, and so only [Public.Check] applies.
func NewPublic(allowed []string, instead http.RoundTripper) (*Public, error) {
	p := &Public{checked: NewTransport(), open: NewTransport(), instead: instead}
	for _, item := range allowed {
		prefix, _ := netip.ParsePrefix(item) // what does not parse is not valid
		addr, _ := netip.ParseAddr(item)
		switch {
		case prefix.IsValid():
			p.prefixes = append(p.prefixes, prefix)
		case addr.IsValid():
			p.prefixes = append(p.prefixes, netip.PrefixFrom(plain(addr), plain(addr).BitLen()))
		case hostName.MatchString(canonicalHost(item)):
			p.hosts = append(p.hosts, canonicalHost(item))
		case item == "*":
			p.all = true
		default:
			return nil, fmt.Errorf("%q is not a host name, an IP address or a prefix", item)
		}
	}
	p.checked.Proxy, p.checked.DialContext = refuseProxy, p.dial
	p.checked.MaxIdleConns = 1024 // strangers may name any number of hosts
	return p, nil
}

// RoundTrip implements [http.RoundTripper].
func (p *Public) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	switch err := p.Check(host); {
	case err != nil:
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	case p.instead != nil:
		return p.instead.RoundTrip(req)
	case p.allowsHost(host):
		return p.open.RoundTrip(req)
	}
	return p.checked.RoundTrip(req)
}

// CloseIdleConnections closes those that p has made itself.
func (p *Public) CloseIdleConnections() {
	p.checked.CloseIdleConnections()
	p.open.CloseIdleConnections()
}

// Check refuses a host that is an IP address and may not be reached. A name is judged when it is dialled.
func (p *Public) Check(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil && !p.mayDial(addr) {
		return notPublic(host)
	}
	return nil
}

// dial judges each address after the name has been resolved, so no answer of DNS escapes it.
func (p *Public) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(resolved); err != nil || !p.mayDial(target.Addr()) {
			return ErrRefused
		}
		return nil
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	host, _, _ := net.SplitHostPort(address)
	if errors.Is(err, ErrRefused) { // err would tell the stranger the private address
		return nil, notPublic(host)
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok { // and this one the resolver's
		return nil, fmt.Errorf("cannot resolve %s", lookup.Name)
	}
	return conn, err
}

// refuseProxy refuses a request that the environment sends through a proxy. The proxy would
// resolve the name out of sight, and to go round the proxy might break the company's rules.
func refuseProxy(req *http.Request) (*url.URL, error) {
	if proxy, err := proxyFor(req.URL, os.Getenv); proxy == nil {
		return nil, err
	}
	return nil, fault.New(fault.Denied, "%w to %s, since its address cannot be checked behind a proxy", ErrRefused, fault.Excerpt(req.URL.Hostname(), 300)).
		WithProgramHint("set Options.Tenants.Transport to one whose proxy refuses private addresses, or add the host to Options.Tenants.AllowPrivate")
}

func notPublic(host string) error {
	return fault.New(fault.Denied, "%w to %s, which is not on the public internet", ErrRefused, fault.Excerpt(host, 300)).
		WithProgramHint("use a public address, or add this one to Options.Tenants.AllowPrivate")
}

func (p *Public) allowsHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.allows(addr)
	}
	return p.all || slices.Contains(p.hosts, canonicalHost(host))
}

func (p *Public) allows(addr netip.Addr) bool { return p.all || isAmong(plain(addr), p.prefixes) }

func (p *Public) mayDial(addr netip.Addr) bool { return isPublic(addr) || p.allows(addr) }

func canonicalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// special holds the blocks of IANA's special-purpose registries, multicast, and Azure's host agent.
	special = prefixes("0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 " +
		"192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 " +
		"2001::/23 2001:db8::/32 2002::/16 3fff::/20")
)

func prefixes(list string) (all []netip.Prefix) {
	for prefix := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(prefix))
	}
	return all
}

func isPublic(addr netip.Addr) bool {
	addr = plain(addr)
	return (addr.Is4() || globalIPv6.Contains(addr)) && !isAmong(addr, special)
}

// plain returns an address without its zone, and as IPv4 if it stands for such an address.
func plain(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr
}

func isAmong(addr netip.Addr, prefixes []netip.Prefix) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}
