package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/tailscale/hujson"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
)

const lockFile = "config.lock"

// Lock makes this process the only one that edits configuration, the home's or
// a project's, until it calls unlock.
func Lock(ctx context.Context, home string) (unlock func(), err error) {
	if err := files.MkdirAll(home, files.Private); err != nil {
		return nil, fault.From(err, fault.Config)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(home, lockFile))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fault.New(fault.Config, "cannot lock %s: %w", lock.Path(), err).
			WithHint("check that the folder is writable, and that no other mcprt is editing it")
	}
	return func() { _ = lock.Unlock() }, nil
}

// HoldOffEdits shares the lock of [Lock]. It makes no file. A lock that is missing,
// or that a stopped process holds, does not keep a skill from running.
func HoldOffEdits(ctx context.Context, home string) (release func()) {
	if home == "" {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(home, lockFile), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryRLockContext(ctx, 2*time.Millisecond)
	return func() { _ = lock.Unlock() }
}

// Add is [AddAll] for one server.
func Add(folder Folder, server Server, builtin []Server) (string, error) {
	return AddAll(folder, []Draft{{Server: server}}, builtin)
}

// AddAll appends entries to the folder's config.toml, all of them or none, and
// returns that file's path. The file's existing bytes are not changed.
func AddAll(folder Folder, drafts []Draft, builtin []Server) (string, error) {
	docs, err := folder.documents()
	if err != nil {
		return "", err
	}
	var names, entries []string
	for _, draft := range drafts {
		if err := draft.Check(builtin); err != nil {
			return "", err
		}
		for _, doc := range docs {
			if doc.defines(draft.Name) {
				return "", fault.New(fault.Usage, "%s already has a server named %q", doc.path, draft.Name).
					WithHint("choose another name, or first run: mcprt remove %s%s", draft.Name, when(folder.Scope == Project, " --project"))
			}
		}
		names, entries = append(names, draft.Name), append(entries, draft.TOML())
	}

	doc := docs[0]
	if len(drafts) == 0 {
		return doc.path, nil
	}
	// TOML forbids adding to "servers = { ... }", though the library overlooks it.
	if slices.ContainsFunc(statements(doc.text), func(s statement) bool { return !s.header && keyID(s.key) == "servers" }) {
		return "", doc.uneditable(names[0])
	}
	return doc.path, doc.rewrite(doc.appended(doc.text, strings.Join(entries, "\n")), names, true)
}

// Remarks returns the comment beside each server's header in the folder's
// config.toml, by name. That comment is where [Draft.Remark] is written.
func Remarks(folder Folder) (map[string]string, error) {
	doc, err := folder.document(TOMLFile)
	if err != nil {
		return nil, err
	}
	remarks := map[string]string{}
	for _, s := range statements(doc.text) {
		if s.header && len(s.key) == 2 && s.key[0] == "servers" && s.comments != nil {
			remarks[s.key[1]] = strings.TrimSpace(s.comments[0][len("#"):])
		}
	}
	return remarks, nil
}

// appended returns text with a table at its end, after a blank line.
func (d *document) appended(text []byte, table string) []byte {
	if len(text) > 0 {
		table = "\n" + table
		if !bytes.HasSuffix(text, []byte("\n")) {
			table = "\n" + table
		}
	}
	return slices.Concat(text, []byte(strings.ReplaceAll(table, "\n", d.lineEnd())))
}

// Remove deletes the named server from the folder's files, and returns the
// paths of the files that had it. Comments on lines of their own stay.
func Remove(folder Folder, name string) ([]string, error) {
	docs, err := folder.documents()
	if err != nil {
		return nil, err
	}
	var changed []string
	for _, doc := range docs {
		if !doc.defines(name) {
			continue
		}
		if err := doc.rewrite(doc.without(name), []string{name}, false); err != nil {
			return changed, err
		}
		changed = append(changed, doc.path)
	}
	return changed, nil
}

func (f Folder) documents() ([]*document, error) {
	var docs []*document
	for _, name := range []string{TOMLFile, JSONFile} {
		doc, err := f.document(name)
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

// document parses one of the folder's files. A missing file counts as empty.
func (f Folder) document(name string) (*document, error) {
	path := filepath.Join(f.Dir, name)
	doc, err := readDocument(f.Read, path)
	if errors.Is(err, fs.ErrNotExist) {
		return parse(path, nil)
	}
	return doc, err
}

func (d *document) defines(name string) bool {
	servers, _ := d.root[d.serversKey()].(map[string]any)
	_, ok := servers[name]
	return ok
}

func (d *document) without(name string) []byte {
	if d.json {
		return withoutJSON(d.text, name)
	}
	return d.withoutStatements(d.text, func(key []string) bool { return len(key) >= 2 && key[0] == "servers" && key[1] == name })
}

// withoutStatements removes some keys and headers, and the blank lines before them.
func (d *document) withoutStatements(text []byte, unwanted func(key []string) bool) []byte {
	var rest []byte
	from := 0
	for _, s := range statements(text) {
		if unwanted(s.key) {
			if kept := text[from:s.start]; len(bytes.TrimSpace(kept)) > 0 {
				rest = append(rest, bytes.TrimRight(kept, "\r\n")...)
				rest = append(rest, d.lineEnd()...)
			}
			from = s.end
		}
	}
	return append(rest, text[from:]...)
}

func (d *document) lineEnd() string {
	if bytes.Contains(d.text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// withoutJSON cuts the text itself, since the library's patch takes comments with it.
func withoutJSON(text []byte, name string) []byte {
	tree, _ := parseHuJSON(text)                                       // the text has been parsed before
	members := tree.Find("/mcpServers").Value.(*hujson.Object).Members // the document defines the name
	i := slices.IndexFunc(members, func(m hujson.ObjectMember) bool { return memberName(m) == name })
	commaAfter := func(m hujson.ObjectMember) int { return m.Value.EndOffset + len(m.Value.AfterExtra) }
	start, end := members[i].Name.StartOffset, members[i].Value.EndOffset
	before, after := text[:start], text[end:]
	if at := commaAfter(members[i]); text[at] == ',' {
		after = slices.Concat(text[end:at], text[at+1:])
	} else if i > 0 {
		at = commaAfter(members[i-1])
		before = slices.Concat(text[:at], text[at+1:start])
	}
	// If nothing else is on the entry's lines, the lines are removed too.
	earlier := bytes.TrimRight(before, " \t")
	line, later, _ := bytes.Cut(after, []byte("\n"))
	line = bytes.TrimSpace(line)
	if bytes.HasSuffix(earlier, []byte("\n")) && (len(line) == 0 || bytes.HasPrefix(line, []byte("//"))) {
		return slices.Concat(earlier, later)
	}
	return slices.Concat(before, after)
}

// rewrite saves text, after checking that it differs from the document only
// in whether the named servers are defined.
func (d *document) rewrite(text []byte, names []string, defined bool) error {
	edited, err := parse(d.path, text)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return edited.defines(name) != defined }) ||
		!edited.differsOnlyIn(d, []string{d.serversKey()}, names) {
		return d.uneditable(names[0])
	}
	return d.save(text)
}

func (d *document) save(text []byte) error {
	data := textfile.EncodeLike(d.saved, text)
	if len(data) > int(maxFileSize) { // no command could read it again
		return fault.New(fault.Config, "%s would pass the limit of %s, so it was left as it is", d.path, maxFileSize).WithHint("keep fewer servers in it")
	}
	if err := files.Replace(d.path, data); err != nil {
		return fault.New(fault.Config, "cannot write %s: %w", d.path, err)
	}
	return nil
}

func (d *document) uneditable(name string) *fault.Error {
	return fault.New(fault.Config, "%s is laid out in a way that mcprt cannot edit safely, so it was left as it is", d.path).
		WithHint("edit the entry for %q by hand", name)
}

// differsOnlyIn reports whether the documents are the same, except for some keys of one table.
func (d *document) differsOnlyIn(other *document, table, keys []string) bool {
	return fmt.Sprint(withoutKeys(d.root, table, keys)) == fmt.Sprint(withoutKeys(other.root, table, keys))
}

// withoutKeys returns a copy of values without some keys of the table at path.
// A table that is left empty is dropped too.
func withoutKeys(values map[string]any, path, keys []string) map[string]any {
	values = maps.Clone(values)
	if len(path) == 0 {
		for _, key := range keys {
			delete(values, key)
		}
		return values
	}
	inner, _ := values[path[0]].(map[string]any)
	delete(values, path[0])
	if rest := withoutKeys(inner, path[1:], keys); len(rest) > 0 {
		values[path[0]] = rest
	}
	return values
}
