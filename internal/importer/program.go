package importer

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/bytesize"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/internal/textfile"
)

// program translates a server that runs on this machine.
func (t *translator) program(command string) {
	f, d := t.from, &t.draft
	words := append([]string{command}, f.texts("args")...)
	if line := strings.Fields(command); len(words) == 1 && len(line) > 1 && !strings.ContainsAny(line[0], `/\$`) && !strings.ContainsAny(command, `"'`) {
		words = line // Cursor takes a whole line
	}
	if isGateway(words) {
		t.skipped = "it is mcprt itself"
		return
	}
	t.folder(f.text("cwd", "workingdirectory"), words)
	d.Command = t.text(words[0])
	for _, arg := range words[1:] {
		d.Args = append(d.Args, t.text(arg))
	}

	d.Env = t.texts(f.table("env"))
	passed, _ := get(f, variableNames, "envvars")
	for _, name := range passed {
		if _, given := d.Env[name]; !given {
			d.Env[name] = t.reference(name, ":-") // Codex passes on those that are set
		}
	}
	if path := f.text("envfile"); path != "" {
		t.envFile(path)
	}
}

// isGateway finds "mcprt serve", behind a shell or a launcher too.
func isGateway(words []string) bool {
	words = strings.FieldsFunc(strings.ToLower(strings.Join(words, " ")), func(r rune) bool { return strings.ContainsRune(` "';`, r) })
	for i, word := range words {
		name, _, _ := strings.Cut(word[strings.LastIndexAny(word, `/\`)+1:], "@")
		// Only flags may come between, or it is a folder of that name.
		if rest := words[i+1:]; (name == "mcprt" || name == "mcprt.exe") && len(rest) > 0 && (rest[0] == "serve" || rest[0][0] == '-') {
			return slices.Contains(rest, "serve")
		}
	}
	return false
}

// variableNames reads a list of names, each of which may be an object with a name.
func variableNames(value json.RawMessage) ([]string, bool) {
	items, ok := elements(value)
	var names []string
	for _, item := range items {
		if rawjson.IsObject(item) {
			item = object(item).Get("name")
		}
		names = append(names, rawjson.Text(item))
	}
	return names, ok && !slices.Contains(names, "")
}

// folder sets where the program runs, so that its relative paths mean what they did.
func (t *translator) folder(cwd string, words []string) {
	d, base := &t.draft, t.base(cwd, words)
	switch {
	case cwd == "" && base != "":
		d.Cwd = escape(base)
		t.cwdImplied = !slices.ContainsFunc(words, func(word string) bool { return isRelative(word) || isIn(base, word) })
	case cwd == "":
		if slices.ContainsFunc(words, isRelative) {
			t.note("its relative paths start wherever mcprt runs; to fix where, set cwd")
		}
	case cwd == "${workspaceFolder}" && t.root() == "", cwd == "." && base == "":
	default:
		d.Cwd = "." // so that ${workspaceFolder} is not taken for it
		if d.Cwd = t.text(cwd); isAnchored(d.Cwd) {
			d.Cwd = strings.TrimSuffix(d.Cwd, "/.")
		} else if base != "" {
			d.Cwd = filepath.Join(escape(base), d.Cwd)
		} else {
			d.Cwd = t.reference("PWD", "") + "/" + d.Cwd
		}
	}
}

// base returns the folder in which the client would start, or "" if that is wherever
// the user is. A file that belongs to no folder may still name things beside it.
func (t *translator) base(cwd string, words []string) string {
	if t.workspace != "" {
		return t.workspace
	}
	if cwd != "" {
		words = []string{cwd}
	} else if !strings.ContainsAny(words[0], `/\`) {
		words = words[1:] // it is looked up in PATH
	}
	dirs := []string{filepath.Dir(t.file.Path)}
	if t.file.Foreign {
		dirs = append(dirs, t.WorkDir)
	}
	for _, dir := range dirs {
		if slices.ContainsFunc(words, func(word string) bool {
			return isIn(dir, word) && (t.file.Foreign || filepath.Base(word) != word && word != "./")
		}) {
			return dir
		}
	}
	if t.file.Foreign && (cwd != "" || slices.ContainsFunc(words, isRelative)) {
		return dirs[0]
	}
	return ""
}

func isIn(dir, word string) bool {
	return word != "" && !isAnchored(word) && exists(filepath.Join(dir, word))
}

func isRelative(word string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(word, `\`, "/"), "/")
	return first == "." || first == ".."
}

// isAnchored reports whether a path, from any system, does not depend on the current folder.
func isAnchored(path string) bool {
	return path != "" && strings.IndexByte(`/\~$`, path[0]) >= 0 || len(path) > 1 && path[1] == ':'
}

// envFile passes on the variables that a file names. Their values stay in the file.
func (t *translator) envFile(path string) {
	dir := t.root()
	if dir == "" {
		dir = t.WorkDir
	}
	path = strings.NewReplacer("${workspaceFolder}", dir, "${workspaceRoot}", dir, "${userHome}", t.UserHome, "${/}", "/", "${pathSeparator}", "/").Replace(path)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(t.UserHome, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, err := files.Read(path, bytesize.MiB)
	if err == nil {
		data, _, err = textfile.Decode(data)
	}
	if err != nil {
		t.note("not carried over: its envFile, since %s cannot be read; add its variables to env", t.short(path))
		return
	}
	for _, name := range assignedNames(string(data)) {
		if _, given := t.draft.Env[name]; !given {
			t.draft.Env[name] = t.reference(name, "")
		}
	}
	t.note("mcprt reads no envFile, so export the variables of %s", t.short(path))
}

// assignedNames returns the names in a .env file.
func assignedNames(text string) []string {
	var names []string
	open := "" // the quote of a value that goes on, and whose lines must not pass for names
	for line := range strings.Lines(text) {
		if open != "" {
			if strings.Contains(line, open) {
				open = ""
			}
			continue
		}
		name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !found || !isVariableName(name) {
			continue
		}
		if value != "" && strings.ContainsAny(value[:1], "\"'`") && !strings.Contains(value[1:], value[:1]) {
			open = value[:1]
		}
		if len(name) < 20 || strings.Trim(value, "=") != "" || name == strings.ToUpper(name) { // or else it is the end of some base64
			names = append(names, name)
		}
	}
	return names
}
