// Package integrations holds the built-in guests, ready to run. Their source
// is in the folders below it, and "make guests" rebuilds the modules and the manifests.
//
// The package is part of mcprt's inside: its API may change in any release.
package integrations

import "embed"

var (
	//go:embed generic.wasm
	generic []byte
	//go:embed operations.wasm
	operations []byte
	//go:embed */SKILL.md */manifest.json
	files embed.FS
)

// Doc returns the SKILL.md of a built-in guest, or nil. In that of generic, NAME
// stands for the integration.
func Doc(name string) []byte {
	doc, _ := files.ReadFile(name + "/SKILL.md")
	return doc
}

// Generic returns the small module that passes a call through to its server. The caller
// must not modify it.
func Generic() []byte { return generic }

// Operations returns the module that holds the services' own operations. It serves as the
// guest of the name that it is called by. The caller must not modify it.
func Operations() []byte { return operations }

// Manifest returns what [Operations] says of itself under a service's name. With this copy,
// only a call of an operation needs that large module.
func Manifest(service string) []byte {
	manifest, _ := files.ReadFile(service + "/manifest.json")
	return manifest
}

// Services returns the address of each service that has a built-in guest, by name.
func Services() map[string]string {
	return map[string]string{
		"linear": "https://mcp.linear.app/mcp",
		"notion": "https://mcp.notion.com/mcp",
	}
}
