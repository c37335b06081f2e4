package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// An entry is one file of an archive.
type entry struct {
	name string
	mode fs.FileMode
	data []byte
}

// modified is every entry's time, so that an archive's bytes repeat.
var modified = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func packTar(folder string, entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, e := range entries {
		if err := archive.WriteHeader(&tar.Header{Name: folder + "/" + e.name, Mode: int64(e.mode), Size: int64(len(e.data)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func packZip(folder string, entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: folder + "/" + e.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(e.mode)
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(e.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(\.\w+)?$`)

// notices gathers the licences of all that the program links, which most of them
// require to go with a binary.
func notices(env []string) ([]byte, error) {
	listed, err := output(env, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	root, err := output(env, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, line := range append(slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))), "Go\t"+root) {
		module, dir, ok := strings.Cut(line, "\t")
		if !ok {
			continue
		}
		before := len(text)
		files, _ := os.ReadDir(dir) // it fails below
		for _, file := range files {
			if data, err := os.ReadFile(filepath.Join(dir, file.Name())); err == nil && licenceFile.MatchString(file.Name()) {
				text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, file.Name(), data)
			}
		}
		if len(text) == before {
			return nil, fmt.Errorf("%s has no licence file in %s", module, dir)
		}
	}
	return text, nil
}
