//go:build unix

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// pack is the command
//
//	pack FILE ENTRY...
//
// It writes a .zip or a .tgz, even one that no usual tool would. An ENTRY is NAME=FILE, NAME@LINK,
// or NAME alone for 65 MiB of zeros.
func pack(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	zipped, compressed := zip.NewWriter(&packed), gzip.NewWriter(&packed)
	tarred, isZip := tar.NewWriter(compressed), strings.HasSuffix(args[0], ".zip")
	for _, entry := range args[1:] {
		header, content := &tar.Header{Name: entry, Mode: 0o755}, ""
		if name, link, ok := strings.Cut(entry, "@"); ok {
			header.Name, header.Linkname, header.Typeflag = name, link, tar.TypeSymlink
		} else if name, file, ok := strings.Cut(entry, "="); ok {
			header.Name, content = name, ts.ReadFile(file)
		} else {
			content = string(make([]byte, 65<<20))
		}
		header.Size = int64(len(content))
		var to io.Writer = tarred
		var err error
		if isZip {
			inZip := &zip.FileHeader{Name: header.Name, Method: zip.Deflate}
			inZip.SetMode(header.FileInfo().Mode())
			to, err = zipped.CreateHeader(inZip)
		} else {
			err = tarred.WriteHeader(header)
		}
		ts.Check(err)
		_, err = io.WriteString(to, content)
		ts.Check(err)
	}
	if isZip {
		ts.Check(zipped.Close())
	} else {
		ts.Check(tarred.Close())
		ts.Check(compressed.Close())
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), packed.Bytes(), 0o600))
}
