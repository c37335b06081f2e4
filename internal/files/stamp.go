package files

import (
	"io/fs"
	"os"
)

// A Stamp tells one version of a file from another, without reading it.
type Stamp struct{ info fs.FileInfo }

// StampOf returns the stamp of what is now at path: the zero Stamp if nothing is.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{info}
}

// Equal reports whether both stamps are of the same version of the same file.
func (s Stamp) Equal(t Stamp) bool {
	if s.info == nil || t.info == nil {
		return s.info == t.info
	}
	return os.SameFile(s.info, t.info) && s.info.Size() == t.info.Size() &&
		s.info.ModTime().Equal(t.info.ModTime()) && s.info.Mode() == t.info.Mode()
}
