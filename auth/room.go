package auth

import (
	"errors"
	"os"
	"path/filepath"
)

// An issuer has spent the old refresh token by the time that the new one is saved, so
// a full disk would end the login. A file of zeros therefore holds room for one more
// version of the store. That is of no use where a file is never written over in place.

// roomToGrow is how much larger than the last version the next may be.
const roomToGrow = 16 << 10

func roomOf(path string) string { return filepath.Join(path+".locks", "room") }

// keepRoom takes as much of that room as the disk has. size is the store's.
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

// writeTemp returns the store's temporary file, open and holding data.
func writeTemp(path string, data []byte) (*os.File, error) {
	temp, err := writeOver(tempOf(path), os.O_CREATE|os.O_EXCL, data)
	if err != nil && os.Rename(roomOf(path), tempOf(path)) == nil {
		return writeOver(tempOf(path), 0, data)
	}
	return temp, err
}

// writeOver removes the file if it cannot write it.
func writeOver(path string, flags int, data []byte) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if flags&os.O_CREATE == 0 {
		err = file.Chmod(0o600)
	}
	if err == nil {
		_, err = file.Write(data)
	}
	if err = errors.Join(err, file.Truncate(int64(len(data)))); err != nil {
		_, _ = file.Close(), os.Remove(path)
		return nil, err
	}
	return file, nil
}
