package authoring

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxArchived bounds the files and folders of an archive.
const maxArchived = 4000

func unpacksTooMuch() error {
	return fmt.Errorf("it holds more than %d files, or more than %s", maxArchived, maxDownload)
}

// cutArchiveEnding returns a file's name without the ending of an archive, and whether it had such an ending.
func cutArchiveEnding(name string) (string, bool) {
	for _, ending := range []string{".tar.gz", ".tgz", ".zip"} {
		if stem, ok := strings.CutSuffix(name, ending); ok {
			return stem, true
		}
	}
	return name, false
}

func isZip(data []byte) bool     { return bytes.HasPrefix(data, []byte("PK\x03\x04")) }
func isArchive(data []byte) bool { return isZip(data) || bytes.HasPrefix(data, []byte("\x1F\x8B")) }

// unpack writes a zip or a gzipped tar into dir, which it makes. It returns the skill's folder:
// dir, or the folder that holds all of the archive.
func unpack(data []byte, dir string) (string, error) {
	u, each := &unpacker{dir: dir, room: int64(maxDownload)}, eachInTar
	if isZip(data) {
		each = eachInZip
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), each(data, u.add)); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if len(entries) == 1 && entries[0].IsDir() {
		dir = filepath.Join(dir, entries[0].Name())
	}
	return dir, err
}

// An unpacker makes only folders and regular files, so no entry can lead another out of dir.
type unpacker struct {
	dir   string
	room  int64
	count int
}

func (u *unpacker) add(name string, mode fs.FileMode, content io.Reader) error {
	isUnwanted := func(part string) bool {
		return part == "node_modules" || part == "__MACOSX" || part != "." && strings.HasPrefix(part, ".")
	}
	switch {
	case !filepath.IsLocal(name) || strings.Contains(name, `\`):
		return fmt.Errorf("%.200q leads out of its folder", name)
	case slices.ContainsFunc(strings.Split(name, "/"), isUnwanted):
		return nil
	case !mode.IsRegular() && !mode.IsDir():
		return fmt.Errorf("%.200q is a link, or another thing that is not a file", name)
	case u.count == maxArchived || strings.Count(name, "/") > 32:
		return unpacksTooMuch()
	}
	u.count++
	if mode.IsDir() {
		return nil
	}
	path := filepath.Join(u.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|mode&0o100)
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(content, u.room+1))
	u.room -= n
	if u.room < 0 {
		err = unpacksTooMuch()
	}
	return errors.Join(err, file.Close())
}

func eachInZip(data []byte, add func(string, fs.FileMode, io.Reader) error) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		content, err := file.Open()
		if err == nil {
			err = errors.Join(add(file.Name, file.Mode(), content), content.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachInTar(data []byte, add func(string, fs.FileMode, io.Reader) error) error {
	packed, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: packed, N: 2 * int64(maxDownload)} // what is skipped is unpacked too
	for archive := tar.NewReader(limited); ; {
		header, err := archive.Next()
		switch {
		case limited.N == 0:
			return unpacksTooMuch()
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, limited) // the checksum comes last
			return err
		case err == nil && header.Typeflag == tar.TypeLink:
			err = add(header.Name, fs.ModeSymlink, archive)
		case err == nil && header.Typeflag != tar.TypeXGlobalHeader: // git archive starts with such a header
			err = add(header.Name, header.FileInfo().Mode(), archive)
		}
		if err != nil {
			return err
		}
	}
}
