package confine

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/wordlist"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

// systemPaths are what every program can read, where they exist. /etc/resolv.conf and
// /etc/localtime are named because they often lead out of /etc.
const systemPaths = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /etc/localtime /sys/devices/system /var/cache/fontconfig " +
	"/opt/google/chrome /nix/store /gnu/store /run/current-system/sw " +
	"/home/linuxbrew/.linuxbrew/Cellar /home/linuxbrew/.linuxbrew/opt /home/linuxbrew/.linuxbrew/lib"

// A kind says what a program finds at a path.
type kind int

const (
	bare     kind = iota // nothing but the way to the mounts below
	hidden               // like bare, but it cannot be listed
	scratch              // a writable folder in memory
	readable             // the machine's
	writable             // the machine's
	pinned               // a link of the machine's, which cannot be replaced
	covered              // a file that cannot be opened
)

// An origin says why a path is in a view.
type origin int

const (
	fromMcprt origin = iota
	fromSystem
	fromProgram
	fromEntry
)

type mount struct {
	kind   kind
	origin origin
	isDir  bool
	source string // if it is not the mount's own path
}

func (m mount) isMachines() bool { return m.kind == readable || m.kind == writable }

// A view is the tree of files that a program sees. Its paths have no links in them.
type view struct {
	spec   Spec
	mounts map[string]mount
	// links are those on the way to the mounts.
	links map[string]bool
	// The real paths of parts of the spec.
	hidden, write []string
	userHome      string
}

func newView(spec Spec, c child.Command) (*view, error) {
	v := &view{spec: spec, mounts: map[string]mount{"/": {kind: bare, isDir: true}}, links: map[string]bool{}}
	if spec.UserHome != "" {
		v.userHome = trace(spec.UserHome).real
	}
	for _, path := range slices.Concat(spec.Hidden, spec.HiddenFiles) {
		v.hidden = append(v.hidden, trace(path).real)
	}
	for _, path := range spec.Write {
		v.write = append(v.write, trace(path).real)
	}
	for _, path := range spec.Read {
		if err := v.name("read", path, readable); err != nil {
			return nil, err
		}
	}
	for _, path := range spec.Write {
		if err := v.name("write", path, writable); err != nil {
			return nil, err
		}
	}
	for path := range strings.FieldsSeq(systemPaths) {
		v.show(trace(path), fromSystem)
	}
	for _, path := range []string{c.Path, c.Dir} {
		if path != "" && withinAny(trace(path).real, v.hidden) {
			return nil, fault.New(fault.Config, "%s is among mcprt's own files, which a confined server never reaches", path).WithHint("move it to another folder")
		}
	}
	(&program{view: v, Command: c, seen: map[string]bool{}}).find()
	return v, nil
}

// name adds a path from the entry.
func (v *view) name(key, path string, k kind) error {
	refuse := func(problem, fix string) error {
		return fault.New(fault.Config, "confine.%s: %s %s", key, path, problem).WithHint("%s", fix)
	}
	r := trace(path)
	switch {
	case withinAny(r.real, v.hidden):
		return refuse("is among mcprt's own files, which a confined server never reaches", "name another folder")
	case within(r.real, "/proc"), within(r.real, "/dev") && !within(r.real, "/dev/shm"):
		return refuse("cannot be given to a confined server, which has its own /proc and /dev", "remove it")
	case v.mayBeForged(r):
		return refuse("goes through a link that the server can change", "if you made that link, name its target instead: "+r.real)
	}
	if k == writable && filepath.Ext(strings.TrimPrefix(filepath.Base(path), ".")) == "" {
		_ = os.MkdirAll(r.real, 0o700) // a failure shows below
	}
	if _, err := os.Stat(r.real); err != nil {
		return refuse("does not exist, or cannot be reached", "create it, or remove it from confine."+key)
	}
	v.addLinks(r)
	if r.real != "/" {
		v.mounts[r.real] = mount{kind: k, origin: fromEntry, isDir: isDir(r.real)}
		return nil
	}
	for _, top := range entries("/", "*") {
		if r := trace(top); len(r.links) > 0 {
			v.addLinks(r)
		} else if _, named := v.mounts[top]; !named && !wordlist.Has("/proc /dev /run /sys", top) { // /run has the sockets of the machine's services
			v.mounts[top] = mount{kind: k, origin: fromEntry, isDir: isDir(top)}
		}
	}
	return nil
}

// mayBeForged reports whether an earlier run of the program could have chosen where a route leads, and gained by it.
func (v *view) mayBeForged(r route) bool {
	return slices.ContainsFunc(r.links, func(link string) bool { return withinAny(filepath.Dir(link), v.write) })
}

func (v *view) addLinks(r route) {
	for _, link := range r.links {
		v.links[link] = true
	}
}

// show lets the program read the end of a route, if that exists.
func (v *view) show(r route, why origin) {
	info, err := os.Stat(r.real)
	if err != nil || withinAny(r.real, v.hidden) || withinAny(r.real, []string{"/proc", "/dev"}) && !within(r.real, "/dev/shm") {
		return
	}
	v.addLinks(r)
	if _, m := v.at(r.real); !m.isMachines() && r.real != "/" {
		v.mounts[r.real] = mount{kind: readable, origin: why, isDir: info.IsDir()}
	}
}

// own gives the program one of its private folders.
func (v *view) own(path, source string) {
	v.mounts[path] = mount{kind: writable, isDir: true, source: source}
}

// at returns the mount that a path is in.
func (v *view) at(path string) (string, mount) {
	for {
		if m, ok := v.mounts[path]; ok {
			return path, m
		}
		path = filepath.Dir(path)
	}
}

func (v *view) programPaths() (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if v.mounts[path].origin == fromProgram && !withinAny(path, paths) {
			paths = append(paths, path)
		}
	}
	return paths
}
