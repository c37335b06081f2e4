package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Every file is written in the same two steps, so that a reader or a crash sees all of
// it or none: [WriteNew] makes a temporary file, and [Rename] or a link gives it its name.

// The modes of the folders that are made. A new file gets its folder's mode without the
// right to execute. The umask applies to both.
const (
	Private fs.FileMode = 0o700 // in the home
	Shared  fs.FileMode = 0o755 // in a project or beside source, where others may read
)

// Replace gives path the content data. It follows a symbolic link. An existing file
// keeps its mode, except that it stops being writable by everyone. A new file is private.
func Replace(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp := Beside(path)
	defer os.Remove(temp)
	if err := WriteNew(context.Background(), temp, data, Private); err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		if err := os.Chmod(temp, old.Mode().Perm()&^0o002); err != nil {
			return err
		}
	}
	return Rename(temp, path)
}

// A File is the content that a path is to have.
type File struct {
	Path string
	Data []byte
}

// ReplaceAll writes files in order, and touches none until all are ready. Unlike [Replace]
// it replaces a symbolic link itself, since a cloned project could aim the link anywhere.
func ReplaceAll(mode fs.FileMode, all ...File) error {
	temps := make([]string, len(all))
	for i, file := range all {
		if info, err := os.Lstat(file.Path); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder", file.Path)
		}
		temps[i] = Beside(file.Path)
		defer os.Remove(temps[i])
		if err := WriteNew(context.Background(), temps[i], file.Data, mode); err != nil {
			return err
		}
	}
	for i, file := range all {
		if err := Rename(temps[i], file.Path); err != nil {
			return err
		}
	}
	return nil
}

// Create makes a private file. If path exists, the error is [fs.ErrExist].
func Create(ctx context.Context, path string, data []byte) error {
	temp := Beside(path)
	defer os.Remove(temp)
	if err := WriteNew(ctx, temp, data, Private); err != nil {
		return err
	}
	// A link refuses a name that is taken, but not every file system has links.
	err := os.Link(temp, path)
	if _, missing := os.Lstat(path); err != nil && errors.Is(missing, fs.ErrNotExist) {
		return Rename(temp, path)
	}
	return err
}

// Beside returns an unused path in the same folder as path. The name starts with a dot,
// so that neither the go command nor a search for skills sees it.
func Beside(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text())
}

// WriteNew makes a file, and any folders that are missing, and syncs the file to disk.
// It fails if path exists. It leaves no file behind if it fails or ctx ends.
func WriteNew(ctx context.Context, path string, data []byte, mode fs.FileMode) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := MkdirAll(filepath.Dir(path), mode); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode&^0o111)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(data, 1<<20) {
		_, err = file.Write(chunk)
		if err != nil || ctx.Err() != nil {
			break
		}
	}
	err = errors.Join(err, file.Sync(), file.Close(), ctx.Err())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// Rename is [os.Rename], with [RetryOnWindows].
func Rename(from, to string) error {
	return RetryOnWindows(func() error { return os.Rename(from, to) })
}

// RetryOnWindows repeats a step for up to a second while it fails because a file is in use. On
// Windows, a reader and a rename of the same file make each other fail.
func RetryOnWindows(step func() error) error {
	err := step()
	for try := 0; mayBeInUse(err) && try < 100; try++ {
		time.Sleep(10 * time.Millisecond)
		err = step()
	}
	return err
}
