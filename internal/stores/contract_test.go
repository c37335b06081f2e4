package stores_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/auth/authtest"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores"
	"github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/state"
	"github.com/mcprt/mcprt/state/statetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v; %s", err, fault.From(err, fault.Config).Hint())
	}
}

// A process is all that one process has of a home.
type process struct {
	*stores.Stores
	folder  folder.Store
	records state.Store
	record  audit.Sink
	log     audit.Reader
}

func auditFiles(home string) audit.Settings {
	return audit.Settings{Path: filepath.Join(home, audit.File), MaxSize: 16 << 20, MaxFiles: 5}
}

func open(t *testing.T, home string) process {
	p := process{Stores: stores.Open(home, "")}
	t.Cleanup(func() { _ = p.Close() })
	p.folder, p.records = p.Gateway(filepath.Join(home, "gateway"))
	p.log = p.Audit(auditFiles(home))
	_, _, p.record = p.ForCore()
	if p.record == nil {
		log := &audit.Log{Settings: auditFiles(home)}
		t.Cleanup(log.Close)
		p.record = log.Record
	}
	return p
}

func TestFilesKeepTheContracts(t *testing.T) { keepsTheContracts(t, (*testing.T).TempDir) }

func keepsTheContracts(t *testing.T, newHome func(*testing.T) string) {
	t.Run("Logins", func(t *testing.T) {
		authtest.Run(t, func(t *testing.T) func() auth.Store {
			home := newHome(t)
			return func() auth.Store { return open(t, home).Logins }
		})
	})
	t.Run("State", func(t *testing.T) {
		statetest.Run(t, func(t *testing.T) func() state.Store {
			home := newHome(t)
			return func() state.Store { return open(t, home).State }
		})
	})
	for name, contract := range map[string]func(*testing.T, string){
		"ReplicasAgreeOnSecretsAndNonces": replicasAgree, "ResultsAreTheirClients": resultsAreTheirClients,
		"ResultsAreBounded": resultsAreBounded, "AuditEntriesAreSelected": auditEntriesAreSelected,
	} {
		t.Run(name, func(t *testing.T) { contract(t, newHome(t)) })
	}
}

func replicasAgree(t *testing.T, home string) {
	secrets, nonce := make([]string, 6), rand.Text()
	var spenders atomic.Int64
	var all sync.WaitGroup
	for i := range secrets {
		f := open(t, home).folder
		all.Go(func() {
			secrets[i], _, _ = f.Secret(t.Context(), "key")
			if unused, err := f.Spend(t.Context(), nonce); err != nil {
				t.Error(err)
			} else if unused {
				spenders.Add(1)
			}
		})
	}
	all.Wait()
	f := open(t, home).folder
	if other, _, _ := f.Secret(t.Context(), "token"); secrets[0] == "" || len(slices.Compact(secrets)) != 1 || other == secrets[0] || spenders.Load() != 1 {
		t.Errorf("secrets %q; the nonce was spent %d times", secrets, spenders.Load())
	}
	for ttl, want := range []bool{true, false} {
		f.Sweep(t.Context(), time.Duration(ttl)*time.Hour, time.Hour)
		if unused, err := f.Spend(t.Context(), nonce); err != nil || unused != want {
			t.Errorf("after a sweep with a TTL of %d hours: unused is %v, %v", ttl, unused, err)
		}
	}
}

func save(t *testing.T, f folder.Store, client string, content []byte, room int64) string {
	t.Helper()
	id := folder.NewID()
	check(t, f.Save(t.Context(), client, id, content, room))
	return id
}

func read(t *testing.T, f folder.Store, client, id string, ttl time.Duration) ([]byte, error) {
	result, err := f.Open(t.Context(), client, id, ttl)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return io.ReadAll(io.NewSectionReader(result, 0, result.Size()))
}

func resultsAreTheirClients(t *testing.T, home string) {
	writer, reader := open(t, home).folder, open(t, home).folder
	clients := []string{"", "_user", "ada", "Ada", "../ada", "ada\x00", "https://login.example " + strings.Repeat("é", 2000)}
	for i, client := range clients {
		content := make([]byte, []int{0, 1, 64<<10 - 1, 64 << 10, 64<<10 + 1, 200_000, 3 << 20}[i])
		_, _ = rand.Read(content)
		id := save(t, writer, client, content, 1<<30)
		for _, asker := range clients {
			got, err := read(t, reader, asker, id, time.Hour)
			if asker == client && (err != nil || !bytes.Equal(got, content)) || asker != client && !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%.20q read %d bytes of the result of %.20q: %v", asker, len(got), client, err)
			}
		}
	}
}

func resultsAreBounded(t *testing.T, home string) {
	f := open(t, home).folder
	exists := func(client, id string, ttl time.Duration) bool {
		_, err := read(t, f, client, id, ttl)
		return !errors.Is(err, fs.ErrNotExist)
	}
	others := save(t, f, "grace", make([]byte, 60), 100)
	first := save(t, f, "ada", make([]byte, 60), 100)
	second := save(t, f, "ada", make([]byte, 60), 100)
	third := save(t, f, "ada", make([]byte, 40), 100)
	f.Sweep(t.Context(), time.Hour, time.Hour)
	if exists("ada", first, time.Hour) || !exists("ada", second, time.Hour) || !exists("ada", third, time.Hour) || !exists("grace", others, time.Hour) {
		t.Error("the wrong results made room")
	}
	if exists("ada", third, 0) {
		t.Error("an expired result was read")
	}
	f.Sweep(t.Context(), time.Hour, 0)
	if exists("ada", third, time.Hour) {
		t.Error("a sweep left an expired result")
	}
}

