//go:build amd64 || arm64

package confine

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/upstream/confine/inside"
)

// mountSteps completes the view, and returns the steps that build it. dir is the working folder.
func (v *view) mountSteps(dir string) ([]inside.Step, error) {
	if err := v.protect(); err != nil {
		return nil, cannotPrepare(err)
	}
	v.coverSockets()
	if os.Geteuid() == 0 {
		v.coverRootsSettings()
	}
	v.mounts["/dev"] = mount{kind: bare, isDir: true}
	for _, path := range []string{"/tmp", "/dev/shm"} {
		if _, m := v.at(path); !m.isMachines() {
			v.mounts[path] = mount{kind: scratch, isDir: true}
		}
	}
	work := trace(dir)
	v.addLinks(work)
	if at, m := v.at(work.real); !m.isMachines() && at != work.real {
		v.mounts[work.real] = mount{kind: bare, isDir: true}
	}
	// A write beside a folder of the machine's must fail, and not go to the private /tmp, where it would be lost.
	for _, path := range slices.Collect(maps.Keys(v.mounts)) {
		for _, above := range upwards(path)[1:] {
			if _, taken := v.mounts[above]; !taken && v.mounts[filepath.Dir(above)].kind == scratch {
				v.mounts[above] = mount{kind: bare, isDir: true}
			}
		}
	}

	b := builder{view: v, made: map[string]bool{}}
	b.add(inside.Begin, "", "")
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) { // a folder comes before what it holds
		b.mount(path, v.mounts[path])
	}
	for link := range v.links {
		target, err := os.Readlink(link)
		if _, m := v.at(link); err == nil && (m.kind == bare || m.kind == scratch) && !within(link, "/dev") && !within(link, "/proc") {
			b.makeFolder(filepath.Dir(link))
			b.add(inside.Link, link, target)
		}
	}
	b.devicesAndProcesses()
	for path, m := range v.mounts {
		if m.kind == bare || m.kind == hidden {
			b.add(inside.Seal, path, "")
		}
	}
	b.add(inside.Enter, "", "")
	return b.steps, nil
}

// protect puts the hidden and the fixed paths over whatever was named.
func (v *view) protect() error {
	for _, path := range v.spec.Fixed {
		r := trace(path)
		if _, m := v.at(r.real); m.kind == writable && isDir(r.real) {
			v.mounts[r.real] = mount{kind: readable, isDir: true}
		}
		for inner, m := range v.mounts {
			if m.kind == writable && m.origin == fromEntry && within(inner, r.real) {
				m.kind = readable
				v.mounts[inner] = m
			}
		}
	}
	for i, path := range v.hidden {
		if _, m := v.at(path); !m.isMachines() && !within(v.spec.Own, path) {
			continue
		}
		_, err := os.Lstat(path)
		if os.IsNotExist(err) && i < len(v.spec.Hidden) { // or the program could make it, or read it once mcprt has
			err = os.MkdirAll(path, 0o700)
		}
		if err == nil {
			v.hide(path)
		} else if _, m := v.at(path); m.kind == writable && !os.IsNotExist(err) {
			return err
		}
	}
	for _, path := range slices.Concat(v.spec.Hidden, v.spec.HiddenFiles, v.spec.Fixed) {
		v.pin(trace(path))
	}
	return nil
}

func (v *view) hide(path string) {
	if isDir(path) {
		v.mounts[path] = mount{kind: hidden, isDir: true}
	} else {
		v.mounts[path] = mount{kind: covered}
	}
}

// pin keeps the program from moving a protected path away and putting its own in its place. It makes
// a mount point of each writable folder and link on the way, since a mount point cannot be renamed.
func (v *view) pin(r route) {
	if _, err := os.Lstat(r.real); err != nil {
		return
	}
	for _, path := range slices.Concat(r.folders, r.links) {
		if at, m := v.at(path); m.kind != writable || at == path {
			continue
		}
		if slices.Contains(r.links, path) {
			v.mounts[path] = mount{kind: pinned}
		} else {
			v.mounts[path] = mount{kind: writable, isDir: true}
		}
	}
}

// coverSockets covers the sockets that listen in read-only folders, since a read-only
// mount does not stop a connection. A socket that the entry names by itself stays.
func (v *view) coverSockets() {
	table, _ := os.ReadFile("/proc/net/unix") // it is missing only if the kernel has no such sockets
	for line := range strings.Lines(string(table)) {
		_, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !found {
			continue
		}
		path = trace("/" + path).real
		if at, m := v.at(path); m.kind == readable && at != path {
			if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
				v.mounts[path] = mount{kind: covered}
			}
		}
	}
}

// coverRootsSettings hides what only root can read in /etc, such as passwords and keys.
func (v *view) coverRootsSettings() {
	_ = filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
			if at, m := v.at(path); m.origin == fromSystem && at != path {
				v.hide(path)
			}
		}
		return nil
	})
}

// A builder lists the steps for a view.
type builder struct {
	*view
	steps []inside.Step
	made  map[string]bool
}

func (b *builder) add(op, first, second string) {
	b.steps = append(b.steps, inside.Step{Op: op, A: first, B: second})
}

func (b *builder) makeFolder(path string) {
	if !b.made[path] {
		b.made[path] = true
		b.makeFolder(filepath.Dir(path))
		b.add(inside.Folder, path, "")
	}
}

func (b *builder) mount(path string, m mount) {
	switch _, parent := b.at(filepath.Dir(path)); {
	case path == "/", parent.isMachines(): // the mount point is there
	case m.isDir:
		b.makeFolder(path)
	default:
		b.makeFolder(filepath.Dir(path))
		b.add(inside.File, path, "")
	}
	b.made[path] = true
	switch m.kind {
	case bare:
		b.add(inside.Memory, path, "mode=755")
	case hidden:
		b.add(inside.Memory, path, "mode=111")
	case scratch:
		b.add(inside.Memory, path, "mode=1777")
	case readable, pinned:
		b.add(inside.Readable, path, path)
	case writable:
		b.add(inside.Writable, path, cmp.Or(m.source, path))
	case covered:
		b.add(inside.Cover, path, "")
	}
}

func (b *builder) devicesAndProcesses() {
	for name := range strings.FieldsSeq("null zero full random urandom") {
		b.add(inside.File, "/dev/"+name, "")
		b.add(inside.Device, "/dev/"+name, "/dev/"+name)
	}
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx"} {
		b.add(inside.Link, "/dev/"+name, target)
	}
	b.makeFolder("/dev/pts")
	b.add(inside.Terminals, "/dev/pts", "newinstance,ptmxmode=666,mode=600")
	b.makeFolder("/proc")
	b.add(inside.Processes, "/proc", "hidepid=ptraceable")
	if os.Geteuid() == 0 { // root needs no capability to write the kernel's settings
		b.add(inside.Seal, "/proc", "")
	}
}
