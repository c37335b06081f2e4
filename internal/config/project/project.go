// Package project finds the home and a project's .mcprt folder, and decides
// whether the user has trusted the project as it now is.
package project

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Snapshot is the digest of each file that could be loaded from a project.
type Snapshot struct {
	dir   string
	files map[string]fingerprint // by slash-separated path below dir
}

// A fingerprint identifies a file's content. Its size and time only spare a call from hashing
// modules that it does not use. Every file that is loaded is checked against the digest.
type fingerprint struct {
	SHA256   string    `json:"sha256"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// Settings is what a config file said, by key, for the next review. It is nil if that
	// was not recorded.
	Settings map[string]config.Setting `json:"settings,omitzero"`
	// Guarded names the servers that a config file filters, guards, confines or disables.
	Guarded []string `json:"guarded,omitzero"`
	// Extra is true for a file that goes with a SKILL.md. Only an export reads such a file, so only an export checks it.
	Extra bool `json:"extra,omitzero"`
}

// Scan takes a snapshot of the project folder dir.
func Scan(dir string) (*Snapshot, error) {
	s, err := listWithExtras(dir)
	if err != nil {
		return nil, err
	}
	for name, file := range s.files {
		file.SHA256, err = hashFile(filepath.Join(dir, name))
		if err != nil {
			return nil, fault.From(err, fault.Config)
		}
		s.files[name] = file
		if isConfig(name) { // s.Folder reads only a file whose digest is recorded
			file.Settings = recordable(config.Settings(s.Folder(), name))
			file.Guarded = config.Guarded(s.Folder(), name)
			s.files[name] = file
		}
	}
	return s, nil
}

// list returns a snapshot without digests. It opens only the source of skills, to find their imports.
func list(dir string) (*Snapshot, error) {
	paths, err := skills.Files(filepath.Join(dir, skills.Dir))
	s := &Snapshot{dir: dir, files: map[string]fingerprint{}}
	for _, path := range slices.Concat(paths, config.Files(dir), pinsFiles(dir)) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			s.files[s.name(path)] = fingerprint{Size: info.Size(), Modified: info.ModTime()}
		}
	}
	return s, err
}

// listWithExtras is [list], with the files that go with each SKILL.md.
func listWithExtras(dir string) (*Snapshot, error) {
	s, err := list(dir)
	for _, name := range s.Files() {
		if filepath.Base(name) != skilldoc.File {
			continue
		}
		folder := filepath.Join(dir, filepath.Dir(name))
		extras, _, _ := skilldoc.ListExtras(folder) // an export reports what is left out
		for _, extra := range extras {
			name := s.name(filepath.Join(folder, extra))
			if _, isLoaded := s.files[name]; !isLoaded {
				s.files[name] = fingerprint{Extra: true}
			}
		}
	}
	return s, err
}

func (s *Snapshot) name(path string) string {
	name, _ := filepath.Rel(s.dir, path)
	return filepath.ToSlash(name)
}

func isConfig(name string) bool { return name == config.TOMLFile || name == config.JSONFile }

// maxHashed is the size of the largest file that is hashed. An untrusted project could hold an endless file.
const maxHashed = bytesize.GiB

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	tooLarge := fault.New(fault.Config, "%s is %w of %s", path, files.ErrTooLarge, maxHashed).WithHint("move it out of the project's folder")
	if info, err := file.Stat(); err == nil && info.Size() > int64(maxHashed) {
		return "", tooLarge
	}
	hash := sha256.New()
	n, err := io.Copy(hash, io.LimitReader(file, int64(maxHashed)+1))
	if n > int64(maxHashed) { // it is larger than Stat said
		return "", tooLarge
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Files returns the names of the snapshot's files, in order.
func (s *Snapshot) Files() []string { return slices.Sorted(maps.Keys(s.files)) }

// Folder returns the project as a source of config and skills that yields only
// the bytes in the snapshot.
func (s *Snapshot) Folder() config.Folder {
	return config.Folder{Scope: config.Project, Dir: s.dir, Read: s.read}
}

// Lasting is [Snapshot.Folder], except that it remembers the config files. They can then
// still be read after they have changed on disk.
func (s *Snapshot) Lasting() config.Folder {
	type content struct {
		data []byte
		err  error
	}
	var kept sync.Map // of content, by path
	folder := s.Folder()
	folder.Read = func(path string, limit bytesize.Size) ([]byte, error) {
		if c, ok := kept.Load(path); ok {
			return c.(content).data, c.(content).err
		}
		data, err := s.read(path, limit)
		if filepath.Dir(path) == s.dir && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			kept.Store(path, content{data, err})
		}
		return data, err
	}
	return folder
}

func (s *Snapshot) read(path string, limit bytesize.Size) ([]byte, error) {
	data, err := files.Read(path, limit)
	if err != nil {
		return nil, err
	}
	if skills.Digest(data) != s.files[s.name(path)].SHA256 {
		return nil, fault.New(fault.Denied, "%s is not as it was when you trusted the project, or was not reviewed then", path).WithCommand(toReview, "trust", "")
	}
	return data, nil
}

// matches reports whether the folder now has the same files as s.
func (s *Snapshot) matches(now *Snapshot) bool {
	for name, current := range now.files {
		trusted, ok := s.files[name]
		if !ok || current.Size != trusted.Size {
			return false
		}
		if filepath.Ext(name) == ".wasm" && current.Modified.Equal(trusted.Modified) {
			continue
		}
		if sum, err := hashFile(filepath.Join(s.dir, name)); err != nil || sum != trusted.SHA256 {
			return false
		}
	}
	for name, trusted := range s.files {
		if _, present := now.files[name]; !present && !trusted.Extra {
			return false
		}
	}
	return true
}
