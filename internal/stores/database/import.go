package database

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/stores/folder"
	"github.com/mcprt/mcprt/internal/stores/statekey"
)

// A Home says where the files are that [DB.Import] copies.
type Home struct {
	Dir, GatewayDir string
	Audit           audit.Settings
	SavedTTL        time.Duration
}

// A Tally counts what an import did with one kind of data.
type Tally struct {
	Kind   string `json:"kind"`
	Copied int    `json:"copied"`
	// Skipped counts what the database has or has had, and what has expired or cannot be read.
	Skipped int `json:"skipped"`
}

func (t *Tally) count(copied bool) {
	if copied {
		t.Copied++
	} else {
		t.Skipped++
	}
}

// Import copies a home's data into the database, and changes no file. It replaces nothing. It
// copies no record twice, so a second import brings back no login or token that has been removed.
func (db *DB) Import(ctx context.Context, home Home) (tallies []Tally, _ error) {
	if err := db.Check(ctx); err != nil {
		return nil, err
	}
	for _, step := range []struct {
		kind string
		copy func(*importer, context.Context) error
	}{
		{"logins", (*importer).logins}, {"records", (*importer).records}, {"gateway secrets", (*importer).secrets},
		{"spent nonces", (*importer).nonces}, {"saved results", (*importer).results}, {"audit entries", (*importer).audit},
	} {
		im := &importer{db, home, Tally{Kind: step.kind}}
		if err := step.copy(im, ctx); err != nil {
			return nil, fault.Wrap(err, fault.Config, "cannot copy the "+step.kind)
		}
		tallies = append(tallies, im.Tally)
	}
	return tallies, nil
}

type importer struct {
	db   *DB
	home Home
	Tally
}

func (im *importer) record(ctx context.Context, id, record []byte) error {
	copied, err := im.db.exec(ctx, `with first as (insert into mcprt_imported values ($1) on conflict do nothing returning id)
		insert into mcprt_records select id, $2 from first on conflict do nothing`, id, im.db.keys.seal(recordsTable, id, record))
	im.count(copied > 0)
	return err
}

func (im *importer) logins(ctx context.Context) error {
	store := auth.NewFileStore(im.home.Dir)
	if _, err := store.Load(ctx, ""); err != nil { // the store explains a damaged file, or a later format
		return err
	}
	data, err := os.ReadFile(filepath.Join(im.home.Dir, "auth.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		data, err = textfile.Decode(data)
	}
	var entries map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	delete(entries, "version")
	for key, entry := range entries {
		if err == nil {
			err = im.record(ctx, namedID(loginKind, key), entry)
		}
	}
	return err
}

// walk calls visit on each file that is in a folder of dir.
func walk(dir string, visit func(folder string, file fs.DirEntry, path string) error) error {
	folders, err := entriesOf(dir)
	if err != nil {
		return err
	}
	for _, parent := range folders {
		if parent.Type().IsRegular() {
			continue
		}
		files, err := entriesOf(filepath.Join(dir, parent.Name()))
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := visit(parent.Name(), file, filepath.Join(dir, parent.Name(), file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func entriesOf(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// records reads the files of a state.FileStore, which are state/NAME-OWNER/ACCOUNT.json.
func (im *importer) records(ctx context.Context) error {
	for kind, dir := range map[byte]string{stateKind: im.home.Dir, gatewayKind: im.home.GatewayDir} {
		err := walk(filepath.Join(dir, "state"), func(owner string, file fs.DirEntry, path string) error {
			account, isRecord := strings.CutSuffix(file.Name(), ".json")
			digests, _ := hex.DecodeString(owner[strings.LastIndexByte(owner, '-')+1:] + account)
			if !isRecord || len(digests) != 2*statekey.Size {
				return nil
			}
			record, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return im.record(ctx, append([]byte{kind}, digests...), record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) secrets(ctx context.Context) error {
	entries, err := entriesOf(im.home.GatewayDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != folder.Token && entry.Name() != folder.Key {
			continue
		}
		text, _, err := (&folder.Files{Dir: im.home.GatewayDir}).Secret(ctx, entry.Name())
		if err == nil {
			err = im.record(ctx, namedID(secretKind, entry.Name()), []byte(text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) nonces(ctx context.Context) error {
	entries, err := entriesOf(filepath.Join(im.home.GatewayDir, "spent"))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		unused, err := im.db.Folder().Spend(ctx, entry.Name())
		if err != nil {
			return err
		}
		im.count(unused)
	}
	return nil
}

func (im *importer) results(ctx context.Context) error {
	return walk(filepath.Join(im.home.GatewayDir, "results"), func(shelf string, file fs.DirEntry, path string) error {
		if !folder.IsID(file.Name()) {
			return nil
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		age := time.Since(info.ModTime())
		if age > im.home.SavedTTL {
			im.Skipped++
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		isNew, err := im.db.putResult(ctx, resultID(shelf, file.Name()), content, age)
		im.count(isNew)
		return err
	})
}

// audit gives each line an id that the next import gives it too. The id keeps the order of the lines of one millisecond.
func (im *importer) audit(ctx context.Context) error {
	log, oldest := &im.db.log, time.Now().Add(-im.db.log.Retention)
	var rows []auditRow
	var failure error
	flush := func() {
		if failure == nil && len(rows) > 0 {
			var copied int64
			copied, failure = log.put(ctx, rows)
			im.Copied, im.Skipped = im.Copied+int(copied), im.Skipped+len(rows)-int(copied)
		}
		rows = rows[:0]
	}
	earlier := map[int64]time.Duration{} // by millisecond, how many lines it has had
	damaged, err := im.home.Audit.Each(ctx, func(e audit.Entry) {
		if e.Time.Before(oldest) {
			im.Skipped++
			return
		}
		request := e
		request.Outcome, request.Duration = "", 0  // a pending line changes
		request.Arguments, request.Source = "", "" // the id must give nothing of these away
		line, _ := request.MarshalJSON()           // it never fails
		digest := sha256.Sum256(line)
		rows = append(rows, log.newRow(append(idAt(e.Time.Add(earlier[e.Time.UnixMilli()])), digest[:8]...), e))
		earlier[e.Time.UnixMilli()]++
		if len(rows) == maxBatch {
			flush()
		}
	})
	flush()
	im.Skipped += damaged
	return errors.Join(err, failure)
}
