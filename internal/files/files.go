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
	// The size is only a forecast: a file may grow, and those in /proc give none.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return nil, err
	} else if data.Len() > int(limit) {
		return nil, fmt.Errorf("%s is %w of %s", path, ErrTooLarge, limit)
	}
	return data.Bytes(), nil
}

// Exists reports whether anything can be found at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
