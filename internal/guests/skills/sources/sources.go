// Package sources decides which files make up a skill that is written in TypeScript or
// JavaScript. It parses no code, so that finding and pinning a skill are quick.
package sources

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// Endings returns the endings that an entry may have.
func Endings() []string { return []string{".ts", ".js", ".mts", ".mjs"} }

// IsEntry reports whether a file of this name could be a skill's entry. Declarations, tests
// and the settings of tools cannot.
func IsEntry(name string) bool {
	stem := strings.TrimSuffix(name, path.Ext(name))
	return slices.Contains(Endings(), path.Ext(name)) && !strings.HasPrefix(name, ".") &&
		!slices.Contains([]string{".d", ".test", ".spec", ".config"}, path.Ext(stem)) && !strings.HasSuffix(stem, "_test")
}

// Entries returns the entry of the folder of the named skill: NAME.ts, or else index.ts, or else
// the file that has a default export and operations. More than one result is a conflict. A folder with a
// .wasm file has no entry, and no file in a subfolder is an entry.
func Entries(folder fs.FS, name string) []string {
	listed, _ := fs.ReadDir(folder, ".") // it need not be a folder, or exist
	var all []string
	for _, file := range listed {
		if path.Ext(file.Name()) == ".wasm" && !strings.HasPrefix(file.Name(), ".") {
			return nil
		} else if IsEntry(file.Name()) && !file.IsDir() {
			all = append(all, file.Name())
		}
	}
	for _, stem := range []string{name, "index"} {
		named := slices.DeleteFunc(slices.Clone(all), func(file string) bool { return file != stem+path.Ext(file) })
		if len(named) > 0 {
			return named
		}
	}
	return slices.DeleteFunc(all, func(file string) bool {
		if info, err := fs.Stat(folder, file); err != nil || !info.Mode().IsRegular() || info.Size() > int64(MaxSize) {
			return true
		}
		code, _ := fs.ReadFile(folder, file) // a file that cannot be read exports nothing
		return !HasDefaultExport(code) || !bytes.Contains(searchable(code), []byte("operations"))
	})
}

// HasDefaultExport reports whether a text looks like a skill's entry.
func HasDefaultExport(code []byte) bool { return defaultExport().Match(searchable(code)) }

// searchable returns a file as UTF-8. A file that is not text stays as it is, and [Set.Texts] refuses it.
func searchable(data []byte) []byte {
	if text, err := textfile.Decode(data); err == nil {
		return text
	}
	return data
}

var defaultExport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(export|as)\s+default\b|\bexport\s*\{\s*default\b`)
})

// relativePaths returns each text in quotes that starts with ./ or ../.
func relativePaths(code string) (paths []string) {
	for {
		at := strings.IndexAny(code, "\"'`")
		if at < 0 {
			return paths
		}
		code = code[at+1:]
		if !strings.HasPrefix(code, "./") && !strings.HasPrefix(code, "../") {
			continue
		} else if end := strings.IndexAny(code, "\"'`\n"); end >= 0 {
			paths = append(paths, code[:end])
		}
	}
}

const (
	// MaxSize bounds all the files of a skill together.
	MaxSize = 4 * bytesize.MiB
	// maxFiles bounds the files of a skill, and maxLookups the names that are tried to find them.
	maxFiles, maxLookups = 200, 4000
)

// A Set is a skill's entry, and every file that the entry may import.
type Set struct {
	// Entry is one of the Files.
	Entry string
	// Files has each file's content, by its slash-separated path within the skill's folder.
	Files map[string][]byte
}

// A Folder is where a Set is read from.
type Folder struct {
	// FS is nil if the entry stands alone, and so can import nothing.
	FS fs.FS
	// Read returns a file of at most limit bytes.
	Read func(name string, limit bytesize.Size) ([]byte, error)
	// Looking, unless nil, is told each name before it is looked up. The file need not exist.
	Looking func(name string)
}

// OnDisk returns the folder dir, whose files are read through read.
func OnDisk(dir string, read func(path string, limit bytesize.Size) ([]byte, error)) Folder {
	return Folder{FS: os.DirFS(dir), Read: func(name string, limit bytesize.Size) ([]byte, error) { return read(filepath.Join(dir, name), limit) }}
}

// Used returns the names of the files that make up the skill in dir, or nil if dir has no entry.
func Used(dir string) []string {
	folder := OnDisk(dir, files.Read)
	entries := Entries(folder.FS, filepath.Base(dir))
	if len(entries) != 1 {
		return entries
	}
	if set, err := folder.Load(entries[0]); err == nil {
		return set.Names()
	}
	return entries
}

