// Package bridge stands in for the WebAssembly boundary when a guest is compiled
// as ordinary code. It lets guesttest be the host without guest exporting a way in.
package bridge

// Handle is the guest's handle export. Package guest sets it.
var Handle func(request []byte)

// Host serves the host functions, by their names in the ABI. It is nil unless
// guesttest is running the guest.
var Host func(function string, request []byte) (reply []byte)
