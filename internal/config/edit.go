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

	"github.com/BurntSushi/toml"
	"github.com/gofrs/flock"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// Lock makes this process the only one that edits configuration, the home's or
// a project's, until it calls unlock.
func Lock(ctx context.Context, home string) (unlock func(), err error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fault.From(err, fault.Config)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(home, "config.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fault.New(fault.Config, "cannot lock %s: %w", lock.Path(), err).
			WithHint("check that the folder is writable, and that no other mcprt is editing it")
	}
	return func() { _ = lock.Unlock() }, nil
}

// Add appends an entry for server to the folder's config.toml and returns that
// file's path. Every byte that was there stays. A loopback URL is allowed to
// be plain HTTP.
func Add(folder Folder, server Server, builtin []Server) (string, error) {
	if err := CheckName(server.Name); err != nil {
		return "", fault.From(err, fault.Usage)
	}
	docs, err := folder.documents()
	if err != nil {
		return "", err
	}
	for _, doc := range docs {
		if doc.defines(server.Name) {
			return "", fault.New(fault.Usage, "%s already has a server named %q", doc.path, server.Name).
				WithHint("choose another name, or first run: mcprt remove %s%s", server.Name, folder.flag())
		}
	}
	server.AllowInsecureHTTP = server.AllowInsecureHTTP || isLoopbackHTTP(server.URL)
	entry := server.toml()
	if err := checkNewEntry(entry, folder, builtin); err != nil {
		return "", err
	}

	doc := docs[0]
	// TOML forbids adding to "servers = { ... }", though the library overlooks it.
	if slices.ContainsFunc(statements(doc.text), func(s statement) bool { return !s.header && keyID(s.key) == "servers" }) {
		return "", doc.uneditable(server.Name)
	}
	return doc.path, doc.rewrite(doc.appended(doc.text, entry), server.Name, true)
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

// checkNewEntry reads an entry as it would be read from the file.
func checkNewEntry(entry string, folder Folder, builtin []Server) error {
	doc, err := parse(TOMLFile, []byte(entry))
	if err != nil {
		return err
	}
	doc.lines = func() map[string]int { return nil }
	if err := doc.decode(folder, byName(builtin)).servers[0].Err; err != nil {
		mistake := fault.From(err, fault.Config)
		return fault.New(fault.Usage, "%s", strings.TrimPrefix(mistake.Message, TOMLFile+": ")).WithHint("%s", mistake.Hint)
	}
	return nil
}

// Remove deletes the named server from the folder's files, and returns the
// paths of those that had it. Comments on lines of their own stay.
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
		if err := doc.rewrite(doc.without(name), name, false); err != nil {
			return changed, err
		}
		changed = append(changed, doc.path)
	}
	return changed, nil
}

func (f Folder) flag() string {
	if f.Scope == Project {
		return " --project"
	}
	return ""
}

// documents parses config.toml and settings.json.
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

// document parses one of the folder's files. A missing one is empty.
func (f Folder) document(name string) (*document, error) {
	path := filepath.Join(f.Dir, name)
	data, err := f.Read(path, maxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.From(err, fault.Config)
	}
	return parse(path, data)
}

func (d *document) defines(name string) bool {
	servers, _ := d.root[d.serversKey()].(map[string]any)
	_, ok := servers[name]
	return ok
}

// without returns the document's text less the named server.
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

func withoutJSON(text []byte, name string) []byte {
	tree, err := parseHuJSON(text)
	if err != nil {
		return text
	}
	pointer := "/mcpServers/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
	if tree.Patch(fmt.Appendf(nil, `[{"op":"remove","path":%s}]`, rawjson.String(pointer))) != nil {
		return text
	}
	return tree.Pack()
}

// rewrite saves text, after checking that it differs from the document only
// in whether the named server is defined.
func (d *document) rewrite(text []byte, name string, defined bool) error {
	edited, err := parse(d.path, text)
	servers := []string{d.serversKey()}
	if err != nil || edited.defines(name) != defined || edited.beside(servers, name) != d.beside(servers, name) {
		return d.uneditable(name)
	}
	return d.save(text)
}

func (d *document) save(text []byte) error {
	if err := files.Replace(d.path, d.encoding.Encode(text)); err != nil {
		return fault.New(fault.Config, "cannot write %s: %w", d.path, err)
	}
	return nil
}

func (d *document) uneditable(name string) *fault.Error {
	return fault.New(fault.Config, "%s is laid out in a way that mcprt cannot edit safely, so it was left as it is", d.path).
		WithHint("edit the entry for %q by hand", name)
}

// beside describes all that the document holds but for some keys of one table.
// A table that has nothing else counts as absent.
func (d *document) beside(table []string, keys ...string) string {
	var prune func(values map[string]any, table []string) map[string]any
	prune = func(values map[string]any, table []string) map[string]any {
		values = maps.Clone(values)
		if len(table) == 0 {
			maps.DeleteFunc(values, func(key string, _ any) bool { return slices.Contains(keys, key) })
			return values
		}
		inner, _ := values[table[0]].(map[string]any)
		if delete(values, table[0]); len(prune(inner, table[1:])) > 0 {
			values[table[0]] = prune(inner, table[1:])
		}
		return values
	}
	return fmt.Sprint(prune(d.root, table))
}

// toml writes the fields that can be set from the command line.
func (s *Server) toml() string {
	var filter policies.Filter
	if len(s.Filters) > 0 {
		filter = s.Filters[0]
	}
	lines := []string{"[servers." + s.Name + "]"}
	for _, field := range []struct{ key, value string }{
		{"type", tomlValue(s.Type)},
		{"url", tomlValue(s.URL)},
		{"command", tomlValue(s.Command)},
		{"args", tomlValue(s.Args)},
		{"cwd", tomlValue(s.Cwd)},
		{"env", tomlTable(s.Env)},
		{"oauth", tomlValue(s.OAuth)},
		{"client_id", tomlValue(s.Client.ID)},
		{"client_secret", tomlValue(s.Client.Secret.Reveal())},
		{"client_credentials", tomlValue(s.Client.Credentials)},
		{"scopes", tomlValue(s.Client.Scopes)},
		{"redirect_url", tomlValue(s.Client.RedirectURL)},
		{"bearer_token_env", tomlValue(s.BearerTokenEnv)},
		{"headers", tomlTable(s.Headers)},
		{"allow_insecure_http", tomlValue(s.AllowInsecureHTTP)},
		{"include", tomlValue(filter.Include)},
		{"exclude", tomlValue(filter.Exclude)},
		{"read_only", tomlValue(filter.ReadOnly)},
	} {
		if !slices.Contains([]string{"", `""`, "[]", "{  }", "false"}, field.value) {
			lines = append(lines, field.key+" = "+field.value)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func tomlValue[T string | bool | []string](value T) string {
	line, _ := toml.Marshal(map[string]T{"v": value}) // these types always encode
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = "))
}

func tomlTable(values map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, toml.Key{name}.String()+" = "+tomlValue(values[name]))
	}
	return "{ " + strings.Join(pairs, ", ") + " }"
}
