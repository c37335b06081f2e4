package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// MkdirAll makes a folder and its missing parents, with the mode [Private] or [Shared]. Windows
// has no modes, so a private folder gets an access list, which its files inherit.
func MkdirAll(dir string, mode fs.FileMode) error {
	dir = filepath.Clean(dir)
	if _, err := os.Stat(dir); mode != Private || !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return os.MkdirAll(dir, mode)
	}
	if err := MkdirAll(filepath.Dir(dir), mode); err != nil {
		return err
	}
	attributes, unknownUser := OnlyMine()
	path, badName := windows.UTF16PtrFromString(dir)
	err := errors.Join(unknownUser, badName)
	if err == nil {
		err = windows.CreateDirectory(path, attributes)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) { // another process may have come first
		return &fs.PathError{Op: "mkdir", Path: dir, Err: err}
	}
	return nil
}

// OnlyMine describes an object that only this user may open. Nothing is inherited from above.
func OnlyMine() (*windows.SecurityAttributes, error) {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	me := token.User.Sid.String()
	descriptor, err := windows.SecurityDescriptorFromString("O:" + me + "D:P(A;OICI;FA;;;" + me + ")")
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor}, err
}
