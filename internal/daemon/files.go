package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
)

// ErrRunning means that the home has a daemon already.
var ErrRunning = fault.New(fault.Usage, "the daemon is running already").WithHint("to end it, run: mcprt daemon stop")

// liveFiles are the lock, log and socket of a running daemon. A folder has only one
// daemon. The system releases the lock however the process ends.
type liveFiles struct {
	folder   Folder
	lock     *flock.Flock
	log      *logFile
	listener *listener // nil until listen

	lockFile, socketFile fs.FileInfo
}

// lockFiles takes the lock. It waits for a daemon that is starting or stopping.
func (f Folder) lockFiles(ctx context.Context) (*liveFiles, error) {
	const timeout = stopGrace + 2*cancelTimeout
	if err := f.create(); err != nil {
		return nil, err
	}
	live := &liveFiles{folder: f, lock: flock.New(f.lock())}
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		locked, err := live.lock.TryLock()
		if locked {
			live.lockFile, err = live.lock.Stat()
			if err == nil {
				live.log, err = openLog(f.Log())
			}
			if err == nil {
				return live, nil
			}
			_ = live.lock.Close()
		}
		if err != nil {
			return nil, fault.New(fault.Config, "cannot use the daemon's folder: %w", err).WithHint("remove %s, and mcprt will make another", f.dir())
		}

		conn, err := f.Dial(ctx)
		if err == nil {
			conn.Close()
		}
		switch {
		case err == nil && !conn.Stopping:
			return nil, ErrRunning
		case ctx.Err() != nil:
			return nil, fault.Interrupted(ctx)
		case time.Now().After(deadline):
			return nil, f.stuck("that came before has not ended", timeout)
		}
	}
}

// listen replaces any socket that a dead daemon has left.
func (live *liveFiles) listen() (err error) {
	socket := live.folder.socket()
	_ = os.Remove(socket)
	live.listener, err = live.folder.listen()
	if err == nil {
		live.socketFile, err = os.Lstat(socket)
	}
	if _, known := errors.AsType[*fault.Error](err); err != nil && !known {
		return fault.New(fault.Config, "cannot make the daemon's socket: %w", err).WithHint("set MCPRT_HOME to a folder on a local disk")
	}
	return err
}

// check returns an error once no client could find the daemon, or a second daemon could start.
func (live *liveFiles) check() error {
	for path, own := range map[string]fs.FileInfo{live.folder.socket(): live.socketFile, live.folder.lock(): live.lockFile} {
		if !isAt(path, own) {
			return fmt.Errorf("%s was removed", path)
		}
	}
	return nil
}

func isAt(path string, file fs.FileInfo) bool {
	info, err := os.Lstat(path)
	return err == nil && os.SameFile(info, file)
}

func (live *liveFiles) close() {
	if live.listener != nil {
		if isAt(live.folder.socket(), live.socketFile) {
			_ = os.Remove(live.folder.socket())
		}
		live.listener.close()
	}
	live.log.close()
	_ = live.lock.Close()
}

// maxLog is the size at which the log's content moves to log.1.
const maxLog = 1 << 20

// A logFile is the daemon's log, which also gets the report of a crash. It takes one
// write at a time.
type logFile struct {
	file *os.File
}

func openLog(path string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // the daemon works without it
	return &logFile{file}, nil
}

func (l *logFile) Write(line []byte) (int, error) {
	// Copy and truncate. After a rename, a crash would be reported in the old file.
	if info, err := l.file.Stat(); err == nil && info.Size()+int64(len(line)) > maxLog {
		if older, err := os.ReadFile(l.file.Name()); err == nil {
			_ = os.WriteFile(l.file.Name()+".1", older, 0o600)
		}
		if err := os.Truncate(l.file.Name(), 0); err != nil {
			return 0, err
		}
	}
	return l.file.Write(line)
}

func (l *logFile) close() {
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
	_ = l.file.Close()
}
