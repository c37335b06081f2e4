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
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
)

// A Folder holds the socket, the lock and the log of one home's daemon. Only its
// user may open it.
type Folder struct{ home string }

// In returns the folder in a home, whose path is absolute.
func In(home string) Folder { return Folder{home} }

func (f Folder) dir() string    { return filepath.Join(f.home, "daemon") }
func (f Folder) socket() string { return filepath.Join(f.dir(), "socket") }
func (f Folder) lock() string   { return filepath.Join(f.dir(), "lock") }

// Log returns the path of the daemon's log.
func (f Folder) Log() string { return filepath.Join(f.dir(), "log") }

// create makes the folder if there is none, and checks it.
func (f Folder) create() error {
	err := os.MkdirAll(f.home, 0o700)
	if err == nil {
		err = mkdirPrivate(f.dir())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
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

// maxAddress is the longest path that a socket's address holds on every system.
const maxAddress = 103

// withAddress calls use with a name for the socket that fits an address. If the path
// is too long, the name goes through a temporary link to the folder.
func (f Folder) withAddress(use func(address string) error) error {
	if len(f.socket()) <= maxAddress {
		return use(f.socket())
	}
	for _, temp := range []string{os.TempDir(), "/tmp"} {
		short, err := os.MkdirTemp(temp, "mcprt")
		if err != nil {
			continue
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "d")
		if address := filepath.Join(link, filepath.Base(f.socket())); len(address) <= maxAddress && os.Symlink(f.dir(), link) == nil {
			return use(address)
		}
	}
	return fault.New(fault.Config, "%s is too long for a socket's address, and no shorter link to it can be made", f.socket()).
		WithHint("set TMPDIR to a folder with a short path that you can write to, or MCPRT_HOME to a shorter one")
}
