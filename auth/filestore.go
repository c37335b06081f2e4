package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/stores/keylock"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const (
	formatVersion = 1
	maxFileSize   = 64 * bytesize.MiB
	lockPoll      = 10 * time.Millisecond
	// wholeFile is the key of the lock for rewriting the file. No entry has this key.
	wholeFile = "version"
)

// NewFileStore returns the Store in the file auth.json in dir, which any number of
// processes may share. Nothing is created before the first write, which makes the
// file and dir private to the user. A damaged file, or one in a newer format, is
// reported and left as it is. Loading from an unchanged file costs one stat.
func NewFileStore(dir string) Store { return &fileStore{path: filepath.Join(dir, "auth.json")} }

type fileStore struct {
	path    string
	locks   keylock.Set              // so that only one goroutine polls for each lock file
	reading sync.Mutex               // held to change latest
	latest  atomic.Pointer[snapshot] // which also keeps fmt from printing the tokens
}

// File returns the path of the store's file, so that a runtime can watch it for new logins.
func (f *fileStore) File() string { return f.path }

type snapshot struct {
	info    fs.FileInfo
	entries map[string]json.RawMessage
}

func (s *snapshot) isOf(info fs.FileInfo) bool {
	return s != nil && os.SameFile(s.info, info) && s.info.ModTime().Equal(info.ModTime()) && s.info.Size() == info.Size()
}

func (f *fileStore) Load(_ context.Context, key string) ([]byte, error) {
	// The stat comes first: if a write falls before the read, the next Load reads again.
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if latest := f.latest.Load(); latest.isOf(info) {
		return bytes.Clone(latest.entries[key]), nil
	}
	f.reading.Lock()
	defer f.reading.Unlock()
	if !f.latest.Load().isOf(info) { // another goroutine may have read the file meanwhile
		entries, err := f.read()
		if err != nil {
			return nil, err
		}
		f.latest.Store(&snapshot{info, entries})
		f.sweep()
	}
	return bytes.Clone(f.latest.Load().entries[key]), nil
}

func (f *fileStore) read() (map[string]json.RawMessage, error) {
	data, err := files.Read(f.path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]json.RawMessage{}, nil
	} else if err != nil {
		return nil, fault.New(fault.Config, "cannot read the logins: %w", err).WithHint("make %s a file that you can read", f.path)
	}
	return f.parse(data)
}

func (f *fileStore) parse(data []byte) (entries map[string]json.RawMessage, err error) {
	data, err = textfile.Decode(data)
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	version := formatVersion
	if err == nil && entries["version"] != nil {
		err = json.Unmarshal(entries["version"], &version)
	}
	switch {
	case err != nil || entries == nil || version < 1:
		place := f.path // err's text is left out, since it may quote a token
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			place = fmt.Sprintf("%s:%d", f.path, 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")))
		}
		return nil, fault.New(fault.Config, "%s: the file of logins is damaged, and was left as it is", place).
			WithHint("repair it, or move it away and log in again")
	case version > formatVersion:
		return nil, fault.New(fault.Config, "%s has format version %d, and this mcprt knows only %d", f.path, version, formatVersion).
			WithHint("upgrade mcprt")
	}
	return entries, nil
}

func (f *fileStore) Save(ctx context.Context, key string, entry []byte) error {
	if key == wholeFile || entry != nil && !json.Valid(entry) {
		return fault.New(fault.Usage, "cannot store %q", key).WithHint("give JSON, under a key other than %q", wholeFile)
	}
	unlock, err := f.Lock(ctx, wholeFile)
	if err != nil {
		return err
	}
	defer unlock()
	defer f.forget()
	_ = os.Remove(tempOf(f.target())) // left by a writer that was killed
	entries, err := f.read()
	if err != nil || entry == nil && entries[key] == nil {
		return err
	}
	entries["version"], entries[key] = fmt.Append(nil, formatVersion), entry
	if entry == nil {
		delete(entries, key)
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(entries)
	if err == nil && data.Len() > int(maxFileSize) {
		err = fmt.Errorf("%s would pass %s", f.path, maxFileSize)
	}
	if err == nil {
		err = f.replace(data.Bytes())
	}
	return f.unwritable(err)
}

// replace writes the store's file. Unlike files.Replace, it always makes the file private and
// syncs the folder. Its temporary file has a fixed name, so that copies of tokens cannot pile up.
func (f *fileStore) replace(data []byte) error {
	dir := filepath.Dir(f.path)
	if info, err := os.Stat(dir); err == nil && info.Mode()&0o077 != 0 && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(dir, 0o700) // this fails for another user's folder, but the file is still private
	}
	path := f.target()
	temp := tempOf(path)
	defer os.Remove(temp)
	if err := writeTemp(path, data); err != nil {
		return err
	}
	// A reader tells versions apart by their stat. Inodes are reused and clocks are
	// coarse, so each version must have a later time than the last.
	old, _ := os.Stat(path)
	if info, err := os.Stat(temp); err == nil && old != nil && !info.ModTime().After(old.ModTime()) {
		_ = os.Chtimes(temp, time.Time{}, old.ModTime().Add(time.Microsecond))
	}
	if err := files.Rename(temp, path); err != nil {
		return err
	}
	keepRoom(path, len(data))
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // Windows and some file systems cannot
		_ = folder.Close()
	}
	return nil
}

