package config

import (
	"cmp"
	"net"
	"strconv"
	"strings"
)

// Operations is the part of [gateway] that is for whoever runs it.
type Operations struct {
	// Metrics is the address at which metrics are served, or "".
	Metrics string
	// LogFormat is TextLog, JSONLog or "".
	LogFormat string
	// TLSCert and TLSKey are both paths, or both "".
	TLSCert, TLSKey string
}

// The values of log_format.
const (
	TextLog = "text"
	JSONLog = "json"
)

// GatewayLogFormat returns log_format from the files that [LoadGateway] reads. It ignores
// their mistakes, since those are to be reported in that format.
func GatewayLogFormat(home, extra string) string {
	g := &Gateway{Clients: map[string]GatewayClient{}}
	for _, path := range GatewayFiles(home, extra) {
		_ = g.load(path)
	}
	return g.LogFormat
}

// ListenAddress returns HOST:PORT for PORT, :PORT or HOST:PORT. Without a host, it is on loopback.
func ListenAddress(address string) (whole string, ok bool) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	_, notNumber := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), err == nil && notNumber == nil
}

func (o *Operations) decode(t *table) {
	if address := t.string("metrics"); address != "" {
		o.Metrics = address
		if _, ok := ListenAddress(address); !ok {
			t.fail("metrics", strconv.Quote(address)+" is not an address to listen at", `write "PORT" or "HOST:PORT", such as "127.0.0.1:9464"`)
		}
	}
	switch format := t.string("log_format"); format {
	case "":
	case TextLog, JSONLog:
		o.LogFormat = format
	default:
		t.fail("log_format", strconv.Quote(format)+" is not a format", `write "text" or "json"`)
	}
	switch cert, key := t.path("tls_cert"), t.path("tls_key"); {
	case cert != "" && key != "":
		o.TLSCert, o.TLSKey = cert, key
	case cert != "":
		t.fail("tls_cert", "there is no tls_key beside it", "add tls_key, with the path of the certificate's private key")
	case key != "":
		t.fail("tls_key", "there is no tls_cert beside it", "add tls_cert, with the path of the key's certificate")
	}
}
