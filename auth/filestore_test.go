package auth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
)

func TestTheFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	w := loggedIn(t, options{})
	for range 2 {
		for path, want := range map[string]os.FileMode{w.dir: 0o700, w.path(): 0o600} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
				t.Errorf("%s: %v, %v", path, info.Mode(), err)
			}
			check(t, os.Chmod(path, 0o755))
		}
		w.mustLogin()
	}
}

func TestAFileThatCannotBeUsedIsKept(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"mcp:a\": {\"access_token\": hush-hush}}": "auth.json:2: the file of logins is damaged",
		``:                           "damaged",
		`null`:                       "damaged",
		`["hush-hush"]`:              "damaged",
		`{"version":"hush-hush"}`:    "damaged",
		`{"version":2,"mcp:a":true}`: "upgrade mcprt",
	} {
		dir := t.TempDir()
		path, store := filepath.Join(dir, "auth.json"), auth.NewFileStore(dir)
		check(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := store.Load(t.Context(), "mcp:a")
		wantFault(t, err, fault.Config, path, want)
		wantNoSecret(t, []string{"hush-hush"}, err)
		wantFault(t, store.Save(t.Context(), "mcp:a", []byte("{}")), fault.Config, want)
		wantFault(t, store.Save(t.Context(), "mcp:a", nil), fault.Config, want)
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%q became %q", content, after)
		}
	}
}

func TestUnknownEntriesAndFieldsSurvive(t *testing.T) {
	w := loggedIn(t, options{})
	w.expireIn(-time.Second)
	edited := strings.Replace(w.file(), `"mcp:acme": {`, `"other": 9007199254740993, "mcp:acme": {"later": 1.10,`, 1)
	check(t, os.WriteFile(w.path(), []byte(edited), 0o600))
	w.token()
	w.mustLogin()
	for _, want := range []string{`"other": 9007199254740993`, `"later": 1.10`, `"version": 1`} {
		if strings.Count(w.file(), want) != 1 {
			t.Errorf("want one %s in %s", want, w.file())
		}
	}
}

func TestALinkedFileStaysLinked(t *testing.T) {
	w, home := loggedIn(t, options{}), t.TempDir()
	if err := os.Symlink(w.path(), filepath.Join(home, "auth.json")); err != nil {
		t.Skip(err)
	}
	check(t, auth.NewFileStore(home).Save(t.Context(), "mcp:acme", nil))
	wantFault(t, w.tokenError(), fault.NotEnabled)
}

func TestEveryVersionHasALaterTime(t *testing.T) {
	dir := t.TempDir()
	path, writer, reader := filepath.Join(dir, "auth.json"), auth.NewFileStore(dir), auth.NewFileStore(dir)
	check(t, writer.Save(t.Context(), "n", []byte("0")))
	last := time.Now().Add(time.Hour) // as if the clock stood still
	check(t, os.Chtimes(path, last, last))
	for n := 1; n < 10; n++ {
		check(t, writer.Save(t.Context(), "n", []byte(strconv.Itoa(n))))
		got, _ := reader.Load(t.Context(), "n")
		info, err := os.Stat(path)
		if check(t, err); string(got) != strconv.Itoa(n) || !info.ModTime().After(last) {
			t.Fatalf("version %d: read %s, written at %v", n, got, info.ModTime())
		}
		last = info.ModTime()
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	dir := t.TempDir()
	stores := []auth.Store{auth.NewFileStore(dir), auth.NewFileStore(dir)}
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			store, key := stores[i%2], strconv.Itoa(i%3)
			unlock, err := store.Lock(t.Context(), key)
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			text, _ := store.Load(t.Context(), key)
			n, _ := strconv.Atoi(string(text))
			_ = store.Save(t.Context(), key, []byte(strconv.Itoa(n+1)))
		})
	}
	writers.Wait()
	for _, key := range []string{"0", "1", "2"} {
		if got, err := stores[0].Load(t.Context(), key); string(got) != "4" {
			t.Errorf("%s counts %s, %v", key, got, err)
		}
	}
}

func TestTheWaitForALockCanBeCancelled(t *testing.T) {
	dir := t.TempDir()
	store := auth.NewFileStore(dir)
	unlock, err := store.Lock(t.Context(), "k")
	check(t, err)
	defer unlock()
	for _, waiter := range []auth.Store{store, auth.NewFileStore(dir)} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		_, err := waiter.Lock(ctx, "k")
		wantFault(t, err, fault.Cancelled)
	}
}

// writeForever saves entries whose length shows whether they are whole.
func writeForever(args []string) error {
	ctx, store := context.Background(), auth.NewFileStore(args[0])
	if _, err := store.Lock(ctx, "mcp:a"); err != nil {
		return err
	}
	for n := 1; ; n++ {
		if err := store.Save(ctx, "mcp:a", fmt.Appendf(nil, `{"n":%d,"text":%q}`, n, strings.Repeat("x", n%16*1000))); err != nil {
			return err
		}
		if n == 1 {
			fmt.Print(".")
		}
	}
}

func TestKilledWritersLeaveTheFileWhole(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(20, 26))
	check(t, auth.NewFileStore(dir).Save(t.Context(), "mcp:b", []byte(`"bystander"`)))
	for kill := range 200 {
		cmd, _, out := start(t, "write", dir)
		_, err := out.Read(make([]byte, 1))
		check(t, err)
		time.Sleep(time.Duration(random.IntN(4000)) * time.Microsecond)
		check(t, cmd.Process.Kill())
		_ = cmd.Wait()

		store := auth.NewFileStore(dir)
		data, err := store.Load(t.Context(), "mcp:a")
		check(t, err)
		var entry struct {
			N    int
			Text string
		}
		bystander, _ := store.Load(t.Context(), "mcp:b")
		if json.Unmarshal(data, &entry) != nil || len(entry.Text) != entry.N%16*1000 || string(bystander) != `"bystander"` {
			t.Fatalf("kill %d left %.80s and %s", kill, data, bystander)
		}
		if left, _ := os.ReadDir(dir); len(left) != 2 { // the file and its locks
			t.Fatalf("kill %d left %v", kill, left)
		}
	}
}

func TestAFileThatPowerShellSavedIsRead(t *testing.T) {
	w := loggedIn(t, options{})
	saved := []byte{0xFF, 0xFE}
	for _, c := range []byte(strings.ReplaceAll(w.file(), "\n", "\r\n")) {
		saved = append(saved, c, 0)
	}
	check(t, os.WriteFile(w.path(), saved, 0o600))
	w.token()
}

// Two versions of mcprt in one home must take the same locks, or each could spend
// the one refresh token.
func TestTheNamesOfLocksNeverChange(t *testing.T) {
	w := loggedIn(t, options{})
	for key, name := range map[string]string{"mcp:acme": "91d0c8227ec1dfaa69ad4b01a5c1b2a3", "version": "1c7814b63a0c9eef6a2e127918c2c306"} {
		if _, err := os.Stat(filepath.Join(w.dir, "auth.json.locks", name)); err != nil {
			t.Errorf("the lock of %s: %v", key, err)
		}
	}
}
