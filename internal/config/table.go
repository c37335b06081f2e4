package config

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// A table reads typed values from a TOML table or a JSON object. A getter
// returns the zero value for a key that is absent or wrong, and records the
// mistake with its file, line and fix.
type table struct {
	doc      *document
	key      []string
	values   map[string]any
	known    []string // every key that a getter asked for
	mistakes *[]*fault.Error
}

// A Mistake is the cause of an error in one value or table of a config.
type Mistake struct {
	Key     []string // from the root of the file
	Problem string
}

func (m *Mistake) Error() string { return toml.Key(m.Key).String() + ": " + m.Problem }

// InEntry describes a mistake in a [servers.NAME] entry, without the entry's name.
func (m *Mistake) InEntry() string {
	if len(m.Key) <= 2 {
		return m.Problem
	}
	return (&Mistake{m.Key[2:], m.Problem}).Error()
}

// fail records a mistake in the value of key, or in the table if key is "".
func (t *table) fail(key, problem, fix string) {
	path := t.key
	if key != "" {
		path = append(slices.Clip(path), t.spelling(key))
	}
	*t.mistakes = append(*t.mistakes, fault.New(fault.Config, "%s: %w", t.doc.place(path), &Mistake{path, problem}).WithHint("%s", fix))
}

// failWith is like fail, for an error that has its own fix.
func (t *table) failWith(key string, err error) {
	t.fail(key, err.Error(), fault.From(err, fault.Config).Hint())
}

// err returns the first mistake, or nil.
func (t *table) err() error {
	if len(*t.mistakes) == 0 {
		return nil
	}
	return (*t.mistakes)[0]
}

// spelling returns key as this table has it. JSON may use camelCase.
func (t *table) spelling(key string) string {
	if _, exact := t.values[key]; exact || !t.doc.json || !strings.Contains(key, "_") {
		return key
	}
	folded := strings.ReplaceAll(key, "_", "")
	for _, written := range t.keys() {
		if strings.EqualFold(written, folded) {
			return written
		}
	}
	return key
}

func (t *table) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

func (t *table) has(key string) bool { return t.values[t.spelling(key)] != nil }

// get returns the value of key if it is a T. want describes a T to the user.
func get[T any](t *table, key, want string) (T, bool) {
	written := t.spelling(key)
	t.known = append(t.known, written)
	value, ok := t.values[written].(T)
	if t.values[written] == (repeated{}) {
		t.fail(key, "written twice", "remove one of the two")
	} else if !ok && t.values[written] != nil {
		t.fail(key, "wrong type of value", "write "+want)
	}
	return value, ok
}

func (t *table) string(key string) string {
	value, _ := get[string](t, key, "text in quotes")
	return value
}

func (t *table) bool(key string, absent bool) bool {
	if value, ok := get[bool](t, key, "true or false, without quotes"); ok {
		return value
	}
	return absent
}

// How to write each kind of number.
const (
	wantCount    = "a whole number above zero, without quotes"
	wantDuration = `a time above zero in quotes, such as "500ms", "30s" or "5m"`
	wantSize     = `a size above zero in quotes, such as "512KiB" or "64MiB"`
)

func (t *table) count(key string) int {
	if n, ok := get[int64](t, key, wantCount); ok && t.checkCount(key, n) {
		return int(n)
	}
	return 0
}

func (t *table) checkCount(key string, n int64) bool {
	return t.require(1 <= n && n <= math.MaxInt32, key, "out of range", wantCount)
}

func (t *table) duration(key string) time.Duration {
	text, ok := get[string](t, key, wantDuration)
	if d, _ := time.ParseDuration(text); ok && t.checkDuration(key, d, text) { // what does not parse is 0
		return d
	}
	return 0
}

func (t *table) checkDuration(key string, d time.Duration, written string) bool {
	const longest = 365 * 24 * time.Hour // so that sums of timeouts cannot overflow
	return t.require(0 < d && d <= longest, key, strconv.Quote(written)+" is not a time above zero and within a year", wantDuration)
}

func (t *table) size(key string) bytesize.Size {
	text, ok := get[string](t, key, wantSize)
	if size, _ := bytesize.Parse(text); ok && t.checkSize(key, size, text) { // what does not parse is 0
		return size
	}
	return 0
}

func (t *table) checkSize(key string, size bytesize.Size, written string) bool {
	return t.require(1 <= size && size < bytesize.Max, key, strconv.Quote(written)+" is not a size", wantSize)
}

// require records a mistake unless the value of key is valid, and returns valid.
func (t *table) require(valid bool, key, problem, want string) bool {
	if !valid {
		t.fail(key, problem, "write "+want)
	}
	return valid
}

// strings returns nil only if the key is absent.
func (t *table) strings(key string) []string {
	const want = `a list of texts, such as ["a", "b"]`
	list, ok := get[[]any](t, key, want)
	if !ok {
		return nil
	}
	texts := make([]string, len(list))
	for i, value := range list {
		texts[i], ok = scalar(value)
		if !ok {
			t.fail(key, fmt.Sprintf("item %d has the wrong type", i+1), "write "+want)
		}
	}
	return texts
}

