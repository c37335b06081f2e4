package authoring

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// The SDK is not published, so each integration has a copy, as a module of its own.
// The copy's go.mod records the digest that it was written with. That tells a copy
// from another mcprt, which can be replaced, from one that holds somebody's edits.
const (
	sdkModule = "github.com/mcprt/mcprt/guest-sdk"
	sdkDir    = "guest-sdk"
	stampLine = "// mcprt wrote this copy of its SDK, with the digest "
)

// sdkFiles returns this mcprt's copy of the SDK.
func sdkFiles() map[string][]byte {
	root, _ := fs.Sub(mcprt.Source, sdkDir) // all of this is embedded
	files, _ := readTree(root)
	maps.DeleteFunc(files, func(name string, _ []byte) bool {
		return strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata/")
	})
	files["LICENSE"], _ = mcprt.Source.ReadFile("LICENSE")
	files["go.mod"] = []byte("module " + sdkModule + "\n\ngo " + minGo + "\n")
	files["go.mod"] = append([]byte(stampLine+digest(files)+"\n"), files["go.mod"]...)
	return files
}

func readTree(root fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".DS_Store" {
			files[name], err = fs.ReadFile(root, name)
		}
		return err
	})
}

// digest hashes a copy of the SDK. It ignores the stamp and the kind of line ends, which Git may have changed.
func digest(files map[string][]byte) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := bytes.ReplaceAll(files[name], []byte("\r\n"), []byte("\n"))
		if bytes.HasPrefix(content, []byte(stampLine)) {
			_, content, _ = bytes.Cut(content, []byte("\n"))
		}
		fmt.Fprintf(hash, "%q %d\n%s", name, len(content), content)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// stamp returns the digest that a copy of the SDK was written with.
func stamp(files map[string][]byte) string {
	line, _, _ := strings.Cut(string(files["go.mod"]), "\n")
	return strings.TrimSpace(strings.TrimPrefix(line, stampLine))
}

// usesCopy reports whether the module in dir takes the SDK from a copy in it.
func usesCopy(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return strings.Contains(strings.Join(strings.Fields(string(text)), " ")+" ", sdkModule+" => ./"+sdkDir+" ")
}

// syncSDK writes the module's copy of the SDK if that is missing. A copy from another version
// of mcprt still works, since the ABI is stable, so it is replaced only on request. A copy that
// has been edited is never replaced.
func syncSDK(dir string, opts BuildOptions) error {
	if !usesCopy(dir) {
		if opts.UpdateSDK {
			return fault.New(fault.Usage, "the module in %s does not use a copy of the SDK", dir).WithHint("leave out --update-sdk")
		}
		return nil
	}
	path, ours := filepath.Join(dir, sdkDir), sdkFiles()
	theirs, err := readTree(os.DirFS(path))
	if err != nil && (len(theirs) > 0 || !errors.Is(err, fs.ErrNotExist)) {
		return fault.New(fault.Usage, "cannot read the SDK in %s: %w", path, err).WithHint("move it away, and build again to get a new copy")
	}
	const moveAway = "to use this mcprt's, move that folder away and build again"
	switch edited := digest(theirs) != stamp(theirs); {
	case len(theirs) == 0:
	case digest(theirs) == stamp(ours), !opts.UpdateSDK && stamp(theirs) == stamp(ours):
		return nil
	case edited && opts.UpdateSDK:
		return fault.New(fault.Usage, "the SDK in %s has been edited, and an update would lose that", path).WithHint(moveAway)
	case edited:
		opts.Warn(fault.New(fault.Config, "the SDK in %s is from another version of mcprt, and has been edited", path).WithHint(moveAway))
		return nil
	case !opts.UpdateSDK:
		opts.Warn(fault.New(fault.Config, "the SDK in %s is from another version of mcprt", path).
			WithHint("to use this one's, run: mcprt build --update-sdk %s", terminal.Quote(dir)))
		return nil
	}
	if err := replaceTree(path, ours); err != nil {
		return fault.New(fault.Usage, "cannot write the SDK: %w", err)
	}
	opts.Note("Wrote this mcprt's SDK to " + path + ".")
	return nil
}

// replaceTree replaces all that is in dir with the tree. A reader sees all of its files or none.
func replaceTree(dir string, tree map[string][]byte) error {
	staged, old := files.Beside(dir), files.Beside(dir)
	defer os.RemoveAll(staged)
	if err := writeTree(staged, tree); err != nil {
		return err
	}
	if err := files.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := files.Rename(staged, dir); err != nil {
		_ = files.Rename(old, dir)
		return err
	}
	return os.RemoveAll(old)
}
