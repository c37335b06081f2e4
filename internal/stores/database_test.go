//go:build interop

package stores_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores/database"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
	"github.com/mcprt/mcprt/state"
)

// cluster is shared. A test that stops it must not be parallel.
var cluster *pgtest.Cluster

func TestMain(m *testing.M) {
	var err error
	cluster, err = pgtest.New()
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	m.Run()
}

// homeOn returns a home that uses a database through a pool of one. Each letter of keys stands for a key.
func homeOn(t *testing.T, url, keys string) string {
	var texts []string
	for _, letter := range []byte(keys) {
		texts = append(texts, strconv.Quote(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{letter}, 32))))
	}
	home := t.TempDir()
	config := fmt.Sprintf("[gateway]\ndatabase = %q\nencryption_keys = [%s]\n", url+"&pool_max_conns=1", strings.Join(texts, ","))
	check(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))
	return home
}

func replica(t *testing.T, url, keys string) process { return open(t, homeOn(t, url, keys)) }

// sql returns the first value of the answer, or "".
func sql(t *testing.T, url, statement string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	check(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for late := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(late) {
			check(t, err)
			return
		}
	}
}

func refused(t *testing.T, err error, kind fault.Kind, message string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), message) {
		t.Fatalf("got %v, want %s: %s", err, kind, message)
	}
	if e := fault.From(err, kind); strings.Contains(e.Message+e.HintForModel(), "127.0.0.1") || strings.Contains(e.Message+e.Hint(), pgtest.Password) {
		t.Errorf("it gives too much away: %s; %s", e.Message, e.Hint())
	}
}

var notes = state.Owner{Integration: "notes", Source: "home"}

func put(t *testing.T, store state.Store, account, record string) {
	t.Helper()
	check(t, store.Update(t.Context(), notes, account, func([]byte) ([]byte, error) { return []byte(record), nil }))
}

func logIn(t *testing.T, p process, key string, entry []byte) {
	t.Helper()
	unlock, err := p.Logins.Lock(t.Context(), key)
	check(t, err)
	defer unlock()
	check(t, p.Logins.Save(t.Context(), key, entry))
}

func loginOf(t *testing.T, p process, key string) string {
	t.Helper()
	entry, err := p.Logins.Load(t.Context(), key)
	check(t, err)
	return string(entry)
}

// fill stores the word "private" in each kind of place, and returns a function that checks that a process has it all.
func fill(t *testing.T, p process) func(process) {
	logIn(t, p, "mcp:acme:ada", []byte(`"private"`))
	put(t, p.State, "ada", "private state")
	put(t, p.records, "ada", "private record")
	id := save(t, p.folder, "ada", bytes.Repeat([]byte("private"), 20_000), 1<<30)
	token, _, err := p.folder.Secret(t.Context(), "token")
	check(t, err)
	_, err = p.folder.Spend(t.Context(), "NONCE")
	check(t, err)
	entry := audit.Entry{Time: time.Now(), Session: "filled", Outcome: audit.OK, Arguments: `"private"`, Source: "private()"}
	for range 2 {
		_, err = p.record(t.Context(), entry)
		check(t, err)
	}
	return func(p process) {
		t.Helper()
		inState, _ := p.State.Load(t.Context(), notes, "ada")
		inRecords, _ := p.records.Load(t.Context(), notes, "ada")
		result, _ := read(t, p.folder, "ada", id, time.Hour)
		same, _, _ := p.folder.Secret(t.Context(), "token")
		unused, _ := p.folder.Spend(t.Context(), "NONCE")
		got := fmt.Sprintf("%s %s %s %d %v %v", loginOf(t, p, "mcp:acme:ada"), inState, inRecords, len(result), same == token, unused)
		for _, e := range selected(t, p.log, audit.Query{Sessions: []string{"filled"}}) {
			got += " " + e.Arguments + e.Source
		}
		if got != `"private" private state private record 140000 true false "private"private() "private"private()` {
			t.Errorf("got %s", got)
		}
	}
}

