//go:build !wasm

package guest

// Outside WebAssembly there is no host. The package still builds, so that
// editors and go vet can check a guest, and its pure parts can be tested.

var _ = serve // only the host calls it

func host(function, []byte) []byte {
	return []byte(`{"error":{"kind":"guest_fault","message":"there is no mcprt host outside WebAssembly"}}`)
}
