package daemon

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// processVariables are read by the HTTP transport and by Go's own packages, for a whole process at once. The
// daemon can serve only a caller who has the same values.
const processVariables = "HOME USERPROFILE GODEBUG " + network.ProxyVariables + " " + network.AuthorityVariables

// systemVariables are the other variables that a process needs. They change no result.
const systemVariables = "USER TZ TMPDIR TEMP TMP SYSTEMROOT PATHEXT"

// processVariable returns a value that means the same in any working directory.
func processVariable(name string) string {
	value := os.Getenv(name)
	switch {
	case slices.Contains(strings.Fields(network.ProxyVariables), name):
		return cmp.Or(value, os.Getenv(strings.ToLower(name)))
	case namesAuthorities(name):
		paths := filepath.SplitList(value)
		for i, path := range paths {
			if absolute, err := filepath.Abs(path); err == nil {
				paths[i] = absolute
			}
		}
		return strings.Join(paths, string(filepath.ListSeparator))
	}
	return value
}

func namesAuthorities(name string) bool {
	return slices.Contains(strings.Fields(network.AuthorityVariables), name)
}

// settings returns, by name, a digest of each thing that a request cannot change.
func settings() map[string]string {
	all := map[string]string{}
	for name := range strings.FieldsSeq(processVariables) {
		value := processVariable(name)
		if value == "" {
			continue
		}
		if namesAuthorities(name) { // a process reads its authorities once
			for _, path := range filepath.SplitList(value) {
				value += stampOf(path)
			}
		}
		all[name] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(value))) // a proxy's address may hold a password
	}
	if account, err := user.Current(); err == nil { // it goes in the audit log
		all["user name"] = account.Username
	}
	return all
}

// environment is what a daemon starts with. It outlives the shell that started it,
// and so gets none of that shell's tokens, apart from those for its database.
func environment(home string) []string {
	env := []string{"MCPRT_HOME=" + home}
	for name := range strings.FieldsSeq(processVariables + " " + systemVariables) {
		if value := processVariable(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	storage, _ := config.LoadStorage(home, "") // the daemon reports a mistake
	return append(env, storage.Variables(os.Environ())...)
}

// storageOf returns a digest of where a process with this config and environment would keep its data.
func storageOf(home, extra string, environ []string) string {
	storage, err := config.LoadStorage(home, extra)
	if storage.Database == "" && err == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %t", storage, storage.Variables(environ), err == nil)))
}

// stampOf is the same in two processes if path leads both to one version of one file.
// It does not open the file.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano())
}
