package confine

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/wordlist"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

const (
	scriptEndings = ".py .js .mjs .cjs .ts .mts .sh .rb .php .jar .dll"
	// installedFolders are the parts of an installation, beside its bin, that its programs need.
	installedFolders = "bin lib lib64 libexec share ssl pyvenv.cfg"
	// Shared folders hold much besides a program that lies in them, so they are never opened for it.
	sharedFolders       = "/home /media /mnt /opt /root /run /srv /tmp /var /var/lib /var/tmp /dev/shm"
	sharedFoldersInHome = "bin Desktop Documents Downloads .cache .config .local .local/bin .local/share"
)

// interpreter matches the names of the programs that run the file that they are given.
var interpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(node|nodejs|bun|deno|tsx|(python|pypy)[0-9.]*t?|ruby|perl|php|java|dotnet|sh|bash|dash|zsh)$`)
})

// A program adds to a view the files that a command needs in order to run. It runs nothing.
type program struct {
	*view
	child.Command
	seen map[string]bool
}

func (p *program) find() {
	p.executable(trace(p.Path), false)
	for _, path := range p.spec.Needs {
		if p.mayOpen(path) {
			p.folder(trace(path))
		}
	}
	line := append([]string{p.Path}, p.Args...)
	if launch.IsShellLine(p.Path, p.Args) {
		line = strings.FieldsFunc(strings.Join(p.Args, " "), func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()", r) })
	}
	p.commandLine(line)
}

// commandLine follows the launchers at the start of a line to the code that they run. The words
// after that code are its data, and open nothing.
func (p *program) commandLine(line []string) {
	dir, runner := p.Dir, ""
	for i, word := range line {
		before, name := "", filepath.Base(word)
		if i > 0 {
			before = line[i-1]
		}
		path := word
		if !filepath.IsAbs(word) {
			path = filepath.Join(dir, word)
		}
		switch isKnown := interpreter().MatchString(name) || wordlist.Has("env exec npx npm pnpm yarn bunx uv uvx poetry", name); {
		case wordlist.Has("--directory --project --prefix cd", before):
			dir = path
			p.project(dir, runner)
		case before == "-m":
			module, _, _ := strings.Cut(word, ".")
			p.code(filepath.Join(dir, module))
			p.code(filepath.Join(dir, module+".py"))
			return
		case isKnown:
			runner = name
			p.named(word, dir)
		case strings.HasPrefix(word, "-"), strings.Contains(word, "="), word == "cd":
		case wordlist.Has("run start", word):
			p.project(dir, runner)
		case wordlist.Has(scriptEndings, filepath.Ext(word)) && isFile(path):
			p.script(path)
			if !wordlist.Has("--require --import --loader -r", before) {
				return
			}
		case i > 0 && strings.HasPrefix(before, "-") && !wordlist.Has("-y --yes -c -lc -u --", before): // a flag's value
		case interpreter().MatchString(runner):
			if isFile(filepath.Join(path, "package.json")) {
				path = filepath.Join(path, "package.json")
			}
			p.script(path)
			return
		default:
			p.named(word, dir)
			if runner == "npx" || runner == "bunx" {
				p.nodeModules(dir)
			}
			if word != "tsx" {
				return
			}
		}
	}
}

func (p *program) mayOpen(path string) bool {
	return filepath.IsAbs(path) && (p.spec.MayOpen == nil || p.spec.MayOpen(path))
}

// named adds the program that a word names, if there is one.
func (p *program) named(word, dir string) {
	if path, err := (child.Command{Path: word, Dir: dir, Env: p.Env}).Find(); err == nil {
		p.executable(trace(path), false)
	}
}

// project adds the folder of a command that runs the project in it, as uv run and npm start do.
func (p *program) project(dir, runner string) {
	if wordlist.Has("uv poetry npm pnpm yarn bun", runner) && (isFile(filepath.Join(dir, "pyproject.toml")) || isFile(filepath.Join(dir, "package.json"))) {
		p.code(dir)
		if python := filepath.Join(dir, ".venv/bin/python"); isFile(python) && p.mayOpen(dir) {
			p.executable(trace(python), false)
		}
	}
}

func (p *program) code(path string) {
	if p.mayOpen(path) {
		p.folder(trace(path))
	}
}

func (p *program) script(path string) {
	if p.mayOpen(path) && isFile(path) {
		p.executable(trace(path), false)
	}
}

// folder adds a folder or a file, unless it is shared or the program may have chosen it.
func (p *program) folder(r route) {
	if !p.isShared(r.real) && !p.mayBeForged(r) {
		p.show(r, fromProgram)
	}
}

func (p *program) isShared(dir string) bool {
	inHome, _ := filepath.Rel(p.userHome, dir) // it is "" if the user has no home
	return dir == "/" || within(p.userHome, dir) || wordlist.Has(sharedFolders, dir) || wordlist.Has(sharedFoldersInHome, inHome)
}

// executable adds a program or a script, the installation that it is part of, and its interpreter.
// mayBeForged is true if the path was read from a file that the program can write. Such a path,
// or a link that the program can change, is followed only to an installed interpreter.
func (p *program) executable(r route, mayBeForged bool) {
	dir, name := filepath.Dir(r.real), filepath.Base(r.real)
	isInstalled := wordlist.Has("bin shims", filepath.Base(dir)) && (interpreter().MatchString(name) || name == "env")
	if !isFile(r.real) || (mayBeForged || p.mayBeForged(r)) && !isInstalled && !withinAny(r.real, p.write) {
		return
	}
	p.show(r, fromProgram)
	for _, link := range r.links { // a venv's python is a link
		if prefix := filepath.Dir(filepath.Dir(link)); isFile(filepath.Join(prefix, "pyvenv.cfg")) {
			p.installation(prefix)
		}
	}
	if p.seen[r.real] {
		return
	}
	p.seen[r.real] = true

	switch outer, _, inModules := strings.Cut(r.real, "/node_modules/"); {
	case inModules:
		p.folder(trace(outer + "/node_modules"))
	case filepath.Base(dir) == "bin":
		p.installation(filepath.Dir(dir))
	case filepath.Base(dir) == "shims": // as of pyenv, rbenv and nodenv
		for part := range strings.FieldsSeq("shims bin libexec versions version plugins pyenv.d rbenv.d nodenv.d") {
			p.folder(trace(filepath.Join(filepath.Dir(dir), part)))
		}
	default:
		p.folder(trace(dir))
	}
	if name == "uvx" { // it runs the uv beside it
		p.folder(trace(filepath.Join(dir, "uv")))
	}
	if strings.HasPrefix(name, "python") && p.userHome != "" {
		for _, packages := range entries(filepath.Join(p.userHome, ".local/lib"), "python*") {
			p.folder(trace(packages))
		}
	}
	words := shebang(r.real)
	if wordlist.Has(".js .mjs .cjs .ts .mts .json", filepath.Ext(name)) || slices.Contains(words, "node") {
		p.nodeModules(dir)
	}
	for _, word := range words {
		if path, err := (child.Command{Path: word, Env: p.Env}).Find(); err == nil {
			p.executable(trace(path), withinAny(r.real, p.write))
		}
	}
}

// installation adds what belongs with prefix/bin, and the sources of a venv's editable packages.
func (p *program) installation(prefix string) {
	if p.isShared(prefix) || p.seen[prefix] {
		return
	}
	p.seen[prefix] = true
	for part := range strings.FieldsSeq(installedFolders) {
		p.folder(trace(filepath.Join(prefix, part)))
	}
	for line := range strings.Lines(textOf(filepath.Join(prefix, "pyvenv.cfg"))) {
		if base, ok := strings.CutPrefix(line, "home = "); ok {
			p.executable(trace(filepath.Join(strings.TrimSpace(base), "python3")), true)
		}
	}
	for _, lib := range entries(filepath.Join(prefix, "lib"), "python*") {
		for _, list := range entries(filepath.Join(lib, "site-packages"), "*.pth") {
			for line := range strings.Lines(textOf(list)) {
				if filepath.IsAbs(line) && !withinAny(trace(list).real, p.write) {
					p.folder(trace(strings.TrimSpace(line)))
				}
			}
		}
	}
}

// nodeModules adds what Node looks for in dir and above it.
func (p *program) nodeModules(dir string) {
	if dir == "" {
		return
	}
	for _, above := range upwards(dir) {
		p.folder(trace(filepath.Join(above, "node_modules")))
		p.folder(trace(filepath.Join(above, "package.json")))
	}
}

// shebang returns the interpreter on a script's first line, and the program that env is asked to run.
func shebang(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1024)) // what cannot be read names no interpreter
	text, isScript := strings.CutPrefix(string(start), "#!")
	first, rest, _ := strings.Cut(text, "\n")
	words := slices.DeleteFunc(strings.Fields(first), func(word string) bool { return word[0] == '-' || strings.Contains(word, "=") })
	if !isScript || len(words) == 0 {
		return nil
	}
	if quoted, ok := strings.CutPrefix(rest, "'''exec' "); ok { // as pip writes a path that is long or has spaces
		python, _, _ := strings.Cut(quoted, ` "$0"`)
		return []string{words[0], strings.Trim(python, `"'`)}
	}
	if filepath.Base(words[0]) == "env" {
		return words[:min(len(words), 2)]
	}
	return words[:1]
}

// textOf returns "" for a file that cannot be read.
func textOf(path string) string {
	if !isFile(path) {
		return ""
	}
	data, _ := files.Read(path, bytesize.MiB)
	return string(data)
}
