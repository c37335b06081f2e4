package daemon

import (
	"os"
	"runtime/debug"
)

// maxLog is the size at which the log's content moves to a second file, in place of
// what that held.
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
	// It is copied, since a crash is written to the file that was opened first.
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
