package folder

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// Files is the [Store] in a directory. Its files are private, and are written atomically:
//
//	token             the default token
//	key               the key that seals a requestState
//	spent/NONCE       says that a requestState has been used
//	results/SHELF/ID  a full result; see [Shelf]
//	state/            the gateway's records, which a state.FileStore keeps
type Files struct {
	Dir    string
	saving sync.Mutex // held while old results are removed, so that two saves do not count on the same space
}

// Shelf returns the name of the folder with a client's results. No name in a config starts with _.
func Shelf(client string) string {
	switch {
	case client == "":
		return "_user"
	case config.CheckName(client) == nil:
		return client
	}
	return fmt.Sprintf("_%.16x", sha256.Sum256([]byte(client)))
}

func (f *Files) failure(err error) error {
	return fault.New(fault.Config, "cannot use the gateway's directory: %w", err).
		WithHint("check that %s is a folder that you can write to, on a disk with space", f.Dir)
}

// Secret implements [Store]. The place is the file's path.
func (f *Files) Secret(ctx context.Context, name string) (text, path string, _ error) {
	path = filepath.Join(f.Dir, name)
	data, err := files.Read(path, 4*bytesize.KiB)
	if errors.Is(err, fs.ErrNotExist) {
		err = files.Create(ctx, path, []byte(NewSecret()+"\n"))
		if err == nil || errors.Is(err, fs.ErrExist) {
			data, err = files.Read(path, 4*bytesize.KiB)
		}
	}
	if err != nil {
		return "", "", f.failure(err)
	}
	data, err = textfile.Decode(data)
	if err != nil {
		return "", "", fault.Wrap(err, fault.Config, path).WithHint("save the file as UTF-8")
	}
	text = strings.TrimSpace(string(data))
	if text == "" {
		return "", "", fault.New(fault.Config, "%s is empty", path).WithHint("delete it, and a new one is made")
	}
	return text, path, nil
}

// ReplaceToken implements [Store].
func (f *Files) ReplaceToken(context.Context) error {
	if err := files.ReplaceAll(files.Private, files.File{Path: filepath.Join(f.Dir, Token), Data: []byte(NewSecret() + "\n")}); err != nil {
		return f.failure(err)
	}
	return nil
}

// Spend implements [Store].
func (f *Files) Spend(_ context.Context, nonce string) (bool, error) {
	dir := filepath.Join(f.Dir, "spent")
	if err := files.MkdirAll(dir, files.Private); err != nil {
		return false, f.failure(err)
	}
	file, err := os.OpenFile(filepath.Join(dir, nonce), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, f.failure(err)
	}
	return true, file.Close()
}

func (f *Files) results(shelf string) string { return filepath.Join(f.Dir, "results", shelf) }

// Save implements [Store].
func (f *Files) Save(ctx context.Context, client, id string, content []byte, room int64) error {
	dir := f.results(Shelf(client))
	if err := files.Create(ctx, filepath.Join(dir, id), content); err != nil {
		return f.failure(err)
	}
	f.saving.Lock()
	defer f.saving.Unlock()
	others := slices.DeleteFunc(list(dir), func(info fs.FileInfo) bool { return info.Name() == id || !IsID(info.Name()) })
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	used := int64(len(content))
	for i, info := range others {
		used += info.Size()
		if used > room || i+1 >= MaxResults {
			_ = os.Remove(filepath.Join(dir, info.Name())) // another replica may have been first
		}
	}
	return nil
}

type openFile struct {
	*io.SectionReader
	io.Closer
}

// Open implements [Store].
func (f *Files) Open(_ context.Context, client, id string, ttl time.Duration) (Result, error) {
	if !IsID(id) {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(f.results(Shelf(client)), id))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && time.Since(info.ModTime()) > ttl {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return openFile{io.NewSectionReader(file, 0, info.Size()), file}, nil
}

// Sweep implements [Store].
func (f *Files) Sweep(_ context.Context, nonceTTL, resultTTL time.Duration) {
	removeOlder := func(dir string, age time.Duration) {
		for _, info := range list(dir) {
			name := strings.ReplaceAll(info.Name(), ".", "") // a writer that was killed leaves .ID.RANDOM
			if time.Since(info.ModTime()) > age && isRandom(name) {
				_ = os.Remove(filepath.Join(dir, info.Name())) // the next sweep tries again
			}
		}
	}
	removeOlder(filepath.Join(f.Dir, "spent"), nonceTTL)
	for _, shelf := range list(f.results("")) {
		removeOlder(f.results(shelf.Name()), resultTTL)
	}
}

// list returns the entries of a directory that can be read.
func list(dir string) (infos []fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
