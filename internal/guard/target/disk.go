package target

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// exits follows a path on the disk, and returns the length of each folder at its start that a
// later link leads out of. It fails if it cannot tell where the path leads.
func exits(root string, names []string) (lengths []int, ok bool) {
	type step struct {
		length int
		real   string
	}
	steps := append(make([]step, 0, 16), step{len(root), filepath.FromSlash(root)})
	for _, name := range names {
		last := steps[len(steps)-1]
		next, isLink, err := enter(last.real, name)
		if isMissing(err) && !isLink { // the rest does not exist yet, so it holds no link
			break
		} else if err != nil {
			return nil, false
		}
		for i := 0; isLink && i < len(steps); i++ {
			if !plain(steps[i].real).contains(plain(next)) {
				lengths = append(lengths, steps[i].length)
			}
		}
		steps = append(steps, step{last.length + len(name) + len("/"), next})
	}
	return lengths, true
}

// enter returns the real path of a name in a real folder. A dangling link is an error.
func enter(folder, name string) (path string, isLink bool, err error) {
	path = strings.TrimSuffix(folder, string(filepath.Separator)) + string(filepath.Separator) + name
	info, err := os.Lstat(path)
	if isMissing(err) && hasOtherForms(name) {
		return enterEquivalent(folder, name)
	} else if err != nil {
		return "", false, err
	}
	if info.Mode()&fs.ModeIrregular != 0 {
		if _, err := os.Readlink(path); err == nil { // a junction of Windows, which EvalSymlinks does not follow
			return "", true, errors.ErrUnsupported
		}
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return path, false, nil
	}
	path, err = filepath.EvalSymlinks(path)
	return path, true, err
}

// hasOtherForms reports whether Unicode may have a second spelling of name. Three ASCII characters have one.
func hasOtherForms(name string) bool {
	return strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf || c == 'K' || c == ';' || c == '`' })
}

// enterEquivalent is enter for a name that is missing. Some servers then take an entry
// that is the same text in another Unicode form.
func enterEquivalent(folder, name string) (path string, isLink bool, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", false, err
	}
	composed := norm.NFC.String(name)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return norm.NFC.String(e.Name()) != composed })
	switch {
	case len(entries) == 0:
		return "", false, fs.ErrNotExist
	case len(entries) > 1 || entries[0].Name() == name:
		return "", false, fs.ErrInvalid
	}
	return enter(folder, entries[0].Name())
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func plain(path string) Folder { return join(split(path, Disk)) }

// real returns the folder with its links followed, as far as it exists.
func (f Folder) real() Folder {
	root, names := split(string(f), Disk)
	for n := len(names); n > 0 && filepath.IsAbs(root); n-- {
		if path, err := filepath.EvalSymlinks(string(join(root, names[:n]))); err == nil {
			return join(string(plain(path)), names[n:])
		}
	}
	return f
}
