//go:build linux

package pgtest

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Link is a way to a cluster that can be made to drop all that is sent.
type Link struct {
	// URL is the database's, through the link.
	URL string
	// epoch is odd while the link is silent. A connection works only in the epoch that it was made in.
	epoch atomic.Int64
}

// Link returns a link to one of the cluster's databases.
func (c *Cluster) Link(t testing.TB, url string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{URL: strings.Replace(url, c.Address, listener.Addr().String(), 1)}
	var open sync.Map
	t.Cleanup(func() {
		_ = listener.Close()
		for conn := range open.Range {
			_ = conn.(net.Conn).Close()
		}
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", c.Address)
			if err != nil {
				_ = client.Close()
				continue
			}
			open.Store(client, true)
			open.Store(server, true)
			go l.relay(client, server, l.epoch.Load())
			go l.relay(server, client, l.epoch.Load())
		}
	}()
	return l
}

func (l *Link) relay(from, to net.Conn, epoch int64) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if works := epoch%2 == 0 && epoch == l.epoch.Load(); works && err == nil {
			_, _ = to.Write(buffer[:n]) // the other direction notices a failure
		} else if works {
			_ = to.Close()
		}
		if err != nil {
			return
		}
	}
}

// Silence drops everything until restore is called. The connections that were open stay silent for good.
func (l *Link) Silence() (restore func()) {
	l.epoch.Add(1)
	return func() { l.epoch.Add(1) }
}
