package skills

import (
	"bytes"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Module is a skill's code: WebAssembly, or else TypeScript and JavaScript.
type Module struct {
	Wasm   []byte
	Source *sources.Set // nil for WebAssembly
	// Stamps has the stamp of each path on disk that decides what the module is, from before it was read.
	Stamps map[string]files.Stamp
}

// Digest returns what a pin records of the module.
func (m *Module) Digest() string {
	if m.Source != nil {
		return m.Source.Digest()
	}
	return Digest(m.Wasm)
}

// Size returns the bytes of the module's files.
func (m *Module) Size() bytesize.Size {
	if m.Source != nil {
		return m.Source.Size()
	}
	return bytesize.Size(len(m.Wasm))
}

// IsSource reports whether the skill's file is TypeScript or JavaScript.
func (s *Skill) IsSource() bool { return sources.IsEntry(filepath.Base(s.Path)) }

// Load reads the skill's module. It calls read for each file that is on disk. The
// result may be over the limit, by enough to show that it is.
func (s *Skill) Load(read func(path string, limit bytesize.Size) ([]byte, error), limit bytesize.Size) (_ *Module, err error) {
	m := &Module{}
	if s.Read == nil {
		m.Stamps = map[string]files.Stamp{s.Path: files.StampOf(s.Path)}
	}
	switch {
	case s.IsSource():
		m.Source, err = s.sourceFolder(read, m.Stamps).Load(filepath.Base(s.Path))
	case s.Read == nil:
		m.Wasm, err = read(s.Path, limit)
	default:
		m.Wasm, err = s.Read(limit)
		if s.fsys == nil && !bytes.HasPrefix(m.Wasm, []byte{0}) && sources.HasDefaultExport(m.Wasm) { // bytes that a program gave have no ending
			m = &Module{Source: &sources.Set{Entry: s.Name + ".ts", Files: map[string][]byte{s.Name + ".ts": m.Wasm}}}
		}
	}
	return m, err
}

// sourceFolder returns the folder of the skill's entry. On disk, it adds to stamps each path that is looked up.
func (s *Skill) sourceFolder(read func(string, bytesize.Size) ([]byte, error), stamps map[string]files.Stamp) (folder sources.Folder) {
	if s.fsys != nil {
		inner, _ := fs.Sub(s.fsys, path.Dir(s.Path)) // the path came from a listing
		folder = sources.Folder{FS: inner, Read: func(name string, limit bytesize.Size) ([]byte, error) { return readFS(inner, name, limit) }}
	} else {
		dir := filepath.Dir(s.Path)
		folder = sources.OnDisk(dir, read)
		folder.Looking = func(name string) { stamps[filepath.Join(dir, name)] = files.StampOf(filepath.Join(dir, name)) }
	}
	if !s.ownsFolder {
		folder.FS = nil
	}
	return folder
}

// Stamps returns the present stamp of each path that decides what the module of a skill on disk is.
func (s *Skill) Stamps() map[string]files.Stamp {
	if !s.IsSource() || !s.ownsFolder {
		return map[string]files.Stamp{s.Path: files.StampOf(s.Path)}
	}
	m, _ := s.Load(files.Read, sources.MaxSize) // it has the stamps up to the file that failed
	return m.Stamps
}
