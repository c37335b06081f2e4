package authoring

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// archiveOf packs empty entries. The last byte of a line is its type, as in a tar header.
func archiveOf(lines string, asZip bool) []byte {
	var zipped, tarred bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&tarred, gzip.NoCompression)
	zips, tars := zip.NewWriter(&zipped), tar.NewWriter(packed)
	for line := range strings.FieldsFuncSeq(lines, func(c rune) bool { return c == '\n' }) {
		header := &tar.Header{Name: line[:len(line)-1], Typeflag: line[len(line)-1], Linkname: "..", Mode: 0o7777}
		entry := &zip.FileHeader{Name: header.Name}
		entry.SetMode(header.FileInfo().Mode())
		_, _ = zips.CreateHeader(entry) // an entry that a format cannot hold is left out
		_ = tars.WriteHeader(header)
	}
	_, _, _ = zips.Close(), tars.Close(), packed.Close()
	if asZip {
		return zipped.Bytes()
	}
	return tarred.Bytes()
}

// FuzzUnpack checks that an archive makes only private files and folders, and only in its own folder.
func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{"a/5\na/b.ts0\n./c0", "a2\na/b0", "a/../../b0", "/a0\n.git/b0", "a1\nb6"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, lines string, asZip bool) {
		root := t.TempDir()
		dir := filepath.Join(root, "in")
		if found, err := unpack(archiveOf(lines, asZip), dir); err == nil && !strings.HasPrefix(found, dir) {
			t.Errorf("the skill is in %s", found)
		}
		must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil || path == root {
				return err
			}
			isInside := strings.HasPrefix(path+string(filepath.Separator), dir+string(filepath.Separator))
			if !isInside || info.Name()[0] == '.' || filepath.Separator == '/' && info.Mode()&^(fs.ModeDir|0o700) != 0 {
				t.Errorf("%q made %q with the mode %v", lines, path, info.Mode())
			}
			return nil
		}))
	})
}
