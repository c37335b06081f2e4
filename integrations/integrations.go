// Package integrations holds the built-in guests, ready to run. Their source
// is in the folders below it, and "make guests" rebuilds the module.
//
// The package is part of mcprt's inside: its API may change in any release.
package integrations

import "embed"

//go:embed builtin.wasm
var module []byte

//go:embed */SKILL.md
var docs embed.FS

// Doc returns the SKILL.md of a built-in guest, or nil. In that of generic, NAME
// stands for the integration.
func Doc(name string) []byte {
	doc, _ := docs.ReadFile(name + "/SKILL.md")
	return doc
}

// Module returns the one WebAssembly module that holds every built-in guest.
// It serves as the guest of the name that it is called by, or else as generic.
// The caller must not modify it.
func Module() []byte { return module }

// Services returns the address of each service that has a built-in guest, by name.
func Services() map[string]string {
	return map[string]string{
		"linear": "https://mcp.linear.app/mcp",
		"notion": "https://mcp.notion.com/mcp",
	}
}
