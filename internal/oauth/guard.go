package oauth

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// lookupTimeout is short, since behind a proxy there may be no resolver at all.
const lookupTimeout = 3 * time.Second

// guard decides whether metadata may make mcprt connect to target.
//
// The transport resolves the name again, and may get another answer. That gains
// an attacker no request: all but loopback is HTTPS, and a private host has no
// certificate for the attacker's name. For the same reason a name that does not
// resolve here is left to the transport, whose proxy may know it.
func (a *Agent) guard(ctx context.Context, target *url.URL) error {
	if SameOrigin(target, a.Server) {
		return nil
	}
	if err := a.requireTLS(target); err != nil {
		return err
	}
	host := target.Hostname()
	isAt := func(named string) bool { return shareOrigin(named, target.String()) }
	if isAt(a.Pin) || isAt(a.AuthorizationURL) || isAt(a.TokenURL) || strings.EqualFold(host, a.Server.Hostname()) {
		return nil // the user named this host
	}
	addrs := a.resolve(ctx, host)
	switch {
	case !slices.ContainsFunc(addrs, isPrivate):
		return nil
	case slices.ContainsFunc(addrs, netip.Addr.IsLinkLocalUnicast): // where clouds hand out their machines' credentials
	case target.Scheme == "http":
		// No certificate vouches for this request, so no DNS answer may allow it.
		if network.IsLoopback(a.Server.Hostname()) {
			return nil
		}
	default:
		own := a.resolve(ctx, a.Server.Hostname())
		if len(own) > 0 && !slices.ContainsFunc(own, func(addr netip.Addr) bool { return !isPrivate(addr) }) {
			return nil
		}
	}
	return fault.New(fault.Authorization, "the server's OAuth set-up points to %s, a private address that it may not send mcprt to", a.quote(target.Host)).
		WithHint("if your issuer really is there, set issuer in the server's entry to its URL")
}

func (a *Agent) requireTLS(u *url.URL) error {
	if u.Scheme == "https" || network.IsLoopback(u.Hostname()) {
		return nil
	}
	return fault.New(fault.Authorization, "the server's OAuth set-up names %s, and plain HTTP is refused except on this machine", a.show(u.String())).
		WithHint("ask the server's operator to serve it over HTTPS")
}

func (a *Agent) resolve(ctx context.Context, host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}
	}
	if name := strings.ToLower(strings.TrimSuffix(host, ".")); name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return []netip.Addr{netip.IPv6Loopback()}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var addrs []netip.Addr
	if a.Lookup != nil {
		addrs, _ = a.Lookup(ctx, host)
	} else {
		addrs, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs
}

func isPrivate(addr netip.Addr) bool {
	if addr.Is4() {
		if b := addr.As4(); b[0] == 0 || b[0] == 100 && b[1]&0xc0 == 64 { // "this network", and carriers' and VPNs' shared range
			return true
		}
	}
	return addr.IsPrivate() || !addr.IsGlobalUnicast()
}
