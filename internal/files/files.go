// Package files reads, writes and watches whole files safely.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// ErrTooLarge is wrapped by the error for a file that is over [Read]'s limit.
var ErrTooLarge = errors.New("larger than the limit")

// Read returns the content of a regular file of at most limit bytes. It does
// not open anything else, since a pipe or a device may never end.
func Read(path string, limit bytesize.Size) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > int64(limit):
		return nil, fmt.Errorf("%s is %w of %s", path, ErrTooLarge, limit)
	}
	var file *os.File
	err = RetryOnWindows(func() (err error) { file, err = os.Open(path); return err })
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadOpen(file, limit)
	if err != nil {
		return nil, err
	} else if len(data) > int(limit) {
		return nil, fmt.Errorf("%s is %w of %s", path, ErrTooLarge, limit)
	}
	return data, nil
}

// ReadOpen reads at most one byte more than limit, so that the caller can tell that a file or a pipe has too much.
func ReadOpen(file *os.File, limit bytesize.Size) ([]byte, error) {
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil { // the size is only a forecast: a file may grow, and a pipe or a file in /proc gives none
		data.Grow(int(min(info.Size(), int64(limit))) + 1 + bytes.MinRead)
	}
	_, err := data.ReadFrom(io.LimitReader(file, int64(limit)+1))
	return data.Bytes(), err
}

// Exists reports whether anything can be found at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
