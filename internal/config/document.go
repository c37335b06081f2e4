package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// A document is one parsed file, in either format.
type document struct {
	path  string
	saved []byte // the file as it is on disk
	text  []byte // the same as UTF-8
	json  bool
	root  map[string]any
	// lines returns the line on which each key first appears, by keyID. It is nil
	// if the values come from a program and not from a file.
	lines func() map[string]int
}

// keyID joins a key's parts with a character that no part holds.
func keyID(key []string) string { return strings.Join(key, "\x00") }

// readDocument reads a file with read, and parses it.
func readDocument(read func(string, bytesize.Size) ([]byte, error), path string) (*document, error) {
	data, err := read(path, maxFileSize)
	if errors.Is(err, files.ErrTooLarge) {
		return nil, fault.From(err, fault.Config).WithFix(fault.Fix{
			Advice: "keep only settings in it", Command: fault.Command{Lead: "to take the servers of another program's file, ", Verb: "import", Rest: " FILE"},
		})
	} else if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	return parse(path, data)
}

// parse reads a file as TOML if its name says so, and otherwise as JSON.
func parse(path string, data []byte) (*document, error) {
	doc, err := newDocument(path, data)
	switch {
	case err != nil:
		return nil, err
	case doc.json:
		return doc, doc.parseJSON()
	}
	return doc, doc.parseTOML()
}

func newDocument(path string, data []byte) (*document, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fault.New(fault.Config, "%s: %w", path, err).WithHint("save the file as UTF-8")
	}
	return &document{path: path, saved: data, text: text, json: !isTOML(path)}, nil
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// place returns "file:line" for a key, or for the nearest table around it.
func (d *document) place(key []string) string {
	for ; len(key) > 0 && d.lines != nil; key = key[:len(key)-1] {
		if line, ok := d.lines()[keyID(key)]; ok {
			return d.path + ":" + strconv.Itoa(line)
		}
	}
	return d.path
}

// serversKey is the top-level key that holds the servers.
func (d *document) serversKey() string {
	if d.json {
		return "mcpServers"
	}
	return "servers"
}

// contents is the entries of one file.
type contents struct {
	root         *table // it records the mistakes that belong to no entry
	servers      []*Server
	additions    []*Server // the servers whose entries hold only keys of the filter and the guard
	integrations map[string]*Integration
}

// decode reads the entries. The other tables are left to [Config.decodeSettings].
func (d *document) decode(folder Folder, builtin map[string]*Server) contents {
	file := contents{root: d.table(), integrations: map[string]*Integration{}}
	for name, entry := range file.root.entries(d.serversKey()) {
		server := decodeServer(name, entry, folder, builtin[name])
		file.servers = append(file.servers, server)
		if onlyRestricts(entry) && (server.Err == nil || server.filtersOnly) {
			server.isAddition = true
			file.additions = append(file.additions, server)
		}
	}
	if d.json {
		d.checkForeignKeys(file.root, folder.Scope)
		return file
	}
	for name, entry := range file.root.entries("integrations") {
		file.integrations[name] = decodeIntegration(entry, folder.Scope)
	}
	file.failMisfiled(d.table(), folder.Scope) // a fresh table, so that file.root still reports the key as unknown
	return file
}

// table returns the top level of the document.
func (d *document) table() *table {
	return &table{doc: d, values: d.root, mistakes: new([]*fault.Error)}
}

// failMisfiled makes the entries under a misspelt [servers] or [integrations]
// unusable. They may hold a filter or a pin that the user relies on.
func (file *contents) failMisfiled(root *table, scope Scope) {
	for _, key := range root.keys() {
		meant := spell.Nearest(key, []string{"servers", "integrations"})
		if meant == "" || meant == key {
			continue
		}
		misfiled := root.inner(key, new([]*fault.Error))
		misfiled.fail("", "unknown key", fmt.Sprintf("did you mean %q?", meant))
		for _, name := range misfiled.keys() {
			if meant == "servers" {
				file.servers = append(file.servers, &Server{Name: name, Scope: scope, File: root.doc.path, Err: misfiled.err()})
			} else {
				file.integrations[name] = &Integration{File: root.doc.path, Err: misfiled.err()}
			}
		}
	}
}

// checkForeignKeys looks for a misspelt "mcpServers". Other top-level keys of
// a JSON file belong to other programs.
func (d *document) checkForeignKeys(root *table, scope Scope) {
	if _, ok := d.root["mcpServers"]; ok {
		return
	}
	for _, key := range root.keys() {
		if spell.Nearest(key, []string{"mcpServers"}) != "" {
			root.fail(key, "unknown key", `did you mean "mcpServers"?`)
			return
		}
	}
	if scope == Extra {
		root.fail("mcpServers", "missing", `list the servers in an "mcpServers" object`)
	}
}

// ParseForeign reads another program's file, and returns its top-level keys with their
// values as plain JSON. The file is TOML if its name says so, and otherwise JSON with or
// without comments.
func ParseForeign(path string, data []byte) (rawjson.Object, error) {
	doc, err := newDocument(path, data)
	if err != nil {
		return nil, err
	}
	if object, err := rawjson.Parse(doc.text); err == nil && doc.json {
		return object, nil // plain JSON needs no syntax tree, which is many times the size of the file
	}
	if len(doc.text) > int(maxFileSize) { // too large for a syntax tree
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(doc.text, new(struct{}))); ok {
			line = lineAt(doc.text, int(max(0, syntax.Offset-1)))
		}
		return nil, fault.New(fault.Config, "%s:%d: not a plain JSON object, which a file over %s must be", path, line, maxFileSize).
			WithHint("correct that line, or copy the servers to a file of their own")
	}
	if !doc.json {
		if err := doc.parseTOML(); err != nil {
			return nil, err
		}
		return rawjson.Parse(tomlAsJSON(doc.root))
	}
	tree, err := doc.syntaxTree()
	if err != nil || tree.Value == nil {
		return nil, err
	}
	tree.Minimize()
	object, err := rawjson.Parse(tree.Pack())
	if err != nil {
		return nil, fault.Wrap(err, fault.Config, path)
	}
	return object, nil
}