func TestPostgreSQLKeepsTheContracts(t *testing.T) {
	t.Parallel()
	keepsTheContracts(t, func(t *testing.T) string { return homeOn(t, cluster.Database(t), "a") })
}

func TestReplicasRaceToMigrateAndALaterVersionIsRefused(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	var all sync.WaitGroup
	for range 6 {
		db := replica(t, url, "a").DB
		all.Go(func() {
			if err := db.Check(t.Context()); err != nil {
				t.Error(err, fault.From(err, "").Hint())
			}
		})
	}
	all.Wait()
	sql(t, url, "update mcprt_version set version = 99")
	refused(t, replica(t, url, "a").DB.Check(t.Context()), fault.Config, "schema version 99")
	refused(t, replica(t, strings.Replace(url, "/test", "/absent", 1), "a").DB.Check(t.Context()), fault.Config, "has refused")
}

func TestDataIsEncryptedAndBoundToItsOwner(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	p := replica(t, url, "a")
	hasAll := fill(t, p)
	for _, table := range []string{"mcprt_records", "mcprt_chunks", "mcprt_audit"} {
		if rows := sql(t, url, "set bytea_output = 'escape'; select string_agg(t::text, '') from "+table+" t"); rows == "" || strings.Contains(rows, "private") {
			t.Errorf("%s: %.200s", table, rows)
		}
	}

	wrong := replica(t, url, "b")
	_, err := wrong.Logins.Load(t.Context(), "mcp:acme:nobody")
	refused(t, err, fault.Config, "not among the encryption keys")
	_, err = wrong.Logins.Lock(t.Context(), "mcp:acme:ada")
	refused(t, err, fault.Config, "not among the encryption keys")
	hasAll(p)

	logIn(t, p, "mcp:acme:eve", []byte("1"))
	sql(t, url, `update mcprt_records set sealed = (select sealed from mcprt_records where id = 'l'::bytea || sha256('mcp:acme:ada')) where id = 'l'::bytea || sha256('mcp:acme:eve')`)
	_, err = p.Logins.Load(t.Context(), "mcp:acme:eve")
	refused(t, err, fault.Config, "another owner")
	_, err = p.Logins.Lock(t.Context(), "mcp:acme:eve")
	refused(t, err, fault.Config, "another owner")
}

func TestAKeyIsReplacedBesideRunningReplicas(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	onlyOld := replica(t, url, "a")
	hasAll := fill(t, onlyOld)
	rekeyer := replica(t, url, "ba")
	refused(t, rekeyer.DB.Check(t.Context()), fault.Config, "a running process does not have it")
	check(t, onlyOld.Close())

	oldFirst := replica(t, url, "ab")
	hasAll(oldFirst)
	eventually(t, func() error { return rekeyer.DB.Check(t.Context()) })
	_, err := rekeyer.DB.Rekey(t.Context())
	refused(t, err, fault.Config, "still encrypts with another key")
	for i := range 70 {
		put(t, oldFirst.State, strconv.Itoa(i), "")
	}
	refused(t, replica(t, url, "b").DB.Check(t.Context()), fault.Config, "not among the encryption keys")
	check(t, oldFirst.Close())

	busy, writes := replica(t, url, "ba"), 0
	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for ; !done.Load(); writes++ {
			if err := busy.State.Update(t.Context(), notes, strconv.Itoa(writes%70), func(r []byte) ([]byte, error) { return append(r, '+'), nil }); err != nil {
				t.Error(err)
			}
		}
	})
	eventually(t, func() error { _, err := rekeyer.DB.Rekey(t.Context()); return err })
	done.Store(true)
	writing.Wait()
	if keys, err := rekeyer.DB.Keys(t.Context()); err != nil || keys[1].Use != "retired" {
		t.Errorf("%v, %v", keys, err)
	}
	onlyNew := replica(t, url, "b")
	hasAll(onlyNew)
	records, err := onlyNew.State.Records(t.Context(), notes)
	if kept := bytes.Count(bytes.Join(records, nil), []byte("+")); err != nil || kept != writes {
		t.Errorf("%d of %d writes were kept: %v", kept, writes, err)
	}
	refused(t, replica(t, url, "ab").DB.Check(t.Context()), fault.Config, "has been replaced")
}

