package auth

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/files"
)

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
