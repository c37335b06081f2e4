package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A folder holds all the state that replicas share. Its files are private, and are written atomically:
//
//	token             the default token
//	key               the key that seals a requestState
//	spent/NONCE       says that a requestState has been used
//	results/CLIENT/ID a full result, after the heading that pages.go describes
//	state/            the labels of full results, and of clients that have no session
type folder struct {
	dir    string
	saving sync.Mutex // held while old results are removed, so that two saves do not count on the same space
}

// maxSavedResults bounds each client's results, and so the work of removing old results.
const maxSavedResults = 1000

func (f *folder) failure(err error) error {
	return fault.New(fault.Config, "cannot use the gateway's directory: %w", err).
		WithHint("check that %s is a folder that you can write to, on a disk with space", f.dir)
}

// secret returns the text and the path of a file. The first replica that asks fills it with random text.
func (f *folder) secret(name string) (text, path string, _ error) {
	path = filepath.Join(f.dir, name)
	data, err := files.Read(path, 4*bytesize.KiB)
	if errors.Is(err, fs.ErrNotExist) {
		err = files.Create(context.Background(), path, []byte(rand.Text()+rand.Text()+"\n"))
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

// spend marks a nonce as used, and fails if it already was. So no answer is sent to a server twice.
func (f *folder) spend(nonce string) error {
	dir := filepath.Join(f.dir, "spent")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return f.failure(err)
	}
	file, err := os.OpenFile(filepath.Join(dir, nonce), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fault.AfterSend(fault.New(fault.Transport, "this requestState has been used, and the call went on from there"))
	} else if err != nil {
		return f.failure(err)
	}
	return file.Close()
}

// results returns a client's folder. No client's name starts with _.
func (f *folder) results(client string) string {
	return filepath.Join(f.dir, "results", cmp.Or(client, "_user"))
}

// save stores a client's result, and removes the oldest results until all fit in room.
func (f *folder) save(client string, content []byte, room bytesize.Size) (id string, _ error) {
	if bytesize.Size(len(content)) > room {
		return "", fault.New(fault.Limit, "a full result is over the max_saved_size of %s", room).WithHint("raise that under [gateway]")
	}
	dir, id := f.results(client), rand.Text()[:idLength]
	if err := files.Create(context.Background(), filepath.Join(dir, id), content); err != nil {
		return "", f.failure(err)
	}
	f.saving.Lock()
	defer f.saving.Unlock()
	others := slices.DeleteFunc(list(dir), func(info fs.FileInfo) bool { return info.Name() == id || !isID(info.Name()) })
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	used := int64(len(content))
	for i, info := range others {
		used += info.Size()
		if used > int64(room) || i+1 >= maxSavedResults {
			_ = os.Remove(filepath.Join(dir, info.Name())) // another replica may have been first
		}
	}
	return id, nil
}

// sweep removes what has expired.
func (f *folder) sweep(savedTTL time.Duration) {
	removeOlder := func(dir string, age time.Duration) {
		for _, info := range list(dir) {
			name := strings.ReplaceAll(info.Name(), ".", "") // a writer that was killed leaves .ID.RANDOM
			if time.Since(info.ModTime()) > age && isRandom(name) {
				_ = os.Remove(filepath.Join(dir, info.Name())) // the next sweep tries again
			}
		}
	}
	removeOlder(filepath.Join(f.dir, "spent"), 2*answerTimeout) // the replicas' clocks may differ
	for _, client := range list(filepath.Join(f.dir, "results")) {
		removeOlder(f.results(client.Name()), savedTTL)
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

// idLength is short enough for the marker that names a result to fit in the smallest max_text_chars.
const idLength = 16

func isID(text string) bool { return len(text) == idLength && isRandom(text) }

// isRandom reports whether text may be from [rand.Text], and so is a name that the gateway made.
func isRandom(text string) bool {
	return len(text) >= idLength && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}
