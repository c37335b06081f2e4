package sandbox

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// reserve returns addresses that hold nothing yet, or nil.
func reserve(size uint64) []byte {
	if size > math.MaxInt {
		return nil
	}
	reserved, _ := unix.Mmap(-1, 0, int(size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	return reserved
}

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// commit makes reserved addresses usable. They read as zeros.
func commit(part []byte) bool { return len(part) == 0 || unix.Mprotect(part, readWrite) == nil }

func unreserve(reserved []byte) { _ = unix.Munmap(reserved) } // it is a whole mapping of ours

// sharedPages is a snapshot's memory, which instances map copy-on-write. They
// share what they only read, and the kernel knows which pages each has written,
// so only those need restoring: about a tenth, in a Go guest.
type sharedPages struct {
	data    []byte
	file    int
	pagemap int
}

// sharePages copies content, or returns nil if the system lacks what it takes.
func sharePages(content []byte) *sharedPages {
	p := &sharedPages{}
	var fileErr, mapErr error
	p.file, fileErr = unix.MemfdCreate("mcprt-snapshot", unix.MFD_CLOEXEC)
	p.pagemap, mapErr = unix.Open("/proc/self/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if fileErr == nil && mapErr == nil && writeSparse(p.file, content) {
		p.data, _ = unix.Mmap(p.file, 0, len(content), unix.PROT_READ, unix.MAP_SHARED)
	}
	if p.data == nil || !p.works() {
		p.close()
		return nil
	}
	return p
}

// writeSparse leaves holes for the pages that are all zeros. A fault maps the file's nearby
// pages too, so every instance would otherwise map pages that it never uses.
func writeSparse(file int, content []byte) bool {
	zeros := make([]byte, os.Getpagesize())
	for at := 0; at < len(content); at += len(zeros) {
		if page := content[at : at+len(zeros)]; !bytes.Equal(page, zeros) {
			if n, _ := unix.Pwrite(file, page, int64(at)); n != len(page) {
				return false
			}
		}
	}
	return unix.Ftruncate(file, int64(len(content))) == nil
}

// works tries a write and a restore, since an emulated kernel may report nothing.
func (p *sharedPages) works() bool {
	trial, err := unix.Mmap(p.file, 0, os.Getpagesize(), readWrite, unix.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer unreserve(trial)
	trial[0]++
	return p.restore(trial) && trial[0] == p.data[0]
}

// mapOver replaces committed memory of the same size with the shared pages.
func (p *sharedPages) mapOver(memory []byte) error {
	_, err := unix.MmapPtr(p.file, 0, unsafe.Pointer(&memory[0]), uintptr(len(memory)), readWrite, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// restore copies back each page that has ever been written since mapOver. Such
// a page stays private, which saves the next run a fault.
func (p *sharedPages) restore(memory []byte) bool {
	const (
		entrySize                  = 8
		present, swapped, fromFile = 1 << 63, 1 << 62, 1 << 61
	)
	var entries [256 * entrySize]byte
	pageSize := os.Getpagesize()
	for at := 0; at < len(memory); {
		batch := entries[:min(len(entries), (len(memory)-at)/pageSize*entrySize)]
		first := int64(uintptr(unsafe.Pointer(&memory[at])) / uintptr(pageSize))
		if n, _ := unix.Pread(p.pagemap, batch, first*entrySize); n != len(batch) {
			return false
		}
		for ; len(batch) > 0; batch, at = batch[entrySize:], at+pageSize {
			if entry := binary.NativeEndian.Uint64(batch); entry&(present|swapped) != 0 && entry&fromFile == 0 {
				copy(memory[at:at+pageSize], p.data[at:])
			}
		}
	}
	return true
}

func (p *sharedPages) close() {
	if p.data != nil {
		unreserve(p.data)
	}
	_, _ = unix.Close(p.file), unix.Close(p.pagemap) // a descriptor that failed to open is -1
}
