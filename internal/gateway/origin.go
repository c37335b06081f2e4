package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// allowsHost reports whether the request is addressed to this gateway. This stops DNS
// rebinding, in which a page's own host name points at this machine.
func allowsHost(r *http.Request, named []string) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if host == "localhost" || slices.Contains(named, host) {
		return true
	}
	ip, err := netip.ParseAddr(host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (ip.IsLoopback() || local != nil && ip.Unmap() == local.AddrPort().Addr().Unmap())
}

// allowsOrigin reports whether a page may call. Programs send no origin.
func allowsOrigin(r *http.Request, named []string) bool {
	origins := r.Header.Values("Origin")
	if len(origins) != 1 {
		return len(origins) == 0
	}
	origin := strings.ToLower(origins[0])
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return origin == scheme+strings.ToLower(r.Host) || slices.Contains(named, origin)
}

// shareWithOrigin lets an allowed page read the response, and reports whether the
// request was only the browser asking if it may.
func shareWithOrigin(w http.ResponseWriter, r *http.Request) (preflight bool) {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", sessionHeader+", WWW-Authenticate")
	header.Set("Vary", "Origin")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return true
}