func TestAPageReadsOnlyItsChunks(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	f := replica(t, url, "a").folder
	id := save(t, f, "ada", bytes.Repeat([]byte("0123456789"), 3_000_000), 1<<30)
	sql(t, url, "delete from mcprt_chunks where id not in (select id from mcprt_chunks order by id offset 300 limit 2)")
	result, err := f.Open(t.Context(), "ada", id, time.Hour)
	check(t, err)
	page := make([]byte, 80_000)
	if _, err := result.ReadAt(page, 19_660_803); err != nil || !bytes.Equal(page, bytes.Repeat([]byte("3456789012"), 8000)) {
		t.Errorf("%.20s: %v", page, err)
	}
}

func TestOldAuditEntriesGo(t *testing.T) {
	t.Parallel()
	p := replica(t, cluster.Database(t), "a")
	for _, days := range []int{-91, -89} {
		_, err := p.record(t.Context(), audit.Entry{Time: time.Now().AddDate(0, 0, days), Tool: strconv.Itoa(days)})
		check(t, err)
	}
	if left := selected(t, p.log, audit.Query{}); len(left) != 1 || left[0].Tool != "-89" {
		t.Errorf("left: %+v", left)
	}
}

func TestConcurrentEntriesShareACommit(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	p := replica(t, url, "a")
	var all sync.WaitGroup
	for range 200 {
		all.Go(func() {
			if _, err := p.record(t.Context(), audit.Entry{Time: time.Now(), Outcome: audit.Pending}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if got := sql(t, url, "select count(*) = 200 and count(distinct xmin::text) < 100 from mcprt_audit"); got != "t" {
		t.Error("the entries are not all there, or each had its own commit")
	}
}

func TestARefreshOutlastsACrashOfTheDatabase(t *testing.T) {
	url := cluster.Database(t)
	refresher, other := replica(t, url, "a"), replica(t, url, "a")
	logIn(t, other, "mcp:acme", []byte("1"))
	unlock, err := refresher.Logins.Lock(t.Context(), "mcp:acme")
	check(t, err)
	entry := audit.Entry{Time: time.Now(), Outcome: audit.Pending}
	finish, err := refresher.record(t.Context(), entry)
	check(t, err)

	cluster.Crash()
	saving := refresher.Logins.Save(t.Context(), "mcp:acme", []byte("2"))
	unlock()
	_, recording := refresher.record(t.Context(), entry)
	entry.Outcome = audit.OK
	finish(entry)
	check(t, cluster.Resume())
	refused(t, saving, fault.Transport, "not available")
	refused(t, recording, fault.Transport, "not available")

	unlock, err = other.Logins.Lock(t.Context(), "mcp:acme") // its connection is dead
	check(t, err)
	defer unlock()
	if got := loginOf(t, other, "mcp:acme"); got != "2" {
		t.Errorf("the next holder of the lock found the token %s", got)
	}
	check(t, refresher.Close())
	if entries := selected(t, other.log, audit.Query{}); len(entries) != 1 || entries[0].Outcome != audit.OK {
		t.Errorf("the log has %+v", entries)
	}
}

// To the database, a holder that is cut off is the same as a holder that was killed.
func TestALockLapsesOnlyWithItsHolderWhoseLateSaveThenLoses(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	link := cluster.Link(t, url)
	cutOff, other := replica(t, link.URL, "a"), replica(t, url, "a")
	newer := map[string][]byte{"mcp:login": []byte("3"), "mcp:logout": nil}
	unlockLiving, err := replica(t, url, "a").Logins.Lock(t.Context(), "mcp:living")
	check(t, err)
	defer unlockLiving()
	var all sync.WaitGroup
	waiting, stop := context.WithCancel(t.Context())
	all.Go(func() {
		if _, err := other.Logins.Lock(waiting, "mcp:living"); !errors.Is(err, fault.Cancelled) {
			t.Errorf("the wait for a living holder's lock ended with %v", err)
		}
	})
	unlocks := map[string]func(){}
	for key := range newer {
		logIn(t, other, key, []byte("1"))
		unlocks[key], err = cutOff.Logins.Lock(t.Context(), key)
		check(t, err)
	}

	restore := link.Silence()
	for key := range newer {
		refused(t, cutOff.Logins.Save(t.Context(), key, []byte("2")), fault.Transport, "not available")
		unlocks[key]()
	}
	var overtaking sync.WaitGroup
	for key, entry := range newer {
		overtaking.Go(func() { logIn(t, other, key, entry) })
	}
	overtaking.Wait()
	restore()
	eventually(t, func() error { return cutOff.DB.Check(t.Context()) })
	check(t, cutOff.Close()) // it waits for the unsaved entries
	stop()
	all.Wait()
	for key, entry := range newer {
		if got := loginOf(t, other, key); got != string(entry) {
			t.Errorf("%s is %q", key, got)
		}
	}
}

func TestAnOutageThatAllHaveMetEndsNoLock(t *testing.T) {
	t.Parallel()
	url := cluster.Database(t)
	holders, waiters := cluster.Link(t, url), cluster.Link(t, url)
	holder, waiter := replica(t, holders.URL, "a"), replica(t, waiters.URL, "a")
	tryLock := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		unlock, err := waiter.Logins.Lock(ctx, "mcp:login")
		if err == nil {
			unlock()
		}
		return err
	}
	unlock, err := holder.Logins.Lock(t.Context(), "mcp:login")
	check(t, err)
	restoreHolder := holders.Silence()
	_ = tryLock() // this doubts the holder
	restoreWaiter := waiters.Silence()
	refused(t, waiter.DB.Check(t.Context()), fault.Transport, "not available")
	time.Sleep(5 * time.Second) // with the 5 seconds of the check, the doubt is old enough
	restoreWaiter()
	eventually(t, func() error { return waiter.DB.Check(t.Context()) })
	if tryLock() == nil {
		t.Error("the lock was taken before its holder could answer")
	}
	restoreHolder()
	unlock()
	eventually(t, tryLock)
}

func contentsOf(t *testing.T, dir string) map[string]string {
	contents := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(filepath.Join(dir, path)) // a folder has none
		contents[path] = string(data)
		return err
	}))
	return contents
}

