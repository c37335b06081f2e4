// Package diskcache keeps small JSON values between processes. It is best
// effort: an entry that is missing, damaged, too large or unwritable is only a miss.
package diskcache

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxSize bounds an entry. It is twice the largest catalogue that a server may send by default.
const maxSize = 64 * bytesize.MiB

// An Entry is the path of one cached value. The empty Entry stores nothing.
type Entry[T any] string

// At returns the entry called key in dir, or the empty Entry if dir is "".
func At[T any](dir, key string) Entry[T] {
	if dir == "" {
		return ""
	}
	return Entry[T](filepath.Join(dir, key+".json"))
}

// Load returns the stored value, and whether there was a readable value.
func (e Entry[T]) Load() (T, bool) {
	var value, none T
	data, err := files.Read(string(e), maxSize)
	if err != nil || json.Unmarshal(data, &value) != nil {
		return none, false
	}
	return value, true
}

// Store saves value. If value is too large to be loaded, Store deletes the earlier value instead.
func (e Entry[T]) Store(value T) {
	if e == "" {
		return
	}
	if data, err := rawjson.Marshal(value); len(data) > int(maxSize) {
		e.Delete()
	} else if err == nil {
		_ = files.Replace(string(e), data)
	}
}

// Delete forgets the stored value.
func (e Entry[T]) Delete() { _ = os.Remove(string(e)) }
