package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/diskcache"
)

// retryAfter is how long a failed download stands for later ones.
const retryAfter = 5 * time.Minute

// A failure is the home's last download, which failed.
type failure struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// Setup is the [npmClient.setup] that failed. With another, the download is tried again at once.
	Setup   string `json:"setup"`
	Message string `json:"message"`
}

const failureVersion = 1

// Fetch is [Load], except that it first installs a missing engine with npm. It calls notify
// before npm runs. Of the processes that share a home, one downloads and the others wait.
func Fetch(ctx context.Context, home string, env []string, notify func(text string)) ([]byte, error) {
	if wasm, err := Load(home); !errors.Is(err, errAbsent) {
		return wasm, err
	}
	npm, err := findNPM(env)
	if err != nil {
		return nil, notFetched(err.Error()).WithHint("install Node.js, use a release of mcprt, or %s", withoutNPM)
	}
	lock := flock.New(filepath.Join(home, "engine.lock"))
	err = files.MkdirAll(home, files.Private)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond) // the holder's download has a time limit
	}
	if ctx.Err() != nil && err != nil {
		return nil, fault.Interrupted(ctx)
	} else if err != nil {
		return nil, notFetched("it cannot be saved: "+err.Error()).WithHint("make %s writable", home)
	}
	defer lock.Close()
	if wasm, err := Load(home); !errors.Is(err, errAbsent) {
		return wasm, err
	}

	record := diskcache.At[failure](filepath.Join(home, "cache"), "engine-failure")
	if last, _ := record.Load(); last.Version == failureVersion && last.Setup == npm.setup() && time.Since(last.Time).Abs() < retryAfter {
		return nil, notFetched("a moment ago " + last.Message)
	}
	notify("this build has no script engine, so npm is downloading " + Package + " into " + filepath.Dir(Path(home)))
	wasm, _, err := npm.download(ctx)
	if err == nil {
		err = Install(home, wasm)
	}
	switch {
	case err == nil:
		record.Delete()
		return wasm, nil
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	}
	record.Store(failure{failureVersion, time.Now(), npm.setup(), err.Error()})
	return nil, notFetched(err.Error())
}

func notFetched(reason string) *fault.Error {
	return fault.New(fault.Config, "%w, and %s", errAbsent, reason).
		WithCommand("check npm's registry and proxy settings; to try again, ", "engine install", "")
}

// setup returns a digest of what a user would change to mend a download: the program, the
// user's .npmrc, and the variables of npm and of the network.
func (n npmClient) setup() string {
	parts := slices.DeleteFunc(slices.Clone(n.env), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return !strings.HasPrefix(name, "NPM_") && !strings.HasSuffix(name, "_PROXY") && name != "NODE_EXTRA_CA_CERTS"
	})
	userHome, _ := os.UserHomeDir() // a user need not have one
	for _, path := range []string{n.path, filepath.Join(userHome, ".npmrc")} {
		if info, err := os.Stat(path); err == nil {
			parts = append(parts, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, parts)))
}
