// Package engine finds, verifies and installs the JavaScript engine in which scripts
// run: QuickJS as WebAssembly, from the npm package quickjs-wasi.
package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// The one build that the sandbox knows how to drive.
const (
	Version = "3.7.1"
	Package = "quickjs-wasi@" + Version
	// SHA256 is the digest of the package's quickjs.wasm.
	SHA256 = "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21"
)

// maxSize bounds the package, packed or not. It has 1.5 MB.
const maxSize = 16 * bytesize.MiB

// Path returns where a home keeps the engine.
func Path(home string) string { return filepath.Join(home, "engine", "quickjs-"+Version+".wasm") }

// Verify returns an error unless wasm is the engine.
func Verify(wasm []byte) error {
	if sum := sha256.Sum256(wasm); hex.EncodeToString(sum[:]) != SHA256 {
		return fault.New(fault.Config, "it is not the quickjs.wasm of %s: its sha256 is %x, not %s", Package, sum, SHA256)
	}
	return nil
}

var errAbsent = errors.New("the script engine is not installed")

// Bundled reports whether the engine is built into this program, as it is into a release.
func Bundled() bool { return bundled != "" }

// Load returns the engine that is built in, or else the engine of [Installed].
func Load(home string) ([]byte, error) {
	if Bundled() {
		return []byte(bundled), nil // it was verified when the release was built
	}
	return Installed(home)
}

// Installed returns the engine that is installed in a home.
func Installed(home string) ([]byte, error) {
	wasm, err := files.Read(Path(home), maxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.From(errAbsent, fault.Config).WithCommand("", "engine install", "")
	} else if err == nil {
		err = Verify(wasm)
	}
	if err != nil {
		return nil, fault.Wrap(err, fault.Config, Path(home)).WithCommand("to replace it, ", "engine install", "")
	}
	return wasm, nil
}

// Read returns the engine from a file that is the module, or the package's archive.
// Only the archive has a licence.
func Read(path string) (wasm, licence []byte, _ error) {
	const fix = "give the .tgz that `npm pack " + Package + "` writes, or the quickjs.wasm in it"
	data, err := files.Read(path, maxSize)
	if err != nil {
		return nil, nil, fault.From(err, fault.Usage).WithHint(fix)
	}
	wasm, licence, err = unpack(data)
	if err == nil {
		err = Verify(wasm)
	}
	if err != nil {
		return nil, nil, fault.Wrap(err, fault.Config, path).WithHint(fix)
	}
	return wasm, licence, nil
}

// unpack returns the module and the licence in an archive. It takes anything else for the module.
func unpack(data []byte) (wasm, licence []byte, _ error) {
	packed, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data, nil, nil
	}
	archive := tar.NewReader(io.LimitReader(packed, int64(maxSize)))
	wanted := map[string]*[]byte{"package/quickjs.wasm": &wasm, "package/LICENSE": &licence}
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && wasm == nil:
			return nil, nil, errors.New("the archive has no package/quickjs.wasm")
		case errors.Is(err, io.EOF):
			return wasm, licence, nil
		case err == nil && wanted[header.Name] != nil:
			*wanted[header.Name], err = io.ReadAll(io.LimitReader(archive, int64(maxSize))) // a sparse file may be any size
			delete(wanted, header.Name)
		}
		if err != nil {
			return nil, nil, fault.New(fault.Config, "the archive is damaged: %w", err)
		}
	}
}

// Install puts a verified engine in a home, whole or not at all.
func Install(home string, wasm []byte) error {
	if err := files.Replace(Path(home), wasm); err != nil {
		return fault.Wrap(err, fault.Config, "cannot install the engine").WithHint("make %s writable", filepath.Dir(Path(home)))
	}
	return nil
}
