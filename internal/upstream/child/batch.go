package child

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

func isBatchFile(path string) bool {
	ending := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". "))) // Windows drops those from a name
	return ending == ".cmd" || ending == ".bat"
}

var (
	plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w@#$*+./:?\\-]+$`) })
	// A program halves the backslashes before a quote.
	beforeQuote = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\\+)("|$)`) })
	// A doubled quote keeps cmd.exe within the quotes, where only a percent sign is special. That sign has
	// no escape. An empty part of the variable CD follows it, so that it cannot begin a variable's name.
	inQuotes = strings.NewReplacer(`"`, `""`, "%", "%%cd:~,%")
)

// batchLine returns the command line that has cmd.exe run a batch file with these arguments.
func batchLine(path string, args []string) (string, error) {
	words := []string{`"` + inQuotes.Replace(filepath.FromSlash(path)) + `"`}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", fmt.Errorf("argument %d has a line break, which the batch file %s cannot be given", i+1, path)
		}
		if !plainWord().MatchString(arg) {
			arg = `"` + inQuotes.Replace(beforeQuote().ReplaceAllString(arg, "$1$1$2")) + `"`
		}
		words = append(words, arg)
	}
	// No AutoRun command, parts of variables on, !NAME! off, and only the outer quotes removed.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}