// oneOrMore is like strings, but also takes one text without brackets.
func (t *table) oneOrMore(key string) []string {
	if _, single := t.values[t.spelling(key)].(string); single {
		return []string{t.string(key)}
	}
	return t.strings(key)
}

// number returns "" if the key is absent.
func (t *table) number(key string) json.Number {
	switch value, _ := get[any](t, key, ""); value.(type) {
	case nil:
	case int64, float64, json.Number:
		return json.Number(fmt.Sprint(value))
	default:
		t.fail(key, "wrong type of value", "write a number, without quotes")
	}
	return ""
}

func (t *table) patterns(key string) []string { return t.checkPatterns(key, t.strings(key)) }

// checkPatterns returns its argument.
func (t *table) checkPatterns(key string, patterns []string) []string {
	for _, pattern := range patterns {
		if err := rules.CheckPattern(pattern); err != nil {
			t.failWith(key, err)
		}
	}
	return patterns
}

func (t *table) stringMap(key string) map[string]string {
	inner := t.table(key)
	texts := map[string]string{}
	for _, name := range inner.keys() {
		if text, ok := scalar(inner.values[name]); ok {
			texts[name] = text
		} else {
			inner.string(name) // this records the mistake
		}
	}
	return texts
}

// scalar accepts a string, or an unquoted value that has only one spelling, as in PORT = 8080.
func scalar(value any) (string, bool) {
	switch value.(type) {
	case string, int64, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}

// table returns the table under key, which is empty if there is none.
func (t *table) table(key string) *table { return t.inner(key, t.mistakes) }

func (t *table) inner(key string, mistakes *[]*fault.Error) *table {
	outer := *t
	outer.mistakes = mistakes
	values, _ := get[map[string]any](&outer, key, "a table of keys and values")
	t.known = outer.known
	return &table{doc: t.doc, key: append(slices.Clip(t.key), t.spelling(key)), values: values, mistakes: mistakes}
}

func (t *table) holdsTable(key string) bool {
	_, ok := t.values[key].(map[string]any)
	return ok
}

// tables returns the list of tables under key. want describes such a list to the user.
func (t *table) tables(key, want string) (all []*table) {
	value, present := get[any](t, key, want)
	list, ok := asList(value)
	t.require(ok || !present, key, "wrong type of value", want)
	for i, item := range list {
		values, ok := item.(map[string]any)
		t.require(ok, key, fmt.Sprintf("item %d has the wrong type", i+1), want)
		all = append(all, t.item(key, i, values))
	}
	return all
}

// item returns a table of the list under key. Its number, from 1, is the last part of its key.
func (t *table) item(key string, index int, values map[string]any) *table {
	return &table{doc: t.doc, key: append(slices.Clip(t.key), key, strconv.Itoa(index+1)), values: values, mistakes: t.mistakes}
}

// asList returns a copy of a list. The TOML library gives a list of [[tables]] its own type.
func asList(value any) ([]any, bool) {
	list, ok := value.([]any)
	list = slices.Clone(list)
	tables, areTables := value.([]map[string]any)
	for _, table := range tables {
		list = append(list, table)
	}
	return list, ok || areTables
}

// entries yields the named tables under key, each with its own mistakes.
func (t *table) entries(key string) iter.Seq2[string, *table] {
	return func(yield func(string, *table) bool) {
		all := t.table(key)
		for _, name := range all.keys() {
			entry := all.inner(name, new([]*fault.Error))
			if err := CheckName(name); err != nil {
				entry.fail("", err.Error(), "rename the entry")
			}
			if !yield(name, entry) {
				return
			}
		}
	}
}

// rejectUnknownKeys records a mistake for each key that no getter asked for.
func (t *table) rejectUnknownKeys() {
	for _, key := range t.keys() {
		if slices.Contains(t.known, key) {
			continue
		}
		fix := spell.Hint(key, t.known, "remove it; the keys here are "+strings.Join(t.known, ", "))
		if key == "disabled" {
			fix = "remove it, and set enabled to false to turn the server off"
		}
		t.fail(key, "unknown key", fix)
	}
}

// path returns an absolute path, or "". A relative path starts at the file's folder.
func (t *table) path(key string) string {
	path := t.string(key)
	switch rest, inHome := files.CutHome(path); {
	case path == "":
		return ""
	case placeholder.MatchString(path):
		t.fail(key, "variables are not expanded here", "write the path itself, which may start with ~")
		return ""
	case inHome:
		home, err := os.UserHomeDir()
		if err != nil {
			t.fail(key, "cannot expand ~: "+err.Error(), "write the whole path")
			return ""
		}
		path = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(filepath.Dir(t.doc.path), path)) // the working directory is known by now
	}
	return path
}
