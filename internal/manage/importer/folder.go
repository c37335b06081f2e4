package importer

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/files"
)

// workDir is mcprt's placeholder for the caller's folder.
const workDir = "${workdir}"

// folder sets where the translated program runs, so that its relative paths mean what they
// did. No entry is left enabled if it names code in whichever folder it is called from.
func (t *translator) folder(cwd string) {
	d := &t.draft
	cwd = t.text(cwd)
	switch base := t.base(cwd); {
	case launch.IsAnchored(cwd):
		d.Cwd = strings.TrimSuffix(cwd, "/.")
	case base != "":
		d.Cwd = filepath.Join(config.Escape(base), cwd)
		t.cwdImplied = cwd == "" && !t.hasRelativePath() && !launch.FindsIn(base, d.Command, d.Args)
		if t.workspace == "" {
			t.note("its relative paths are taken to start in %s; if they do not, change cwd", t.short(base))
		}
	case cwd != "":
		d.Cwd = strings.TrimSuffix(workDir+"/"+filepath.ToSlash(filepath.Clean(cwd)), "/.")
	default:
		t.withoutFolder()
	}

	switch follows := strings.HasPrefix(d.Cwd, workDir); {
	case t.runsCallersCode(follows):
		d.Disabled = true
		t.note("it is imported disabled, because it would run code from any folder that you call it from; write that code's own path, then remove enabled = false")
	case follows:
		t.note("it starts in the folder that you call it from, and a launcher such as npx or python -m loads code from there; to prevent that, remove cwd")
	}
}

// withoutFolder handles a program that will start in mcprt's empty folder.
func (t *translator) withoutFolder() {
	d := &t.draft
	if launch.RunsRelativeCode(d.Command, d.Args) {
		t.note("its command runs code from the folder in which it starts, and mcprt starts it in an empty one; set cwd to the folder that has the code")
		return
	}
	if t.client.followsFolder {
		t.keepCallersData()
		t.file.note(t.client.name + " starts these programs in the folder that is open, and mcprt in an empty one, except behind mcprt serve; " +
			`for a server that works on your current folder, set cwd = "${workdir}"`)
	}
	if t.hasRelativePath() {
		t.note("it has a relative path, and mcprt starts it in an empty folder; set cwd to the folder that is meant")
	}
}

// keepCallersData starts the entry's relative paths at the caller's folder. Its launcher
// never sees that folder, and so loads nothing from there.
func (t *translator) keepCallersData() {
	d := &t.draft
	for i, arg := range d.Args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined || !strings.HasPrefix(flag, "-") {
			flag, value = d.Args[max(i-1, 0)], arg
		}
		isHere := !launch.RunsElsewhere(d.Command) || slices.Contains([]string{"-v", "--volume", "--env-file"}, flag)
		if isHere && !launch.IsShellLine(d.Command, d.Args[:i]) {
			d.Args[i] = strings.TrimSuffix(arg, value) + t.fromWorkDir(value)
		}
	}
	for name, value := range d.Env {
		if !choosesCode(name) {
			d.Env[name] = t.fromWorkDir(value)
		}
	}
}

func (t *translator) fromWorkDir(text string) string {
	if !launch.IsDotted(text) && !strings.HasPrefix(text, ".:") { // the latter as in docker's -v .:/data
		return text
	}
	t.note("its relative paths now start at ${workdir}, the folder that you call it from")
	if strings.HasPrefix(text, "..") {
		return workDir + "/" + text
	}
	return workDir + text[1:]
}

// choosesCode reports whether a variable says where programs or modules are found.
func choosesCode(name string) bool {
	return slices.Contains([]string{"PATH", "PYTHONPATH", "NODE_PATH", "NODE_OPTIONS", "CLASSPATH", "RUBYLIB"}, strings.ToUpper(name))
}

func (t *translator) hasRelativePath() bool {
	d := &t.draft
	return launch.HasRelativePath(d.Command, d.Args) || launch.HasRelativePath("", slices.Collect(maps.Values(d.Env)))
}

// runsCallersCode reports whether the entry names code in the caller's folder. follows is
// true if the program starts there.
func (t *translator) runsCallersCode(follows bool) bool {
	// With the caller's folder as ".", the question is whether the code is at a relative path.
	d, line := &t.draft, []string{}
	for _, word := range append([]string{d.Command}, d.Args...) {
		switch {
		case follows || strings.Contains(word, workDir):
			word = strings.ReplaceAll(word, workDir, ".")
		case launch.HasRelativePath("", []string{word}), len(line) == 0 && strings.Contains(filepath.ToSlash(word), "/"):
			word = "/" + word // it is in another folder
		}
		line = append(line, word)
	}
	for name, value := range d.Env {
		if choosesCode(name) && strings.Contains(value, workDir) {
			return true
		}
	}
	mentionsIt := follows || strings.Contains(d.Command+strings.Join(d.Args, " "), workDir)
	return mentionsIt && launch.RunsRelativeCode(line[0], line[1:])
}

// base returns the folder in which the client would start, or "" if that is wherever
// the user is. A file that belongs to no folder may still name things beside it.
func (t *translator) base(cwd string) string {
	if t.workspace != "" {
		return t.workspace
	}
	command, args := t.draft.Command, t.draft.Args
	if cwd != "" {
		command, args = "", []string{cwd}
	}
	beside := filepath.Dir(t.file.Path)
	if !t.file.Foreign {
		// The user's own file is in the home or a folder of settings, where a bare name is found by chance.
		isThere := func(word string) bool {
			return strings.Contains(strings.TrimRight(filepath.ToSlash(word), "/"), "/") && !launch.IsAnchored(word) && files.Exists(filepath.Join(beside, word))
		}
		if isThere(command) || slices.ContainsFunc(args, isThere) {
			return beside
		}
		return ""
	}
	for _, dir := range []string{beside, t.WorkDir} {
		if launch.FindsIn(dir, command, args) {
			return dir
		}
	}
	if cwd != "" || t.hasRelativePath() {
		return beside
	}
	return ""
}
