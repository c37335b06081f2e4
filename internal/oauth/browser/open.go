// Package browser sends the user to a page, and receives the redirect that
// brings them back.
package browser

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

// Open shows address in the first program of $BROWSER that starts, or else in
// the system's browser. It returns when that program or ctx ends, and leaves the
// program running: it may be the user's only browser window.
func Open(ctx context.Context, address string) error {
	const hint = "open the address yourself, or set BROWSER to a browser's command"
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return fault.New(fault.Usage, "refusing to open an address that is not HTTP").WithHint("give an http or https address")
	}
	for _, words := range commands(os.Getenv("BROWSER"), address) {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.SysProcAttr = detached()
		if child.KeepArguments(cmd) != nil || cmd.Start() != nil {
			continue
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case err := <-ended:
			if err != nil {
				return fault.New(fault.Config, "the browser command %s failed: %w", words[0], err).WithHint(hint)
			}
		case <-ctx.Done():
		}
		return nil
	}
	return fault.New(fault.Config, "found no browser to start").WithHint(hint)
}

// commands reads BROWSER as is usual: a list like PATH, of commands in which %s
// stands for the address. No shell acts on the address.
func commands(variable, address string) [][]string {
	var all [][]string
	for _, command := range filepath.SplitList(variable) {
		words := strings.Fields(command)
		if _, err := exec.LookPath(command); err == nil {
			words = []string{command} // a path with spaces
		}
		if len(words) == 0 {
			continue
		}
		if !slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, "%s") }) {
			words = append(words, "%s")
		}
		for i := 1; i < len(words); i++ {
			words[i] = strings.ReplaceAll(words[i], "%s", address)
		}
		all = append(all, words)
	}
	switch {
	case len(all) > 0:
		return all
	case runtime.GOOS == "darwin":
		return [][]string{{"open", address}}
	case runtime.GOOS == "windows":
		return [][]string{{"rundll32", "url.dll,FileProtocolHandler", address}}
	}
	return [][]string{{"xdg-open", address}, {"wslview", address}}
}
