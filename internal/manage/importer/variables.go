package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An input is a value that VS Code asks for.
type input struct {
	fallback string
	password bool
}

func inputs(value json.RawMessage) map[string]input {
	byID := map[string]input{}
	for item := range rawjson.Elements(value) {
		f := object(item)
		byID[rawjson.Text(f.Get("id"))] = input{rawjson.Text(f.Get("default")), string(f.Get("password")) == "true"}
	}
	return byID
}

var bracedVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}]*\}`) })

// replaceVariables replaces each ${...} with what replace returns for the text inside the braces.
func replaceVariables(text string, replace func(inside string) string) string {
	return bracedVariable().ReplaceAllStringFunc(text, func(match string) string { return replace(match[len("${") : len(match)-len("}")]) })
}

// text translates a value from the client's syntax for variables to mcprt's.
func (t *translator) text(text string) string {
	text = t.withBraces(text)
	if t.client.braceStyle {
		return t.substitute(text, opencodeVariable(), t.opencodeValue)
	} else if t.client.shellStyle || t.client.editorStyle {
		return t.substitute(text, bracedVariable(), t.variable)
	}
	return config.Escape(text)
}

// isOwn reports whether the text at hand is part of the command line, and the entry's env sets the variable.
func (t *translator) isOwn(name string) bool {
	_, own := t.ownEnv[name]
	return own && !isAlwaysPassed(name)
}

// bareVariable matches $NAME and %NAME%.
var bareVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$[A-Za-z_]\w*|%[A-Za-z_]\w{2,}%`) })

// withBraces writes the $NAME and %NAME% that the client expands as ${NAME}, and adds a note for any that it does not expand.
func (t *translator) withBraces(text string) string {
	var done strings.Builder
	from := 0
	for _, at := range bareVariable().FindAllStringIndex(text, -1) {
		written := text[at[0]:at[1]]
		name := strings.Trim(written, "$%")
		_, set := t.LookupEnv(name)
		// Anything else may be part of a password, which no note may show.
		isPlain := name == strings.ToUpper(name) && (at[0] == 0 || !isWordCharacter(rune(text[at[0]-1])))
		switch expands := t.client.bareStyle && (written[0] == '$' || t.OS == "windows"); {
		case t.isOwn(name) && t.inShellLine: // the shell expands it
		case expands && (set || isPlain):
			done.WriteString(text[from:at[0]] + "${" + name + "}")
			from = at[1]
		case expands:
			t.note("it has a $ or a %% before a word that is no variable here, and stays as text; for a variable, write ${NAME}")
		case isPlain && !t.inShellLine:
			t.note("%s stays as text; to have mcprt expand it, write ${%s}", written, name)
		}
	}
	return done.String() + text[from:]
}

// substitute translates what is inside the braces of each match of syntax, and escapes the rest of text.
func (t *translator) substitute(text string, syntax *regexp.Regexp, translate func(inside string) (value string, isVariable bool)) string {
	var done, literal strings.Builder
	from := 0
	for _, at := range syntax.FindAllStringIndex(text, -1) {
		literal.WriteString(text[from:at[0]])
		from = at[1]
		_, inside, _ := strings.Cut(text[at[0]:at[1]-len("}")], "{")
		value, isVariable := translate(inside)
		if !isVariable {
			literal.WriteString(value)
			continue
		}
		if strings.HasSuffix(literal.String(), "$") {
			t.fail("it has a $ right before a variable, which mcprt would read as an escape")
		}
		done.WriteString(config.Escape(literal.String()) + value)
		literal.Reset()
	}
	return done.String() + config.Escape(literal.String()+text[from:])
}

func (t *translator) texts(table map[string]string) map[string]string {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		table[name] = t.text(table[name])
	}
	return table
}

// editorState names the variables whose values only an open editor has.
var editorState = strings.Fields(`file fileBasename fileBasenameNoExtension fileDirname fileDirnameBasename fileExtname
	fileWorkspaceFolder relativeFile relativeFileDirname lineNumber columnNumber selectedText execPath`)

// variable translates what is inside ${...}, to a placeholder or else to plain text.
func (t *translator) variable(inside string) (value string, isVariable bool) {
	name, fallback := inside, ""
	if at := strings.Index(inside, ":-"); at >= 0 {
		name, fallback = inside[:at], inside[at:]
	}
	kind, argument, hasKind := strings.Cut(name, ":")
	switch root := t.root(); {
	case t.isOpenFolder(name) && root != "":
		return root, false
	case t.isOpenFolder(name):
		t.note("${%s} is now ${workdir}, the folder that you call it from", name)
		return workDir, true
	case name == "extensionPath" && t.client == gemini:
		return filepath.Dir(t.file.Path), false
	case name == "workspaceFolderBasename" && root != "":
		return filepath.Base(root), false
	case name == "userHome":
		return t.home(), true
	case name == "/" || name == "pathSeparator":
		return string(filepath.Separator), false
	case kind == "env" && config.IsVariableName(argument):
		return t.reference(argument, fallback), true
	case kind == "input" && hasKind:
		return t.standIn("${"+inside+"}", argument, t.inputs[argument]), true
	case kind == "file" && hasKind:
		return t.fileStandIn("${"+inside+"}", argument), true
	case hasKind && slices.Contains([]string{"env", "config", "command", "workspaceFolder"}, kind),
		name == "workspaceFolderBasename", slices.Contains(editorState, name):
		return t.standIn("${"+inside+"}", cmp.Or(argument, name), input{}), true
	case config.IsVariableName(name) && (t.client.shellStyle || t.file.guessed):
		return t.reference(name, fallback), true
	case t.isOwn(name): // the program expands it, as mcp-remote does
	case config.IsVariableName(name):
		t.note("%s does not expand ${%s}, so it stays as text; to expand it, remove the first $", t.client.name, name)
	case hasKind && config.IsVariableName(kind):
		t.note("mcprt does not know ${%s:...}, so it stays as text; put a variable in its place, as ${NAME}", kind)
	}
	return "${" + inside + "}", false
}

var opencodeVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{(?:env|file):(?:\{env:[^}]+\}|[^}])+\}`) })

// opencodeValue translates what is inside {env:NAME} or {file:PATH}.
func (t *translator) opencodeValue(inside string) (value string, isVariable bool) {
	kind, argument, _ := strings.Cut(inside, ":")
	switch {
	case kind == "file":
		return t.fileStandIn("{"+inside+"}", argument), true
	case argument == "PWD":
		return t.variable("env:PWD")
	}
	return t.reference(argument, ""), true
}

// fileStandIn returns a placeholder for the content of a file. The file is not opened.
func (t *translator) fileStandIn(written, path string) string {
	placeholder := t.standIn(written, path, input{})
	if !launch.IsAnchored(path) && !strings.HasPrefix(path, "{") {
		path = t.short(filepath.Join(filepath.Dir(t.file.Path), path))
	}
	t.note("mcprt reads no value from a file, so set %s to the content of %s", t.standIns[written], quote(path))
	return placeholder
}

func (t *translator) home() string {
	if t.OS == "windows" {
		return "${USERPROFILE}"
	}
	return "${HOME}"
}

// isOpenFolder reports whether a variable stands for the folder that the client has open.
func (t *translator) isOpenFolder(name string) bool {
	return slices.Contains([]string{"workspaceFolder", "workspaceRoot", "workspacePath", "cwd", "env:PWD"}, name) ||
		name == "PWD" && t.client.shellStyle || name == "CLAUDE_PROJECT_DIR" && t.client == claudeCode
}

// root returns what ${workspaceFolder} stands for, or "" if that changes with the folder.
func (t *translator) root() string {
	if t.workspace == "" && t.file.Foreign {
		return filepath.Dir(t.file.Path)
	}
	return t.workspace
}

// reference returns a placeholder. fallback is "", or starts with ":-".
func (t *translator) reference(name, fallback string) string {
	if !config.IsVariableName(name) { // it is not echoed, since it may be the token itself
		t.fail("it has something other than a name where a variable is expected")
		return ""
	} else if name == "workdir" {
		t.fail("it reads a variable named workdir, which mcprt keeps for the caller's folder")
	}
	if t.isOwn(name) { // mcprt takes it from the entry's env, so the user need not set it
		if _, set := t.LookupEnv(name); set && !strings.Contains(t.ownEnv[name], name) {
			t.note("%s in its command line is now the value in its env, and not yours; for yours, rename one of the two", name)
		}
		return "${" + name + fallback + "}"
	}
	if _, set := t.rules.env[name]; set {
		t.note("%s's settings give %s a value, which is not copied; export it, or write it in the entry", t.client.title(), name)
	}
	t.variables[name] = t.variables[name] || fallback == ""
	return "${" + name + fallback + "}"
}

// standIn returns a placeholder for a value that the client supplies. Its name has the
// server's in it, so that an id such as "token" or "path" cannot match an unrelated variable.
func (t *translator) standIn(written, id string, in input) string {
	name, known := t.standIns[written]
	if !known {
		server, id := upperWords(t.name), upperWords(id)
		name = strings.Trim("MCP_"+server+"_"+strings.TrimPrefix(id, server+"_"), "_")
		if _, taken := t.variables[name]; taken {
			name += "_" + strings.ToUpper(shortHash(strings.Trim(written, "${}")))
		}
		t.standIns[written] = name
		if in.password {
			t.draft.Secrets = append(t.draft.Secrets, name)
		}
		t.note("%s is now the variable %s", quote(written), name)
	}
	if in.fallback == "" || in.password || strings.ContainsAny(in.fallback, "{}") {
		return t.reference(name, "")
	}
	return t.reference(name, ":-"+in.fallback)
}

func upperWords(text string) string {
	return strings.ToUpper(strings.ReplaceAll(plainName(text), "-", "_"))
}

func isWordCharacter(r rune) bool {
	return '0' <= r && r <= '9' || r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// withDefaults returns translated text as it might be once expanded, for a check of its form.
func withDefaults(text string) string {
	return replaceVariables(text, func(inside string) string {
		_, fallback, _ := strings.Cut(inside, ":-")
		return cmp.Or(fallback, "1")
	})
}