func TestAHomeIsImportedOnce(t *testing.T) {
	t.Parallel()
	home, p := t.TempDir(), replica(t, cluster.Database(t), "a")
	files := open(t, home)
	hasAll := fill(t, files)
	logIn(t, files, "mcp:newer", []byte("1"))
	logIn(t, files, "mcp:ended", []byte("1"))
	logIn(t, p, "mcp:newer", []byte("2"))
	before := contentsOf(t, home)
	for _, want := range []string{
		"[{logins 2 1} {records 2 0} {gateway secrets 1 0} {spent nonces 1 0} {saved results 1 0} {audit entries 2 0}]",
		"[{logins 0 3} {records 0 2} {gateway secrets 0 1} {spent nonces 0 1} {saved results 0 1} {audit entries 0 2}]",
	} {
		tallies, err := p.DB.Import(t.Context(), database.Home{Dir: home, GatewayDir: filepath.Join(home, "gateway"), Audit: auditFiles(home), SavedTTL: time.Hour})
		check(t, err)
		if fmt.Sprint(tallies) != want {
			t.Errorf("got %v", tallies)
		}
		hasAll(p)
		logIn(t, p, "mcp:ended", nil)
	}
	if loginOf(t, p, "mcp:newer") != "2" || !maps.Equal(before, contentsOf(t, home)) {
		t.Error("a newer login was replaced, or the home was changed")
	}
}
