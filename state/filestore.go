package state

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/stores/keylock"
	"github.com/mcprt/mcprt/internal/stores/statekey"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/modelname"
)

const lockPoll = 2 * time.Millisecond

// NewFileStore returns the Store in the folder "state" of a home, which any number of
// processes may share. Nothing is created before the first write. The files are private to the user.
func NewFileStore(home string) *FileStore { return &FileStore{dir: filepath.Join(home, "state")} }

// A FileStore is a [Store] with a folder for each owner, and in it a file for each account.
type FileStore struct {
	dir   string
	locks keylock.Set // so that only one goroutine polls for each lock file
}

func (o Owner) digest() string { return hex.EncodeToString(statekey.Owner(o.Integration, o.Source)) }

// folder starts with the integration's name, so that a person can find it.
func (f *FileStore) folder(owner Owner) string {
	name := modelname.Unfit.ReplaceAllString(owner.Integration, "_")
	return filepath.Join(f.dir, name[:min(len(name), 64)]+"-"+owner.digest())
}

func (f *FileStore) file(owner Owner, account string) string {
	return filepath.Join(f.folder(owner), hex.EncodeToString(statekey.Account(account))+".json")
}

// Has reports whether any account has a record of the owner's.
func (f *FileStore) Has(owner Owner) bool {
	records, _ := fs.Glob(os.DirFS(f.folder(owner)), "*.json") // the pattern is valid
	return len(records) > 0
}

// Load implements [Store]. It takes no lock, since a file is only ever replaced whole.
func (f *FileStore) Load(_ context.Context, owner Owner, account string) ([]byte, error) {
	return f.read(f.file(owner, account))
}

// Records implements [Store].
func (f *FileStore) Records(_ context.Context, owner Owner) (records [][]byte, _ error) {
	entries, err := os.ReadDir(f.folder(owner))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, f.explain("read", err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if record, err := f.read(filepath.Join(f.folder(owner), entry.Name())); err != nil {
			return nil, err
		} else if record != nil { // it may just have been removed
			records = append(records, record)
		}
	}
	return records, nil
}

func (f *FileStore) read(path string) ([]byte, error) {
	record, err := files.Read(path, 4*bytesize.GiB)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record, f.explain("read", err)
}

// Update implements [Store].
func (f *FileStore) Update(ctx context.Context, owner Owner, account string, change func([]byte) ([]byte, error)) error {
	unlock, err := f.lock(ctx, owner)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := f.Load(ctx, owner, account)
	if err != nil {
		return err
	}
	record, err := change(bytes.Clone(old))
	if err != nil || bytes.Equal(record, old) && (record == nil) == (old == nil) {
		return err
	}
	return f.explain("write", replace(ctx, f.file(owner, account), record))
}

// replace writes a file durably, or removes it if record is nil. The temporary file has a
// fixed name, so that those of writers that were killed cannot pile up.
func replace(ctx context.Context, path string, record []byte) error {
	folder, temp := filepath.Dir(path), path+".new"
	_ = os.Remove(temp)
	if !files.Exists(folder) {
		defer syncFolder(filepath.Dir(folder))
	}
	defer syncFolder(folder)
	if record == nil {
		return files.RetryOnWindows(func() error { return os.Remove(path) })
	}
	if err := files.WriteNew(ctx, temp, record, files.Private); err != nil {
		return err
	}
	return files.Rename(temp, path)
}

func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync() // Windows and some file systems cannot
		_ = folder.Close()
	}
}

// Remove implements [Store].
func (f *FileStore) Remove(ctx context.Context, owner Owner) error {
	if _, err := os.Lstat(f.folder(owner)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := f.lock(ctx, owner)
	if err != nil {
		return err
	}
	defer unlock()
	defer syncFolder(f.dir)
	return f.explain("remove", files.RetryOnWindows(func() error { return os.RemoveAll(f.folder(owner)) }))
}

// lock waits until no other goroutine or process writes for the owner. The lock file is
// never removed, since a process that waits may have it open.
func (f *FileStore) lock(ctx context.Context, owner Owner) (unlock func(), _ error) {
	release, err := f.locks.Lock(ctx, owner.digest())
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(f.dir, ".locks", owner.digest()))
	err = files.MkdirAll(filepath.Dir(lock.Path()), files.Private)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		release()
		return nil, f.explain("write", err)
	}
	return func() {
		_ = lock.Unlock()
		release()
	}, nil
}

// explain leaves paths out of the message, which a guest gets to read.
func (f *FileStore) explain(verb string, err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fault.From(err, fault.Cancelled)
	}
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	} else if inRename, ok := errors.AsType[*os.LinkError](err); ok {
		err = inRename.Err
	}
	return fault.New(fault.Config, "cannot %s the state: %w", verb, err).
		WithHint("check that you may read and write in %s, and that its disk has room", f.dir)
}
