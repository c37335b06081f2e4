package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// maxLine is more than any line that a Log writes. Every version of mcprt reads lines of this length.
const maxLine = 64 << 10

// Each calls visit on every entry that is kept, oldest first. It returns how
// many lines it skipped, because they are damaged or of a later format.
func (s Settings) Each(ctx context.Context, visit func(Entry)) (skipped int, err error) {
	files, err := s.openAll(ctx)
	for _, file := range slices.Backward(files) {
		if err == nil {
			var n int
			n, err = each(ctx, file, visit)
			skipped += n
		}
		_ = file.Close()
	}
	return skipped, err
}

// openAll opens the files, newest first, at a moment when none is being moved.
func (s Settings) openAll(ctx context.Context) ([]*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(s.Path+".lock", flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	_, _ = lock.TryRLockContext(ctx, 5*time.Millisecond) // there is no lock file before the first rotation

	var files []*os.File
	for n := 0; ; n++ {
		if info, err := os.Stat(s.generation(n)); errors.Is(err, fs.ErrNotExist) {
			if n >= s.MaxFiles {
				return files, nil
			}
			continue
		} else if err == nil && !info.Mode().IsRegular() {
			return files, errors.New(s.generation(n) + " is not a regular file")
		}
		file, err := os.Open(s.generation(n))
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
}

func each(ctx context.Context, file io.Reader, visit func(Entry)) (skipped int, err error) {
	lines := bufio.NewReaderSize(file, maxLine)
	for overlong := false; ctx.Err() == nil; {
		line, more, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return skipped, nil
		} else if err != nil {
			return skipped, err
		}
		// After a crash, a line may follow the start of an unfinished line.
		if at := bytes.LastIndex(line, []byte(lineStart)); at > 0 {
			if len(bytes.TrimSpace(line[:at])) > 0 {
				skipped++
			}
			line = line[at:]
		}
		if e, err := Parse(line); err == nil {
			visit(e)
		} else if !overlong && len(bytes.TrimSpace(line)) > 0 {
			skipped++
		}
		overlong = more
	}
	return skipped, ctx.Err()
}
