package launch

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

const (
	// statefulTopics are words in the names of servers that keep a browser, an
	// interpreter, a terminal or a debugger open from one call to the next.
	statefulTopics = `playwright puppeteer devtools selenium webdriver browser browserbase stagehand appium
		chrome chromium firefox safari camoufox patchright
		repl interpreter jupyter ipython terminal tmux pty debugger gdb lldb pdb`
	// statefulNames are the names of such servers that count even without "mcp". Separators are left out.
	statefulNames = "browsermcp browseruse desktopcommander sequentialthinking"
)

// HoldsState reports whether a command line starts a server of a kind that keeps state in
// its process. It goes by the name of the package, the image, the program or the script's folder.
func HoldsState(command string, args []string) bool {
	line := words(command, args)
	named := false // an earlier word named a server, so a path is now that server's data
	for i, word := range line {
		if flag, value, found := strings.Cut(word, "="); found && wordlist.Has("--package --from", flag) {
			word = value
		} else if strings.HasPrefix(word, "-") || found && !strings.HasPrefix(value, "=") && !strings.ContainsAny(flag, "<>~") {
			continue // a flag or a variable, and not a version as in name==1.0
		}
		if named && (IsAnchored(word) || IsDotted(word)) || i > 0 && wordlist.Has("-v --volume --name", line[i-1]) {
			continue
		}
		if programName(word) == "playwright" && slices.ContainsFunc(line[i+1:], mentionsMCP) && !named {
			return true // as in: playwright run-test-mcp-server
		}
		// A name may take two segments, as @playwright/mcp does.
		segments := strings.Split(strings.ToLower(word), "/")
		for at := range segments {
			if isStatefulName(segments[max(at-1, 0) : at+1]) {
				return true
			}
		}
		named = named || mentionsMCP(word) && !wordlist.Has("--directory --project --prefix", line[max(i-1, 0)])
	}
	return false
}

func mentionsMCP(word string) bool {
	word = strings.ToLower(word)
	return strings.Contains(word, "mcp") || strings.Contains(word, "modelcontextprotocol")
}

func isStatefulName(segments []string) bool {
	parts := strings.FieldsFunc(strings.Join(segments, "/"), func(r rune) bool { return !unicode.IsLetter(r) })
	joined := strings.Join(parts, "")
	return anyOf(statefulTopics, parts) && anyOf("mcp modelcontextprotocol", parts) ||
		slices.ContainsFunc(strings.Fields(statefulNames), func(name string) bool { return strings.Contains(joined, name) })
}
