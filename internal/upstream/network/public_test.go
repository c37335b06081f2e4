package network

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

func newPublic(t *testing.T, instead http.RoundTripper, allowed ...string) *Public {
	t.Helper()
	p, err := NewPublic(allowed, instead)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.CloseIdleConnections)
	return p
}

func TestOnlyPublicAddressesPass(t *testing.T) {
	const (
		refused = `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255
			192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:127.0.0.1
			::ffff:0:10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b::7f00:1%eth0 64:ff9b:1::808:808 2001::1 2001:db8::1 2001:db8::1%eth0 2002:a00:1::1
			fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1`
		public = "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::808:808 2606:4700::1111"
	)
	strict, all := newPublic(t, nil), newPublic(t, nil, "*")
	for host := range strings.FieldsSeq(refused) {
		if !errors.Is(strict.Check(host), ErrRefused) || all.Check(host) != nil {
			t.Errorf("%s: got %v, and %v with all allowed", host, strict.Check(host), all.Check(host))
		}
	}
	for host := range strings.FieldsSeq(public) {
		if err := strict.Check(host); err != nil {
			t.Error(err)
		}
	}
	some := newPublic(t, nil, "10.1.0.0/16", "192.168.0.7", "db.corp.example")
	for host, passes := range map[string]bool{"10.1.2.3": true, "::ffff:10.1.2.3": true, "10.2.0.1": false, "192.168.0.7": true, "192.168.0.8": false} {
		if err := some.Check(host); (err == nil) != passes {
			t.Errorf("%s: %v", host, err)
		}
	}
	for _, item := range []string{"", "10.0.0.0/33", "https://corp.example", "corp.example:443", "*.corp.example"} {
		if _, err := NewPublic([]string{item}, nil); err == nil {
			t.Errorf("%q was taken", item)
		}
	}
}

func TestANameIsJudgedByTheAddressThatIsDialled(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	byName := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	for _, test := range []struct {
		p       *Public
		address string
		passes  bool
	}{
		{newPublic(t, nil), byName, false},
		{newPublic(t, nil), server.URL, false},
		{newPublic(t, nil, "10.0.0.0/8", "other.example"), byName, false},
		{newPublic(t, nil, "127.0.0.0/8"), byName, true},
		{newPublic(t, nil, "LocalHost."), byName, true},
		{newPublic(t, nil, "localhost"), server.URL, false},
		{newPublic(t, server.Client().Transport), server.URL, false},
		{newPublic(t, server.Client().Transport), byName, true}, // a name is that transport's to judge
	} {
		requests.Store(0)
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, test.address, nil)
		resp, err := test.p.RoundTrip(req)
		if err == nil {
			_ = resp.Body.Close()
		} else if !errors.Is(err, ErrRefused) || test.address == byName && strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%s: %v", test.address, err)
		}
		if (err == nil) != test.passes || (requests.Load() == 1) != test.passes {
			t.Errorf("%s with %v%v: %v, after %d requests", test.address, test.p.hosts, test.p.prefixes, err, requests.Load())
		}
	}
}

func TestAProxyFromTheEnvironmentIsRefused(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.example:3128")
	t.Setenv("NO_PROXY", "direct.example")
	p := newPublic(t, nil)
	for host, refused := range map[string]bool{"mcp.example": true, "direct.example": false} {
		proxy, err := p.checked.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
		if proxy != nil || errors.Is(err, ErrRefused) != refused {
			t.Errorf("%s: got %v, %v", host, proxy, err)
		}
	}
}