// sweep removes the tokens that a killed writer left in its temporary file.
func (f *fileStore) sweep() {
	temp := tempOf(f.target())
	if _, err := os.Lstat(temp); err != nil {
		return
	}
	lock := flock.New(f.lockPath(wholeFile))
	if locked, _ := lock.TryLock(); locked {
		_ = os.Remove(temp)
		_ = lock.Unlock()
	}
}

// Lock writes the process's id in the lock file, so that a waiting process can name the holder.
// The holder stays unknown if the disk is full, or if the system bars access to a locked file.
func (f *fileStore) Lock(ctx context.Context, key string) (func(), error) {
	path := f.lockPath(key)
	release, err := f.locks.Lock(ctx, key)
	if err != nil {
		return nil, interrupted(ctx, heldError(path))
	}
	lock := flock.New(path)
	err = files.MkdirAll(filepath.Dir(path), files.Private)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		release()
		if ctx.Err() != nil {
			return nil, interrupted(ctx, heldError(path))
		}
		return nil, f.unwritable(err)
	}
	_ = os.WriteFile(path, fmt.Append(nil, os.Getpid()), 0o600)
	f.forget() // a refresh must read the file again, since a network file system caches a stat
	return func() {
		_ = os.Truncate(path, 0)
		_ = lock.Unlock()
		release()
	}, nil
}

// heldError is the error of a wait for a lock that did not succeed. It names the lock's holder.
func heldError(lockPath string) error {
	text, _ := files.Read(lockPath, bytesize.KiB)
	switch pid, err := strconv.Atoi(string(text)); {
	case err != nil:
		return lockedBy(fmt.Sprintf("another process (lock file %s)", lockPath))
	case pid == os.Getpid():
		return errRefreshing
	default:
		return lockedBy(fmt.Sprintf("process %d (lock file %s)", pid, lockPath))
	}
}

func (f *fileStore) forget() {
	f.reading.Lock()
	defer f.reading.Unlock()
	f.latest.Store(nil)
}

// target follows symbolic links, so that all names for one file share its locks.
func (f *fileStore) target() string {
	if target, err := filepath.EvalSymlinks(f.path); err == nil {
		return target
	}
	return f.path
}

// lockPath is part of the format: every version of mcprt must take the same lock.
func (f *fileStore) lockPath(key string) string {
	return filepath.Join(f.target()+".locks", digest(key))
}

func tempOf(path string) string { return path + ".new" }

func (f *fileStore) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Config, "cannot write the logins: %w", err).
		WithHint("check that you may write in %s, and that its disk has room", filepath.Dir(f.path))
}

// An issuer has invalidated the old refresh token by the time that the new token is saved,
// so a full disk would end the login. A file of zeros therefore reserves room for one more
// version of the store. This does not help on a copy-on-write file system.

// roomToGrow is how many bytes larger than the last version the next version may be.
const roomToGrow = 16 << 10

func roomOf(path string) string { return filepath.Join(path+".locks", "room") }

// keepRoom reserves room for a store of size bytes, or as much of that room as the disk has.
func keepRoom(path string, size int) {
	room, err := os.OpenFile(roomOf(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer room.Close()
	if info, err := room.Stat(); err == nil {
		_, _ = room.Write(make([]byte, max(0, size+roomToGrow-int(info.Size()))))
	}
}

// writeTemp writes data to the store's temporary file. If a new file cannot be written,
// the reserved file becomes the temporary file, and is written over in place.
func writeTemp(path string, data []byte) error {
	err := files.WriteNew(context.Background(), tempOf(path), data, files.Private)
	if err == nil || os.Rename(roomOf(path), tempOf(path)) != nil {
		return err
	}
	file, err := os.OpenFile(tempOf(path), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = file.Chmod(0o600)
	if err == nil {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Truncate(int64(len(data))), file.Sync(), file.Close())
}