// Load reads the entry, and then each file that a relative path in quotes names, in the entry or in a
// file that was found so. That covers all imports, since no other file is ever given to the bundler.
func (f Folder) Load(entry string) (*Set, error) {
	set, room := &Set{Entry: entry, Files: map[string][]byte{}}, MaxSize
	exists := map[string]bool{entry: true}
	queued := map[string]bool{entry: true}
	for queue := []string{entry}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		data, err := f.Read(name, MaxSize)
		if err != nil {
			return nil, err
		}
		set.Files[name], room = data, room-bytesize.Size(len(data))
		if room < 0 {
			return nil, tooMuch(entry)
		}
		if f.FS == nil || path.Ext(name) == ".json" {
			continue
		}
		for _, specifier := range relativePaths(string(searchable(data))) {
			found := resolve(name, specifier, func(candidate string) bool {
				if _, known := exists[candidate]; !known {
					exists[candidate] = f.hasFile(candidate)
				}
				return exists[candidate]
			})
			if found != "" && !queued[found] {
				queued[found], queue = true, append(queue, found)
			}
			if len(queued) > maxFiles || len(exists) > maxLookups {
				return nil, tooMuch(entry)
			}
		}
	}
	return set, nil
}

func tooMuch(entry string) error {
	return fault.New(fault.Limit, "%s and its imports are over the limit of %d files, %d paths or %s", entry, maxFiles, maxLookups, MaxSize).
		WithHint("split the skill into several")
}

// hasFile reports whether name is a regular file to which no link leads.
func (f Folder) hasFile(name string) bool {
	if f.Looking != nil {
		f.Looking(name)
	}
	for part := name; part != "."; part = path.Dir(part) {
		info, err := fs.Lstat(f.FS, part)
		if err != nil || part == name && !info.Mode().IsRegular() || part != name && !info.IsDir() {
			return false
		}
	}
	return true
}

// resolve returns the first file that a relative import may mean and that exists, or "".
// As in TypeScript, the ending may be left out, and ./a.js may mean a.ts.
func resolve(importer, specifier string, exists func(name string) bool) string {
	name := path.Join(path.Dir(importer), specifier)
	ending := path.Ext(name)
	candidates := []string{name}
	if ending == ".js" || ending == ".mjs" {
		candidates = append(candidates, strings.TrimSuffix(name, "js")+"ts")
	}
	for _, added := range []string{".ts", ".js", ".json", "/index.ts", "/index.js"} {
		candidates = append(candidates, path.Clean(name+added))
	}
	for _, candidate := range candidates {
		if isImportable(candidate) && exists(candidate) {
			return candidate
		}
	}
	return ""
}

func isImportable(name string) bool {
	isForeign := func(part string) bool { return strings.HasPrefix(part, ".") || strings.EqualFold(part, "node_modules") }
	return fs.ValidPath(name) && !strings.ContainsAny(name, `\:`) && !slices.ContainsFunc(strings.Split(name, "/"), isForeign) &&
		slices.Contains(append(Endings(), ".cjs", ".json"), path.Ext(name)) && !strings.HasSuffix(name, ".d.ts")
}

// Resolve returns the file that an import in one of the set's files means.
func (s *Set) Resolve(importer, specifier string) (string, error) {
	quoted := fault.Excerpt(specifier, 200)
	switch {
	case path.IsAbs(specifier), strings.HasPrefix(specifier, "../") && !fs.ValidPath(path.Join(path.Dir(importer), specifier)):
		return "", fmt.Errorf("cannot import %q, which is outside the skill's folder; copy it in", quoted)
	case !strings.HasPrefix(specifier, "./") && !strings.HasPrefix(specifier, "../"):
		return "", fmt.Errorf("cannot import %q, since a skill has no packages; copy the code into the skill's folder, and import it by a path that starts with ./", quoted)
	}
	if found := resolve(importer, specifier, func(name string) bool { return s.Files[name] != nil }); found != "" {
		return found, nil
	}
	return "", fmt.Errorf("cannot import %q: only a skill in a folder of its own can import, and only that folder's .ts, .js and .json files, "+
		"but no link, hidden file or node_modules", quoted)
}

// Texts returns the files as UTF-8 without a byte order mark.
func (s *Set) Texts() (map[string][]byte, error) {
	texts := make(map[string][]byte, len(s.Files))
	for _, name := range s.Names() {
		text, err := textfile.Decode(s.Files[name])
		if err != nil {
			return nil, fault.New(fault.GuestFault, "%s: %w", name, err).WithHint("save it as UTF-8")
		}
		texts[name] = text
	}
	return texts, nil
}

// Names returns the names of the files, in order.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.Files)) }

// Size returns the bytes of all the files.
func (s *Set) Size() (size bytesize.Size) {
	for _, data := range s.Files {
		size += bytesize.Size(len(data))
	}
	return size
}

// Digest returns what a pin records, in lower-case hex. For a single file that is the file's
// SHA-256. For several it covers their names and contents, and which file is the entry.
func (s *Set) Digest() string {
	if len(s.Files) == 1 {
		return fmt.Sprintf("%x", sha256.Sum256(s.Files[s.Entry]))
	}
	var list bytes.Buffer // no code starts with a zero, so no single file has the same digest
	fmt.Fprintf(&list, "\x00mcprt sources 1\n%q\n", s.Entry)
	for _, name := range s.Names() {
		fmt.Fprintf(&list, "%x %q\n", sha256.Sum256(s.Files[name]), name)
	}
	return fmt.Sprintf("%x", sha256.Sum256(list.Bytes()))
}
