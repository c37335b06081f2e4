package diskcache

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"
)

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
