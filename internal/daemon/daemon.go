// Package daemon keeps a core open between commands, so that they share its
// connections and a stdio server keeps its state. docs/daemon.md is its manual.
//
// A [Job] is work that needs a session. A command gets a [Conn] from [Folder.Dial] or
// [Folder.Start], and sends the job to the process that runs [Folder.Serve]. That process
// does the job in the caller's directory and environment, and relays logs, progress and
// questions. If the daemon does not take a job, the caller does the job itself.
package daemon

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// A Folder holds the socket, the lock and the log of one home's daemon. Only its
// user may open it.
type Folder struct{ home string }

// In returns the folder in a home, whose path is absolute.
func In(home string) Folder { return Folder{home} }

func (f Folder) dir() string    { return filepath.Join(f.home, "daemon") }
func (f Folder) socket() string { return filepath.Join(f.dir(), socketName) }
func (f Folder) lock() string   { return filepath.Join(f.dir(), "lock") }

// Log returns the path of the daemon's log.
func (f Folder) Log() string { return filepath.Join(f.dir(), "log") }

// create makes the folder if there is none, and checks it.
func (f Folder) create() error {
	err := files.MkdirAll(f.dir(), files.Private)
	if _, absent := os.Lstat(f.dir()); err != nil && absent != nil { // check says what is wrong with one that is there
		return fault.New(fault.Config, "cannot make the daemon's folder: %w", err).WithHint("make %s a folder that you can write to", f.home)
	}
	return f.check()
}

// check returns an error if another user could reach the socket, or replace it.
func (f Folder) check() error {
	info, err := os.Lstat(f.dir())
	switch {
	case err != nil:
	case !info.IsDir():
		err = errors.New("it is a link or a file")
	default:
		err = checkPrivate(f.dir(), info)
	}
	if err != nil {
		return fault.New(fault.Config, "%s is not a private folder of yours: %w", f.dir(), err).
			WithHint("if this home is yours, remove that folder, and mcprt will make another")
	}
	return nil
}
