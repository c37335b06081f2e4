package importer

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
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
	t.subject.command = t.allExpanded(words)
	d.Env = t.texts(f.table("env"))
	t.ownEnv = d.Env
	d.Command = t.text(words[0])
	for i, arg := range words[1:] {
		t.inShellLine = launch.IsShellLine(words[0], words[1:i+1])
		d.Args = append(d.Args, t.argument(arg))
	}
	t.inShellLine = false

	for name, value := range d.Env {
		if t.client == vsCode && strings.EqualFold(name, "PATH") { // VS Code adds to its own
			separator := ":"
			if t.OS == "windows" {
				separator = ";"
			}
			d.Env[name] = "${PATH}" + separator + value
		}
	}
	t.folder(f.text("cwd", "workingdirectory"))
	t.ownEnv = nil
	passed, _ := get(f, variableNames, "envvars")
	for _, name := range passed {
		if _, given := d.Env[name]; !given {
			d.Env[name] = t.reference(name, ":-") // Codex passes on those that are set
		}
	}
	if path := f.text("envfile"); path != "" {
		t.envFile(path)
	}
	t.inherit()
	t.lifetime()
}

func (t *translator) argument(arg string) string {
	text := t.text(arg)
	if _, inHome := files.CutHome(arg); !inHome || t.inShellLine {
		return text
	} else if t.client == vsCode {
		return t.home() + text[1:]
	}
	t.note("a ~ in its args is passed on as it is; to have mcprt expand it, write %s", t.home())
	return text
}

const holdsState = "such a server holds state"

// lifetime turns on keep_alive for a server that needs it: a client keeps every server running.
func (t *translator) lifetime() {
	d := &t.draft
	known := launch.HoldsState(d.Command, d.Args)
	d.KeepAlive = t.from.bool("keepalive", known)
	d.NoKeepAlive = known && !d.KeepAlive
	if known && d.KeepAlive {
		t.note(holdsState + ", so keep_alive is on: it runs on between calls, until mcprt daemon stop")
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
	var names []string
	for item := range rawjson.Elements(value) {
		if rawjson.IsObject(item) {
			item = object(item).Get("name")
		}
		names = append(names, rawjson.Text(item))
	}
	return names, value[0] == '[' && !slices.Contains(names, "")
}

// envFile passes on the variables that a file names. Their values stay in the file.
func (t *translator) envFile(path string) {
	dir := cmp.Or(t.root(), t.WorkDir)
	path = strings.NewReplacer("${workspaceFolder}", dir, "${workspaceRoot}", dir, "${userHome}", t.UserHome, "${/}", "/", "${pathSeparator}", "/").Replace(path)
	if rest, ok := files.CutHome(path); ok {
		path = filepath.Join(t.UserHome, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, err := files.Read(path, bytesize.MiB)
	if err == nil {
		data, err = textfile.Decode(data)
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
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !config.IsVariableName(name) {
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
