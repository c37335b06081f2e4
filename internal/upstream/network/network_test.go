package network

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestWhichProxyAnAddressGets(t *testing.T) {
	const direct, secure = "<nil>", "https://mcp.acme.example/mcp"
	for _, c := range []struct{ env, address, want string }{
		{"", secure, direct},
		{"HTTPS_PROXY=a:1|https_proxy=b:2|ALL_PROXY=c:3", secure, "http://a:1"},
		{"https_proxy=https://b:2/", secure, "https://b:2/"},
		{"HTTP_PROXY=a:1", secure, direct},
		{"HTTP_PROXY=a:1", "http://mcp.acme.example", "http://a:1"},
		{"HTTP_PROXY=a:1|REQUEST_METHOD=GET", "http://mcp.acme.example", direct},
		{"all_proxy=socks://c:3", secure, "socks5://c:3"},
		{`HTTPS_PROXY=http://CORP\ada:p#s/s@w%40@10.0.0.1:3128`, secure, "http://CORP%5Cada:p%23s%2Fs%40w%40@10.0.0.1:3128"},
		{"ALL_PROXY=a:1", "https://localhost:8443", direct},
		{"ALL_PROXY=a:1", "https://[::1]:8443", direct},
		{"ALL_PROXY=a:1|no_proxy=*", secure, direct},
		{"ALL_PROXY=a:1|NO_PROXY=other.example .ACME.example", secure, direct},
		{"ALL_PROXY=a:1|NO_PROXY=x;*.acme.example", secure, direct},
		{"ALL_PROXY=a:1|NO_PROXY=.mcp.acme.example", secure, direct},
		{"ALL_PROXY=a:1|NO_PROXY=acme.example:443", secure, direct},
		{"ALL_PROXY=a:1|NO_PROXY=acme.example:80,cme.example,.,10.0.0.0/8", secure, "http://a:1"},
		{"ALL_PROXY=a:1|NO_PROXY=10.0.0.0/8", "https://10.1.2.3", direct},
		{"ALL_PROXY=a:1|NO_PROXY=2.3", "https://10.1.2.3", "http://a:1"},
		{"ALL_PROXY=a:1|NO_PROXY=[fd00:0::1]", "https://[fd00::1]", direct},
		{"ALL_PROXY=socks4://ada:hunter2@a:1", secure, "ALL_PROXY is not the address of an HTTP or SOCKS5 proxy"},
	} {
		env := map[string]string{}
		for pair := range strings.SplitSeq(c.env, "|") {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		target, _ := url.Parse(c.address)
		proxy, err := proxyFor(target, func(name string) string { return env[name] })
		got := fmt.Sprint(proxy)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s for %s: got %s, want %s", c.env, c.address, got, c.want)
		}
	}
}
