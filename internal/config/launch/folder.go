package launch

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/wordlist"
)

const (
	codeEndings = ".py .js .mjs .cjs .ts .mts .sh .ps1 .rb .php .go .jar .dll .csproj"
	dataEndings = ".db .sqlite .sqlite3 .duckdb .json .jsonl .yaml .yml .toml .env .csv .log .txt .md"
	// folderFlags make one of the folderTools change to another folder before it runs anything.
	folderFlags = "--directory --prefix --cwd --dir -C"
	folderTools = "uv uvx poetry npm pnpm yarn bun make go"
	// codeFlags are followed by code.
	codeFlags = "--from --project --with-editable --require --import -jar -cp --manifest-path source"
	// launchers are programs, and their verbs, that run what is named after them.
	launchers = "node npx bun bunx deno tsx python python3 py uv uvx pipx go run exec env sh bash cmd /c"
)

// RunsElsewhere reports whether a program's later arguments belong to another machine or a container.
func RunsElsewhere(command string) bool {
	return wordlist.Has("docker podman ssh kubectl wsl", programName(command))
}

// projectRunners maps a command that runs the project around it to the files that mark such a project.
var projectRunners = []struct{ programs, verbs, files string }{
	{"uv poetry pdm hatch rye pipenv pixi", "run", "pyproject.toml Pipfile pixi.toml .venv"},
	{"npm pnpm yarn bun", "run start exec", "package.json"},
	{"deno", "task", "deno.json deno.jsonc package.json"},
	{"cargo", "run", "Cargo.toml"},
	{"go", "run tool", "go.mod"},
	{"dotnet", "run", "*.csproj *.fsproj"},
	{"bundle", "exec", "Gemfile"},
	{"docker podman", "compose", "compose.y*ml docker-compose.y*ml"},
	{"make just mvn gradle mix docker-compose", "", "[Mm]akefile [Jj]ustfile pom.xml build.gradle* mix.exs *compose.y*ml"},
}

// localWords returns the words that are read in the folder where the line starts. These are
// the words before a flag that names another folder, and that flag's value.
func localWords(command string, args []string) (line []string, moved bool) {
	line = words(command, args)
	toolFlags := false // the flags here belong to one of the folderTools, and not to the server
	for i, word := range line {
		flag, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(line) {
			value = line[i+1]
		}
		if word == "cd" && i > 0 || toolFlags && wordlist.Has(folderFlags, flag) {
			return append(line[:i:i], "cd", value), true
		}
		toolFlags = wordlist.Has(folderTools, programName(word)) || toolFlags && (word == "run" || strings.HasPrefix(word, "-"))
	}
	return line, false
}

// paths returns what may be a relative path in a word: the word, a flag's value, or the
// first half of a volume or of script.py:app.
func paths(word string) []string {
	if strings.Contains(word, "://") {
		_, file, _ := strings.Cut(word, ":///") // as in sqlite:///./notes.db
		return slices.DeleteFunc([]string{file}, func(file string) bool { return !IsDotted(file) })
	}
	candidates := []string{word}
	if _, value, found := strings.Cut(word, "="); found {
		candidates = []string{value}
	}
	if before, _, found := strings.Cut(candidates[0], ":"); found && len(before) != 1 || before == "." {
		candidates = append(candidates, before)
	}
	return slices.DeleteFunc(candidates, func(text string) bool { return text == "" || text[0] == '-' || text[0] == '@' || IsAnchored(text) })
}

// looksRelative reports whether a word is a relative path by its form alone.
func looksRelative(word, endings string) bool {
	return slices.ContainsFunc(paths(word), func(text string) bool {
		return IsDotted(text) || wordlist.Has(endings, path.Ext(text)) && !strings.ContainsAny(text, " *")
	})
}

func isRelativeProgram(command string) bool {
	return strings.Contains(command, "/") && !IsAnchored(command)
}

// HasRelativePath reports whether a command line has a relative path, whether or not that exists.
func HasRelativePath(command string, args []string) bool {
	line, _ := localWords(command, args)
	endings := codeEndings + " " + dataEndings
	if RunsElsewhere(command) {
		endings = ""
	}
	return isRelativeProgram(line[0]) || slices.ContainsFunc(line[1:], func(word string) bool { return looksRelative(word, endings) })
}

// RunsRelativeCode reports whether the program of a command line is itself named by a
// relative path, or is the project that the line starts in.
func RunsRelativeCode(command string, args []string) bool {
	line, moved := localWords(command, args)
	namesAnotherPlace := func(word string) bool { return IsAnchored(word) && !strings.EqualFold(word, "/c") }
	if isRelativeProgram(line[0]) || !moved && projectFiles(line) != "" && !slices.ContainsFunc(line[1:], namesAnotherPlace) {
		return true
	} else if RunsElsewhere(command) {
		return false
	}
	launching := true // no word so far has named the program
	for i, word := range line[1:] {
		launching = launching && (wordlist.Has(launchers, programName(line[i])) || wordlist.Has(launchers, line[i]) || i > 0 && strings.HasPrefix(line[i], "-"))
		flag, _, _ := strings.Cut(word, "=")
		isCode := launching && !strings.HasPrefix(word, "-") || anyOf(codeFlags+" cd", []string{line[i], flag}) || wordlist.Has(codeEndings, path.Ext(word))
		if isCode && looksRelative(word, codeEndings) {
			return true
		}
	}
	return false
}

// projectFiles returns the patterns of the files by which a line finds its project, or "".
func projectFiles(line []string) string {
	for i, word := range line[:min(len(line), 4)] { // a shell may come first
		for _, runner := range projectRunners {
			if wordlist.Has(runner.programs, programName(word)) && (runner.verbs == "" || anyOf(runner.verbs, line[i+1:])) {
				return runner.files
			}
		}
	}
	return ""
}

// FindsIn reports whether a command line that starts in dir names something there: a
// file, a Python module, an installed npm package, or the project that dir is part of.
func FindsIn(dir, command string, args []string) bool {
	line, moved := localWords(command, args)
	has := func(name string) bool { return files.Exists(filepath.Join(dir, name)) }
	if isRelativeProgram(line[0]) && has(line[0]) {
		return true
	} else if marks := projectFiles(line); marks != "" && !moved && inOrAbove(dir, func(dir string) bool { return hasAny(dir, marks) }) {
		return true
	}
	byNode := slices.ContainsFunc(line[:min(len(line), 4)], func(word string) bool { return wordlist.Has("npx bunx pnpm yarn", programName(word)) })
	for i, word := range line[1:] {
		if module, joined := strings.CutPrefix(word, "-m"); joined || line[i] == "-m" {
			if top, _, _ := strings.Cut(module, "."); top != "" && !IsAnchored(top) && (has(top) || has(top+".py")) {
				return true
			}
		}
		if slices.ContainsFunc(paths(word), func(text string) bool { return has(text) || has(text+".js") || has(text+".py") }) {
			return true
		}
		if byNode && filepath.IsLocal(word) && inOrAbove(dir, func(dir string) bool {
			return files.Exists(filepath.Join(dir, "node_modules", word)) || files.Exists(filepath.Join(dir, "node_modules/.bin", word))
		}) {
			return true
		}
	}
	return false
}

func inOrAbove(dir string, found func(dir string) bool) bool {
	return found(dir) || dir != filepath.Dir(dir) && inOrAbove(filepath.Dir(dir), found)
}

func hasAny(dir, patterns string) bool {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read has nothing to run
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
			matched, _ := path.Match(pattern, entry.Name()) // the patterns are valid
			return matched
		})
	})
}
