package skilldoc

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// An Extra is a file that goes with a SKILL.md, such as a reference, a script or an asset.
type Extra struct {
	// Name is its path within the skill's folder.
	Name       string
	Data       []byte
	Executable bool
}

// A skill's extras are bounded. Folders and links count as files.
const maxExtras, maxExtrasSize = 2000, 64 * bytesize.MiB

func tooMany(dir string) error {
	return fault.New(fault.Limit, "%s has more than %d files, or more than %s, beside its %s", dir, maxExtras, maxExtrasSize, File).
		WithHint("move what an agent does not need out of the folder")
}

// ListExtras returns the names of the extras in a skill's folder. A folder without a SKILL.md has
// none. skipped explains each link that is not followed, and each thing that is not a file.
func ListExtras(dir string) (names []string, skipped []error, err error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil || !files.Exists(filepath.Join(root, File)) {
		return nil, nil, nil
	}
	isExtra, count := withoutSource(extrasOf(root), dir), 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path) // path starts with root
		switch {
		case name == ".":
			return err
		case !isExtra(name) && entry.IsDir():
			return fs.SkipDir
		case !isExtra(name):
			return nil
		case err != nil:
			return err
		case count == maxExtras:
			return tooMany(dir)
		}
		count++
		target, _ := filepath.EvalSymlinks(path) // a link to nothing is no file
		inside, _ := filepath.Rel(root, target)
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && (isExtra(inside) || inside == File) {
			names = append(names, name)
		} else if !entry.IsDir() {
			skipped = append(skipped, fault.New(fault.Config, "leaving out %s, which is neither a file nor a link to one of the skill's own files", filepath.Join(dir, name)).
				WithHint("if agents need it, put a copy in its place"))
		}
		return nil
	})
	return names, skipped, err
}

// extrasOf returns a test for the names in a skill's folder. The module, its Go or Rust source,
// hidden files and installed packages are no extras.
func extrasOf(dir string) func(name string) bool {
	source := []string{strings.ToLower(File)}
	for marker, names := range map[string]string{"go.mod": "go.mod go.sum go.work go.work.sum guest-sdk vendor", "Cargo.toml": "cargo.toml cargo.lock src target"} {
		if files.Exists(filepath.Join(dir, marker)) {
			source = append(source, strings.Fields(names)...)
		}
	}
	return func(name string) bool {
		parts := strings.Split(strings.ToLower(filepath.ToSlash(name)), "/")
		isUnwanted := func(part string) bool {
			return strings.HasPrefix(part, ".") || part == "node_modules" || part == "__pycache__"
		}
		return filepath.IsLocal(name) && !slices.ContainsFunc(parts, isUnwanted) &&
			!slices.Contains(source, parts[0]) && filepath.Ext(parts[0]) != ".wasm" && filepath.Ext(parts[0]) != ".go"
	}
}

// withoutSource narrows a test for extras if the skill in dir is TypeScript or JavaScript. The skill's
// code, its declarations and tests, and its tools' settings are then no extras.
func withoutSource(isExtra func(name string) bool, dir string) func(name string) bool {
	source := sources.Used(dir)
	if len(source) == 0 || files.Exists(filepath.Clean(dir)+".wasm") {
		return isExtra
	}
	source = append(source, "tsconfig.json", "jsconfig.json", "package.json", "package-lock.json")
	return func(name string) bool {
		isTooling := slices.Contains(sources.Endings(), filepath.Ext(name)) && !sources.IsEntry(name)
		return isExtra(name) && !isTooling && !slices.Contains(source, filepath.ToSlash(name))
	}
}

// ReadExtras reads the files of [ListExtras], each through read.
func ReadExtras(dir string, read func(path string, limit bytesize.Size) ([]byte, error)) (extras []Extra, skipped []error, err error) {
	names, skipped, err := ListExtras(dir)
	if err != nil {
		return nil, nil, err
	}
	room := maxExtrasSize
	for _, name := range names {
		path := filepath.Join(dir, name)
		data, err := read(path, room)
		if errors.Is(err, files.ErrTooLarge) {
			return nil, nil, tooMany(dir)
		} else if err != nil {
			return nil, nil, err
		}
		room -= bytesize.Size(len(data))
		info, err := os.Stat(path)
		extras = append(extras, Extra{name, data, err == nil && info.Mode()&0o100 != 0})
	}
	return extras, skipped, nil
}

