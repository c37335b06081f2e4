package project

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

const (
	trustFile    = "trust.json"
	trustVersion = 1
	maxTrustSize = 64 * bytesize.MiB
	toReview     = "to review it and use it, "
)

// trustStore is the format of trust.json.
type trustStore struct {
	Version  int                               `json:"version"`
	Projects map[string]map[string]fingerprint `json:"projects"` // by real path
}

// ErrChanged is wrapped by the error for a project that the user trusted, and that has changed since.
var ErrChanged = errors.New("has changed since it was trusted")

// Trusted returns the snapshot that the user trusted, if the project folder dir
// still matches it. Otherwise the error, of kind Denied, says why the project
// is ignored. A folder that holds nothing needs no trust.
func Trusted(home, dir string) (*Snapshot, error) {
	now, err := list(dir)
	if err != nil || len(now.files) == 0 {
		return now, err
	}
	store, err := loadTrust(home)
	if err != nil {
		return nil, err
	}
	recorded, ok := store.Projects[trustKey(dir)]
	if !ok {
		return nil, fault.New(fault.Denied, "ignoring the project in %s, which is not trusted", dir).WithCommand(toReview, "trust", "")
	}
	trusted := &Snapshot{dir: dir, files: recorded}
	if !trusted.matches(now) {
		return nil, fault.New(fault.Denied, "ignoring the project in %s, which %w", dir, ErrChanged).WithCommand(toReview, "trust", "")
	}
	return trusted, nil
}

// Known returns the folder of every project that has been trusted, in order.
func Known(home string) []string {
	store, _ := loadTrust(home) // while it cannot be read, no project is used
	return slices.Sorted(maps.Keys(store.Projects))
}

// trustKey leaves the last element unresolved, so that a stranger's project
// cannot borrow another's trust by linking its .mcprt there.
func trustKey(dir string) string { return filepath.Join(files.RealPath(filepath.Dir(dir)), dirName) }

// Trust records the snapshot in the home. The caller holds the config lock.
func Trust(home string, s *Snapshot) error {
	return updateTrust(home, func(store trustStore) { store.Projects[trustKey(s.dir)] = s.files })
}

// Distrust forgets the project folder dir. The caller holds the config lock.
func Distrust(home, dir string) error {
	return updateTrust(home, func(store trustStore) { delete(store.Projects, trustKey(dir)) })
}

func updateTrust(home string, change func(trustStore)) error {
	store, err := loadTrust(home)
	if err != nil {
		return err
	}
	change(store)
	data, err := json.MarshalIndent(store, "", "  ")
	if err == nil {
		err = files.Replace(filepath.Join(home, trustFile), append(data, '\n'))
	}
	if err != nil {
		return fault.New(fault.Config, "cannot record the trust: %w", err)
	}
	return nil
}

func loadTrust(home string) (trustStore, error) {
	path := filepath.Join(home, trustFile)
	store := trustStore{Version: trustVersion}
	data, err := files.Read(path, maxTrustSize)
	if err == nil {
		err = json.Unmarshal(data, &store)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return store, fault.New(fault.Config, "cannot read %s: %w", path, err).
			WithHint("repair it, or delete it and trust your projects again")
	}
	if store.Version != trustVersion {
		return store, fault.New(fault.Config, "%s has format version %d, which this mcprt does not know", path, store.Version).
			WithHint("upgrade mcprt")
	}
	if store.Projects == nil {
		store.Projects = map[string]map[string]fingerprint{}
	}
	return store, nil
}

// Changes says in words how a scanned project differs from the one that the user last
// trusted. It returns nil if the project was never trusted. The lines hold no secret,
// but they do hold a stranger's text.
func Changes(home string, now *Snapshot) ([]string, error) {
	store, err := loadTrust(home)
	trusted, known := store.Projects[trustKey(now.dir)]
	if err != nil || !known {
		return nil, err
	}
	var lines []string
	for _, name := range keysOfBoth(trusted, now.files) {
		before, after := trusted[name], now.files[name]
		if before.SHA256 == after.SHA256 {
			continue
		}
		line := verb(before.SHA256 != "", after.SHA256 != "") + " the file " + name
		switch settings := changedSettings(before.Settings, after.Settings); {
		case !isConfig(name):
			lines = append(lines, line)
		case before.SHA256 != "" && before.Settings == nil, after.SHA256 != "" && after.Settings == nil:
			lines = append(lines, line+", whose settings were not recorded: check all of them, and any filter that you expect")
		case len(settings) == 0:
			lines = append(lines, line+", but no setting")
		default:
			lines = append(append(lines, line), settings...)
		}
	}
	if lines == nil {
		return []string{"nothing has changed"}, nil
	}
	return lines, nil
}

func changedSettings(before, after map[string]config.Setting) []string {
	var lines []string
	for _, key := range keysOfBoth(before, after) {
		old, was := before[key]
		current, is := after[key]
		if old == current {
			continue
		}
		line := verb(was, is) + " " + key
		if current.Value != "" {
			line += " = " + current.Value
		}
		if old.Value != "" {
			line += ", which was " + old.Value
		}
		lines = append(lines, line)
	}
	return lines
}

func verb(was, is bool) string {
	switch {
	case !was:
		return "added"
	case !is:
		return "removed"
	}
	return "changed"
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// recordable returns the settings, or nil if they are so large that a few projects could fill trust.json.
func recordable(settings map[string]config.Setting) map[string]config.Setting {
	if data, err := json.Marshal(settings); err != nil || len(data) > int(bytesize.MiB) {
		return nil
	}
	return settings
}
