package upstream

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file has what is needed to compare a client's catalogues with their pins.

// Verdicts returns a place for what the pins have made of the client's catalogues. It lasts as long as the client.
func (c *Client) Verdicts() *atomic.Value { return &c.catalog.verdicts }

// Abilities returns what the server is told that its client can do.
func (c *Client) Abilities() Abilities {
	told := c.abilities
	told.roots = ""
	return told
}

// Paths returns the paths on this machine that the server has been given: its folder, its
// roots, and those in its command line and its variables. A link comes with its target.
func (c *Client) Paths(program Program) (paths []string) {
	e := &c.endpoint
	words := append([]string{e.Dir}, e.Args...)
	for name, value := range e.Env {
		if name != "HOME" && name != "USERPROFILE" && name != "SHELL" && !strings.ContainsRune(value, filepath.ListSeparator) {
			words = append(words, value)
		}
	}
	roots := slices.Clone(e.Roots)
	for _, list := range [][]byte{program.Roots, c.tenancy.roots()} {
		for root := range rawjson.Elements(rawjson.At(list, "roots")) {
			roots = append(roots, rawjson.Text(rawjson.At(root, "uri")))
		}
	}
	for _, root := range roots {
		if address, err := url.Parse(root); err == nil && address.Scheme == "file" {
			words = append(words, address.Path, address.EscapedPath(), filepath.FromSlash(strings.TrimPrefix(address.Path, "/"))) // the last is Windows's
		}
	}
	for _, word := range words {
		if _, value, found := strings.Cut(word, "="); found && strings.HasPrefix(word, "-") {
			word = value
		}
		if !filepath.IsAbs(word) {
			continue
		}
		paths = append(paths, word)
		if target, err := filepath.EvalSymlinks(word); err == nil {
			paths = append(paths, target)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
