package render

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// An Owner says whose a saved result is.
type Owner struct {
	Account, Integration string
	// Terms stands for what the session was allowed.
	Terms string
}

// A Keeper is a writer whose files a script can load. A file's name is a UUID that is random in its
// first nine bytes. The rest are digests of those bytes with the owner and the key's form, so nothing
// else has to be stored, and no name leads to a file that mcprt saved for another caller, or did not save.
type Keeper struct {
	// ResultWriter is nil for private files.
	policies.ResultWriter
	Owner Owner
	Value Value
	// Saved, unless nil, is told the path of each file.
	Saved func(ctx context.Context, path string)
}

type fileID [16]byte

const randomBytes, ownerBytes = 9, 4

func newID() (id fileID) {
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

// sealed returns the id with its digests.
func (id fileID) sealed(owner Owner, form byte) fileID {
	whose := sha256.Sum256(fmt.Appendf(nil, "1 %x %q %q %d", id[:randomBytes], owner.Account, owner.Integration, form))
	terms := sha256.Sum256(fmt.Appendf(nil, "1 %x %q", id[:randomBytes], owner.Terms))
	copy(id[randomBytes:], whose[:ownerBytes])
	copy(id[randomBytes+ownerBytes:], terms[:])
	return id
}

// path does not clean directory, which may be in a file system of the writer's own.
func (id fileID) path(directory string) string {
	return fmt.Sprintf("%s/%x-%x-%x-%x-%x.txt", strings.TrimSuffix(directory, "/"), id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// copyPath returns where the copy of a file's value is, if the file needs one.
func copyPath(path string) string { return strings.TrimSuffix(path, ".txt") + ".value" }

// write saves a page in a directory, and returns its path.
func (k *Keeper) write(ctx context.Context, directory string, page []byte) (string, error) {
	key := k.Value.key(page)
	if key == nil || len(key) > 1 && k.ResultWriter != nil { // a program's writer is promised one call for a result
		key = []byte{forms}
	}
	path := newID().sealed(k.Owner, key[0]).path(directory)
	if k.Saved != nil {
		k.Saved(ctx, path)
	}
	if k.ResultWriter != nil {
		return path, k.WriteResult(ctx, path, page)
	}
	err := writeFile(ctx, path, page)
	if err == nil && len(key) > 1 {
		_ = writeFile(ctx, copyPath(path), key[1:]) // the page can still be read, and a load says what is missing
	}
	return path, err
}

// ErrNoValue says that a saved result can be read as a page, but not loaded.
var ErrNoValue = errors.New("its value was not kept")

// Load returns the value of a file that a [Keeper] saved for the owner, in the policy's directory. If anyTerms
// is true, the owner's Terms do not matter. For any other path it opens nothing, and returns [fs.ErrNotExist].
func Load(policy policies.Results, owner Owner, anyTerms bool, path string) (Value, error) {
	var id fileID
	name, _ := hex.DecodeString(strings.NewReplacer("-", "", ".txt", "").Replace(path[strings.LastIndex(path, "/")+1:])) // the path is compared below
	copy(id[:], name)
	if policy.Directory == "" || path != id.path(policy.Directory) {
		return Value{}, fs.ErrNotExist
	}
	for form := range byte(forms + 1) {
		sealed := id.sealed(owner, form)
		if sealed != id && (!anyTerms || !bytes.Equal(sealed[:randomBytes+ownerBytes], id[:randomBytes+ownerBytes])) {
			continue
		}
		limit := bytesize.Size(min(usable(policy).MaxSavedChars, math.MaxInt32)) * utf8.UTFMax
		page, err := readOwn(path, limit)
		if err != nil {
			return Value{}, err
		}
		key := []byte{form}
		if form < formJSON {
			copied, _ := readOwn(copyPath(path), limit) // without it there is no value
			key = append(key, copied...)
		}
		if value, ok := restore(page, key); ok {
			return value, nil
		}
		return Value{}, ErrNoValue
	}
	return Value{}, fs.ErrNotExist
}

// readOwn does not follow a link that has taken a saved file's place.
func readOwn(path string, limit bytesize.Size) ([]byte, error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return files.Read(path, limit)
}
