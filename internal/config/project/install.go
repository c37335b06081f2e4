package project

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
)

// WriteProject is [Places.EditProject] for a change to the project's skills. write
// returns what it wrote, by path. Trust extends to those bytes, and to no others
// that have appeared meanwhile. The caller holds the config lock.
func (p Places) WriteProject(write func(dir string) (map[string][]byte, error)) error {
	dir, err := p.ProjectToChange()
	if err != nil {
		return err
	}
	before, untrusted := Trusted(p.Home, dir)
	written, err := write(dir)
	if err != nil || untrusted != nil {
		return err
	}
	after, err := list(dir)
	if err != nil {
		return err
	}
	for name, file := range after.files {
		if data, ok := written[filepath.Join(dir, name)]; ok {
			sum := sha256.Sum256(data)
			file.SHA256 = hex.EncodeToString(sum[:])
		} else {
			file = before.files[name]
		}
		after.files[name] = file
	}
	return Trust(p.Home, after)
}
