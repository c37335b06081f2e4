package main

import (
	"context"
	"log"
	"sync"

	"github.com/mcprt/mcprt/auth"
)

// A tokenCache is an [auth.Provider] that keeps each user's token until the server
// rejects it.
type tokenCache struct {
	// issue stands for a vault or a token exchange. One that uses the network should
	// take the context, and run under a lock for its user alone.
	issue func(user string) auth.Secret
	log   *log.Logger

	mu     sync.Mutex
	tokens map[tokenKey]auth.Secret
}

// A tokenKey includes the server, so that one's token is never sent to another.
type tokenKey struct{ server, user string }

// Token is called for every request.
func (c *tokenCache) Token(_ context.Context, server auth.Server, account auth.Account) (auth.Token, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := tokenKey{server.URL, account.Key}
	if c.tokens[key].IsZero() {
		c.tokens[key] = c.issue(account.Key)
		c.log.Printf("  tokens: issued one to %s", account.Key)
	}
	return auth.Token{Value: c.tokens[key]}, nil
}

// Invalidate drops the rejected token, unless another call has already replaced it.
func (c *tokenCache) Invalidate(_ context.Context, server auth.Server, account auth.Account, rejected auth.Token) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := tokenKey{server.URL, account.Key}
	if c.tokens[key].Equal(rejected.Value) {
		delete(c.tokens, key)
		c.log.Printf("  tokens: the server rejected %s's", account.Key)
	}
	return nil
}
