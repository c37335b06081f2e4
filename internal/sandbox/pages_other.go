//go:build !linux

package sandbox

// Only Linux has the fast paths of pages_linux.go. Elsewhere a memory is on the
// Go heap, and is restored by copying all of it.

func reserve(uint64) []byte { return nil }
func commit([]byte) bool    { return false }
func unreserve([]byte)      {}

type sharedPages struct{ data []byte }

func sharePages([]byte) *sharedPages      { return nil }
func (*sharedPages) mapOver([]byte) error { return nil }
func (*sharedPages) restore([]byte) bool  { return false }
func (*sharedPages) close()               {}
