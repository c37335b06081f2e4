package recording

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	mathrand "math/rand/v2"
	"sync"

	"github.com/mcprt/mcprt/internal/guests/host"
)

// This file makes a guest's random values repeatable. They all follow from one recorded seed.

// Random returns the randomness for the run that serves a request. The seed is noted on first use.
func (r *Recorder) Random(integration string, asked host.Request) func([]byte) {
	return fillFrom(func() *mathrand.ChaCha8 {
		r.mu.Lock()
		defer r.mu.Unlock()
		g := entry(&r.guests, integration)
		if g.Seed == "" {
			g.Seed = rand.Text()
		}
		return g.nextStream(asked)
	})
}

// Random returns the recorded randomness for the run that serves a request, or nil if none was drawn.
func (p *Player) Random(integration string, asked host.Request) func([]byte) {
	g := p.file.Guests[integration]
	if g == nil || g.Seed == "" {
		return nil
	}
	return fillFrom(func() *mathrand.ChaCha8 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return g.nextStream(asked)
	})
}

// nextStream depends on the request, since runs that are made at once draw in any order.
func (g *guest) nextStream(asked host.Request) *mathrand.ChaCha8 {
	request := exchangeFor(asked)
	key := request.key()
	runs := entry(&g.drawn, key)
	*runs++
	return mathrand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%q %d %s", g.Seed, *runs, key)))
}

// fillFrom opens the stream on first use. Only one goroutine may use the result.
func fillFrom(open func() *mathrand.ChaCha8) func([]byte) {
	stream := sync.OnceValue(open)
	return func(buffer []byte) { _, _ = stream().Read(buffer) } // it never fails
}
