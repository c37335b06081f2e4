// Package diskcache keeps small JSON values between processes. It is best
// effort: an entry that is missing, damaged, too large or unwritable is only a miss.
package diskcache

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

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

// MoveTo makes the stored value that of another entry.
func (e Entry[T]) MoveTo(other Entry[T]) {
	if files.Rename(string(e), string(other)) != nil {
		e.Delete()
	}
}

// Supersede records that the folder called version in dir is now the folder that owner
// uses. It deletes the owner's earlier folders, except for the latest. The record is on
// disk, since each version may be used by a different process.
func Supersede(dir, owner, version string) {
	// A version with no folder is remembered for a while, since its folder may be about to appear.
	const remembered = 8
	if dir == "" {
		return
	}
	sum := sha256.Sum256([]byte(owner))
	record := At[[]string](dir, "versions."+hex.EncodeToString(sum[:8]))
	earlier, _ := record.Load() // newest first
	if len(earlier) > 0 && earlier[0] == version {
		return
	}
	versions, spared := []string{version}, false
	for _, name := range earlier {
		if name == version || name == "." || !filepath.IsLocal(name) || filepath.Base(name) != name {
			continue
		}
		_, err := os.Lstat(filepath.Join(dir, name))
		if exists := err == nil; exists && spared {
			_ = os.RemoveAll(filepath.Join(dir, name))
		} else if exists || len(versions) < remembered {
			versions, spared = append(versions, name), spared || exists
		}
	}
	record.Store(versions)
}

// Expire deletes the entries of e's folder that have not been stored for 30 days,
// since nothing else removes an entry whose key has gone out of use. It looks once a day.
func (e Entry[T]) Expire() {
	const day = 24 * time.Hour
	dir := filepath.Dir(string(e))
	mark := filepath.Join(dir, ".expired")
	if info, err := os.Stat(mark); e == "" || err == nil && time.Since(info.ModTime()) < day {
		return
	}
	_ = os.Remove(mark)
	_ = os.WriteFile(mark, nil, 0o600)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > 30*day {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
