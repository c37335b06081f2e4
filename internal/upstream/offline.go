package upstream

import (
	"cmp"
	"encoding/json"
	"log/slog"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/secret"
)

// This file has what is needed to record a server, and to stand in for the server later.

// Scrub returns valid JSON without the server's secrets, as a result would be.
func (c *Client) Scrub(data []byte) []byte { return c.endpoint.Redactor.Result(data) }

// CatalogOf returns the catalogue that has these definitions of tools.
func CatalogOf(about About, tools []json.RawMessage) *Catalog {
	c := &Client{log: slog.New(slog.DiscardHandler), endpoint: config.Endpoint{Redactor: secret.NewRedactor(nil)}}
	c.endpoint.MaxTools = len(tools)
	return c.restore(savedCatalog{About: about, Tools: tools})
}

// Offline returns a client that has no server. Only LastCatalog and Watch may be called. last may be nil.
func Offline(last *Catalog) *Client {
	c := &Client{Watch: func() {}}
	c.catalog.last.Store(cmp.Or(last, &Catalog{}))
	return c
}
