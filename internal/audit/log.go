package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// File is the log's name in a home.
const File = "audit.jsonl"

// Settings says where a log is, and how much of it is kept.
type Settings struct {
	Path string
	// MaxSize is the size at which the file becomes Path.1, and that Path.2.
	MaxSize bytesize.Size
	// MaxFiles counts the present file too.
	MaxFiles int
	// Arguments is true if entries are to hold the arguments of calls and the text of scripts.
	Arguments bool
}

func (s Settings) generation(n int) string {
	if n == 0 {
		return s.Path
	}
	return s.Path + "." + strconv.Itoa(n)
}

// A Log writes entries to a file that other processes may be writing too. It is
// safe for concurrent use.
//
// A line is appended before its request is sent, with the outcome pending and
// some padding. The real outcome is later written in its place. So a request that cannot be
// recorded is never sent, a full disk loses no outcome, and a process that is
// killed leaves a trace of what it was doing. Only rotation takes a lock.
type Log struct {
	Settings

	mu   sync.Mutex
	file *logFile // or nil
}

// A logFile is open twice, because a file that appends cannot write elsewhere.
type logFile struct {
	appender, updater *os.File
	info              fs.FileInfo
	users             int // the Log itself, and each pending entry
}

// Record is a [Sink].
func (l *Log) Record(_ context.Context, e Entry) (finish func(Entry), err error) {
	line := e.head()
	head := len(line)
	line = e.appendOutcome(line)
	if e.Outcome == Pending {
		line = padded(line, head+outcomeSize)
	}
	line = append(line, '\n')

	l.mu.Lock()
	defer l.mu.Unlock()
	f, err := l.current()
	if err != nil {
		return nil, err
	}
	start, err := f.append(line)
	if err != nil || e.Outcome != Pending {
		return nil, err
	}
	f.users++
	return func(e Entry) {
		if outcome := padded(e.appendOutcome(nil), outcomeSize); len(outcome) == outcomeSize && f.holds(line, start) {
			_, _ = f.updater.WriteAt(outcome, start+int64(head)) // if this fails, the line stays pending
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		f.release()
	}, nil
}

func padded(text []byte, size int) []byte {
	return append(text, bytes.Repeat([]byte(" "), max(0, size-len(text)))...)
}

// append returns where the line starts.
func (f *logFile) append(line []byte) (int64, error) {
	n, writeErr := f.appender.Write(line)
	end, err := f.appender.Seek(0, io.SeekCurrent)
	if writeErr != nil && err == nil {
		_, _ = f.updater.WriteAt(padded(nil, n), end-int64(n)) // blank the partial line, or it would spoil the next line
	}
	return end - int64(n), errors.Join(writeErr, err)
}

// holds reports whether a line is still at its offset. A user may empty the file.
func (f *logFile) holds(line []byte, start int64) bool {
	found := make([]byte, len(line))
	_, err := f.updater.ReadAt(found, start)
	return err == nil && bytes.Equal(found, line)
}

func (f *logFile) release() {
	f.users--
	if f.users == 0 {
		_, _ = f.appender.Close(), f.updater.Close() // every write's error has been checked already
	}
}

// current returns the file that is now at the log's path.
func (l *Log) current() (*logFile, error) {
	info, err := os.Stat(l.Path)
	switch {
	case err == nil && !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case err == nil && info.Size() >= int64(l.MaxSize) && l.rotate():
	case err == nil && l.file != nil && os.SameFile(info, l.file.info):
		return l.file, nil
	}
	l.releaseFile()
	// A rotation between the two opens can only happen so many times in a row.
	for range 10 {
		l.file, err = open(l.Path)
		if !errors.Is(err, errMoved) {
			break
		}
	}
	return l.file, err
}

var errMoved = errors.New("it keeps being moved")

func open(path string) (*logFile, error) {
	if err := files.MkdirAll(filepath.Dir(path), files.Private); err != nil {
		return nil, err
	}
	f := &logFile{users: 1}
	var err error
	f.appender, err = files.OpenMovable(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	var second fs.FileInfo
	f.updater, err = files.OpenMovable(path, os.O_RDWR)
	if err == nil {
		f.info, _ = f.appender.Stat()
		second, _ = f.updater.Stat()
	}
	if err == nil && !os.SameFile(f.info, second) {
		err = errMoved
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// rotate moves the log to its first generation, and reports whether it got the lock. If another process is rotating, or the file
// cannot be moved, the log only grows a little longer.
func (l *Log) rotate() bool {
	lock := flock.New(l.Path + ".lock")
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		return false
	}
	// The log is moved aside first, so that no older file is lost if the log cannot be moved.
	aside := l.Path + ".next"
	if info, err := os.Stat(l.Path); err == nil && info.Size() >= int64(l.MaxSize) && os.Rename(l.Path, aside) == nil {
		for n := l.MaxFiles; os.Remove(l.generation(n)) == nil; { // max_files may have been higher
			n++
		}
		// On Windows, a file that a process has open cannot be replaced, and may keep its name when it is removed.
		dropped := files.Beside(l.Path)
		_ = os.Rename(l.generation(l.MaxFiles-1), dropped)
		_ = os.Remove(dropped)
		for n := l.MaxFiles - 1; n > 1; n-- {
			_ = os.Rename(l.generation(n-1), l.generation(n))
		}
		_ = os.Rename(aside, l.generation(1))
	}
	return true
}

func (l *Log) releaseFile() {
	if l.file != nil {
		l.file.release()
		l.file = nil
	}
}

// Close closes the file once no entry is pending.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseFile()
}