func selected(t *testing.T, log audit.Reader, q audit.Query) (found []audit.Entry) {
	t.Helper()
	skipped, err := log.Select(t.Context(), q, func(e audit.Entry) { found = append(found, e) })
	if err != nil || skipped > 0 {
		t.Fatalf("skipped %d: %v", skipped, err)
	}
	return found
}

func auditEntriesAreSelected(t *testing.T, home string) {
	writer, start := open(t, home), time.Now().UTC().Truncate(time.Second)
	identities := []string{"ada", "ada\x00", "ada\x01", strings.Repeat("é", 300) + "1", strings.Repeat("é", 300) + "2"}
	var all []audit.Entry
	for i := range 520 { // more than a page
		e := audit.Entry{
			Time: start.Add(time.Duration(i) * time.Second), Identity: identities[i%5], Session: "s" + strconv.Itoa(i/100),
			Tool: strconv.Itoa(i), Outcome: audit.Pending, Arguments: []string{"", `{"id":9007199254740993}`}[i%2],
		}
		finish, err := writer.record(t.Context(), e)
		check(t, err)
		if i > 0 { // the first stays pending
			e.Outcome, e.Duration = audit.OK, 1500*time.Microsecond
		}
		finish(e)
		all = append(all, e)
	}
	check(t, writer.Close())
	reader := open(t, home).log
	for i, c := range []struct {
		audit.Query
		want []audit.Entry
	}{
		{audit.Query{}, all},
		{audit.Query{Last: 510}, all[10:]},
		{audit.Query{Since: all[3].Time, Before: all[6].Time}, all[3:6]},
		{audit.Query{Since: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, nil},
		{audit.Query{Sessions: []string{"s1", "s2"}}, all[100:300]},
		{audit.Query{Accounts: identities[1:2], Last: 2}, []audit.Entry{all[511], all[516]}},
		{audit.Query{Accounts: identities[3:4], Sessions: []string{"s0"}, Last: 1}, all[98:99]},
		{audit.Query{Keep: func(e audit.Entry) bool { return e.Tool == "2" }, Last: 5}, all[2:3]},
	} {
		if got := selected(t, reader, c.Query); !slices.Equal(got, c.want) {
			t.Errorf("query %d: got %d entries, want %d: %+v", i, len(got), len(c.want), got[:min(len(got), 2)])
		}
	}
}

func TestASweepLeavesFilesThatAreNotOurs(t *testing.T) {
	f := &folder.Files{Dir: t.TempDir()}
	save(t, f, "ci", []byte("old"), 100)
	check(t, os.WriteFile(filepath.Join(f.Dir, "results", "ci", "notes.txt"), nil, 0o600))
	f.Sweep(t.Context(), 0, 0)
	if left, _ := os.ReadDir(filepath.Join(f.Dir, "results", "ci")); len(left) != 1 || left[0].Name() != "notes.txt" {
		t.Errorf("left: %v", left)
	}
}

func TestMistakesInTheSettingsAreNamedAndShowNoSecret(t *testing.T) {
	const key, address = "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0ISE=", `database = "postgres://u:hunter2@127.0.0.1:1/db"` + "\n"
	const keys = `encryption_keys = ["` + key + `"]` + "\n"
	for settings, want := range map[string]string{
		address: "openssl rand -base64 32",
		address + `encryption_keys = ["${NO_SUCH_KEY}"]`:             "NO_SUCH_KEY is not set",
		address + `encryption_keys = ["` + key + `", "c2VjcmV0"]`:    "key 2 is not 32 bytes",
		address + `encryption_keys = "` + key + `"`:                  "wrong type",
		keys + `"d\u0061tabase" = "${NO_SUCH_URL}"`:                  "NO_SUCH_URL is not set",
		keys + `database = "postgres://u:1/hunter2@127.0.0.1:1/db"`:  "percent-escaped",
		keys + `database = "postgres://u:a@hunter2@127.0.0.1:1/db"`:  "percent-escaped",
		keys + `database = "postgres://u:hunter2%zz@127.0.0.1:1/db"`: "percent-escaped",
		keys + `database = "host=127.0.0.1 password=two hunter2"`:    "cannot be read",
	} {
		home := t.TempDir()
		check(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte("[gateway]\n"+settings), 0o600))
		p := open(t, home)
		_, loading := p.Logins.Load(t.Context(), "mcp:acme")
		_, recording := p.record(t.Context(), audit.Entry{Arguments: "{}"})
		for _, err := range []error{loading, recording} {
			if !errors.Is(err, fault.Config) {
				t.Fatalf("%s: %v", settings, err)
			}
			if said := err.Error() + fault.From(err, "").Hint(); !strings.Contains(said, want) || strings.Contains(said, "hunter2") || strings.Contains(said, "c2VjcmV0") {
				t.Errorf("%s: %s", settings, said)
			}
		}
	}
}

func TestOnlyPackagePostgresLinksADriver(t *testing.T) {
	const module = "github.com/mcprt/mcprt/"
	for packages, want := range map[string]bool{"postgres": true, "runtime": false, "auth/...": false, "state/...": false, "policies": false} {
		linked, err := exec.Command("go", "list", "-deps", module+packages).Output()
		if err != nil || bytes.Contains(linked, []byte("github.com/jackc/")) != want {
			t.Errorf("%s links pgx: %v, %v", packages, !want, err)
		}
	}
}
