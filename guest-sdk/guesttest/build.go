package guesttest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
)

// source is the folder of the package under test, noted before a test can leave it.
var source, _ = os.Getwd()

// built returns the package's module.
var built = sync.OnceValues(func() ([]byte, error) {
	home, err := os.MkdirTemp("", "guesttest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	shareCache(home)
	path := filepath.Join(home, "guest.wasm")
	cmd := exec.Command("mcprt", "build", "--output", path, source)
	cmd.Dir = home
	cmd.Env = append(cmd.Environ(), "MCPRT_HOME="+home) // Go needs the rest
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("mcprt build: %w\n%s", err, out)
	}
	module, err := os.ReadFile(path)
	if err == nil {
		forgetEarlier(digest(module))
	}
	return module, err
})

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// cache returns the folder that keeps machine code between runs, or "". Others may
// write to the temporary folder, so one that is not this user's alone is not used.
func cache() string {
	dir := filepath.Join(os.TempDir(), "mcprt-guesttest-"+strconv.Itoa(os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // it may be there already
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !isPrivate(info) {
		return ""
	}
	return dir
}

// shareCache has a home use the cache. If that fails, mcprt only compiles again.
func shareCache(home string) {
	if cache() != "" && os.Mkdir(filepath.Join(home, "cache"), 0o700) == nil {
		_ = os.Symlink(cache(), filepath.Join(home, "cache", "guests"))
	}
}

// forgetEarlier removes the machine code of the package's last module, so that
// the cache does not grow with every edit.
func forgetEarlier(current string) {
	if cache() == "" {
		return
	}
	note := filepath.Join(cache(), "last-"+digest([]byte(source)))
	if last, _ := os.ReadFile(note); len(last) == len(current) && string(last) != current {
		_ = os.RemoveAll(filepath.Join(cache(), string(last)))
	}
	_ = os.WriteFile(note, []byte(current), 0o600)
}
