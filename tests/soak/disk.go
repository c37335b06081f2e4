//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const (
	diskSize = 64 << 20
	// auditConfig makes the log rotate often.
	auditConfig = "[audit]\nmax_size = \"1MiB\"\nmax_files = 3\n"
)

// A disk is a tmpfs that only this run can see. It is an mcprt home.
type disk string

func mountDisk(dir string) disk {
	check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.Mkdir(dir, 0o700))
	if err := unix.Mount("soak", dir, "tmpfs", 0, fmt.Sprint("mode=0700,size=", diskSize)); err != nil {
		check(fmt.Errorf("this system allows no tmpfs in a namespace, so there is no disk that is safe to fill: %w", err))
	}
	d := disk(dir)
	check(os.Mkdir(d.path("skills"), 0o700))
	return d
}

func (d disk) path(name string) string { return filepath.Join(string(d), name) }

// fill takes all the room that there is. It touches no other kind of disk.
func (d disk) fill() error {
	var about unix.Statfs_t
	if err := unix.Statfs(string(d), &about); err != nil || about.Type != unix.TMPFS_MAGIC || about.Blocks*uint64(about.Bsize) != diskSize {
		return errors.Join(err, fmt.Errorf("%s is not this run's tmpfs", d))
	}
	file, err := os.OpenFile(d.path("filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	block := make([]byte, 1<<20)
	for range diskSize/len(block) + 1 {
		if _, err = file.Write(block); errors.Is(err, unix.ENOSPC) {
			return nil
		}
	}
	return errors.Join(err, errors.New("the disk does not fill"))
}

func (d disk) free() error { return os.RemoveAll(d.path("filler")) }

// cacheSize returns the bytes in the home's cache.
func (d disk) cacheSize() (size int) {
	_ = filepath.WalkDir(d.path("cache"), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			size += int(info.Size())
		}
		return nil
	})
	return size
}

// readAudit returns how many entries the log has, and an error if a line is damaged,
// or is pending though no call is under way.
func (d disk) readAudit() (entries int, err error) {
	var pending error
	log := audit.Settings{Path: d.path(audit.File), MaxSize: bytesize.MiB, MaxFiles: 3}
	skipped, err := log.Each(ctx, func(e audit.Entry) {
		if entries++; e.Outcome == audit.Pending {
			pending = fmt.Errorf("a call of %s to %s has been pending for %s", e.Identity, e.Server, time.Since(e.Time).Round(time.Millisecond))
		}
	})
	return entries, errors.Join(err, pending, unless(entries > 0 && skipped == 0, "%d entries, %d damaged", entries, skipped))
}