// RecordFile has the digests of the extras that mcprt wrote to its folder, by name. With
// it, a later update can tell those files from the user's.
const RecordFile = ".mcprt-files.json"

// An Update gives a folder new extras, in place of those that mcprt wrote there before.
type Update struct {
	// Files are for the caller to write, before it calls [Update.Finish].
	Files []files.File
	// Kept are the paths of extras that are not written, since someone else's file or link is in the way.
	Kept []string

	folder     string
	stale      []string
	executable map[string]bool // of each extra that will be in place, by path
}

// PlanUpdate compares a folder with its new extras, and changes nothing. If overwrite is
// set, only a link in place of a folder keeps an extra from being written.
func PlanUpdate(folder string, extras []Extra, overwrite bool) *Update {
	u := &Update{folder: folder, executable: map[string]bool{}}
	var before map[string]string
	record, _ := files.Read(filepath.Join(folder, RecordFile), bytesize.MiB)
	_ = json.Unmarshal(record, &before) // without a record, no file there is mcprt's
	after := map[string]string{}
	for _, extra := range extras {
		path, name, digest := filepath.Join(folder, extra.Name), filepath.ToSlash(extra.Name), digestOf(extra.Data)
		_, missing := os.Lstat(path)
		found := fileDigest(path)
		isOthers := missing == nil && found != digest && (found == "" || found != before[name])
		delete(before, name)
		if u.isBehindLink(path) || isOthers && !overwrite {
			u.Kept = append(u.Kept, path)
			continue
		} else if found != digest {
			u.Files = append(u.Files, files.File{Path: path, Data: extra.Data})
		}
		after[name], u.executable[path] = digest, extra.Executable
	}
	isExtra := extrasOf(folder) // a cloned folder's record may name anything
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if path := filepath.Join(folder, name); isExtra(name) && !u.isBehindLink(path) && before[name] != "" && fileDigest(path) == before[name] {
			u.stale = append(u.stale, path)
		}
	}
	if len(after) > 0 {
		record, _ = json.MarshalIndent(after, "", "  ") // strings always encode
		u.Files = append(u.Files, files.File{Path: filepath.Join(folder, RecordFile), Data: append(record, '\n')})
	}
	return u
}

// Changes reports whether the update adds, alters or removes an extra.
func (u *Update) Changes() bool {
	return len(u.stale) > 0 || slices.ContainsFunc(u.Files, func(f files.File) bool { return filepath.Base(f.Path) != RecordFile })
}

// Finish lets scripts run, and removes the earlier extras that the skill no longer has. It returns their paths.
func (u *Update) Finish() (removed []string, err error) {
	for path, executable := range u.executable {
		if info, statErr := os.Lstat(path); statErr == nil && executable {
			err = errors.Join(err, os.Chmod(path, info.Mode()|info.Mode()&0o444>>2))
		}
	}
	for _, path := range u.stale {
		err = errors.Join(err, os.Remove(path))
		for dir := filepath.Dir(path); u.holds(dir) && os.Remove(dir) == nil; { // it stays if anything else is in it
			dir = filepath.Dir(dir)
		}
	}
	if len(u.executable) == 0 {
		_ = os.Remove(filepath.Join(u.folder, RecordFile)) // it need not exist
	}
	return u.stale, err
}

// holds reports whether dir, which is on the way to an extra, is below the folder.
func (u *Update) holds(dir string) bool { return len(dir) > len(filepath.Clean(u.folder)) }

func (u *Update) isBehindLink(path string) bool {
	dir := filepath.Dir(path)
	return u.holds(dir) && (isLink(dir) || u.isBehindLink(dir))
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// fileDigest returns "" for a link, and for a file that cannot be read.
func fileDigest(path string) string {
	data, err := files.Read(path, maxExtrasSize)
	if err != nil || isLink(path) {
		return ""
	}
	return digestOf(data)
}
