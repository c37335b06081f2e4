// Package launch judges a stdio server by its command line: whether the server holds
// state, and whether the line depends on the folder in which it starts. Nothing is run.
package launch

import (
	"path"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// words returns a command line in pieces, with forward slashes. An argument is kept
// whole, and one that a shell would read is split.
func words(command string, args []string) []string {
	all := []string{command}
	for i, arg := range args {
		if !IsShellLine(command, args[:i]) {
			all = append(all, arg)
			continue
		}
		all = append(all, strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()", r) })...)
	}
	for i, word := range all {
		all[i] = strings.ReplaceAll(word, `\`, "/")
	}
	return all
}

// IsShellLine reports whether a command line has a shell read its last arguments, as
// sh -c and cmd /c do.
func IsShellLine(command string, args []string) bool {
	const reach = 8 // the flag is near the start, and a line may be very long
	shell := false
	for _, word := range append([]string{command}, args[:min(len(args), reach)]...) {
		flag := strings.ToLower(word)
		if shell && (flag == "/c" || flag == "-command" || len(flag) <= 4 && strings.HasPrefix(flag, "-") && strings.HasSuffix(flag, "c")) {
			return true
		}
		shell = shell || wordlist.Has("sh bash zsh dash fish cmd powershell pwsh", programName(word))
	}
	return false
}

// programName returns a program's name without its folder, or the ending that Windows gives it.
func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	if ending := path.Ext(name); wordlist.Has(".exe .cmd .bat", ending) {
		return strings.TrimSuffix(name, ending)
	}
	return name
}

func anyOf(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return wordlist.Has(list, word) })
}

// IsAnchored reports whether a path, from any system, does not depend on the current folder.
func IsAnchored(path string) bool {
	return path != "" && strings.IndexByte(`/\~$%`, path[0]) >= 0 || len(path) > 1 && path[1] == ':'
}

// IsDotted reports whether a path starts with . or .. as a folder.
func IsDotted(path string) bool {
	first, _, _ := strings.Cut(strings.ReplaceAll(path, `\`, "/"), "/")
	return first == "." || first == ".."
}
