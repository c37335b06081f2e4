package project

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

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
