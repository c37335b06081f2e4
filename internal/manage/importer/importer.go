// Package importer reads the servers that other MCP clients are set up with, and
// plans the entries that would stand for them in mcprt's config.
//
// [Machine.Search] and [Machine.Read] find and translate the servers, and
// [Found.Plan] names them and compares them with the config. [Found.Snippets] says
// how to give the gateway to their clients. Nothing here
// writes a file, runs a program or copies a variable's value, and no client's store
// of tokens is opened.
package importer

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// A Machine holds what is needed to find the clients' files. Its paths are absolute.
type Machine struct {
	OS        string // as runtime.GOOS
	UserHome  string // "" if the user has none
	WorkDir   string
	LookupEnv func(name string) (string, bool)
	// Variables names the environment variables that are set.
	Variables []string

	systemRoot string // goes before the paths of an administrator's files, in tests
}

// A Source is one file of one client.
type Source struct {
	// Client is its name for people, or "" if the file's place and name do not tell.
	Client string `json:"client"`
	Path   string `json:"path"`
	// Foreign is false only for a file in which a client keeps the user's own
	// settings. Someone else may have written any other file.
	Foreign bool `json:"foreign"`
	// Notes apply to all its servers.
	Notes []string `json:"notes"`
	// Err says why the file could not be read, or is nil.
	Err *fault.Error `json:"problem,omitempty"`

	client *client
	// guessed is true if the client was guessed from the file's keys. The file may then use another client's variables.
	guessed bool
	// workspace is the folder whose servers the file lists, or "" if they are the user's.
	workspace string
}

func (s *Source) note(text string) {
	if !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}

// Found is the servers of some files.
type Found struct {
	Sources []*Source
	machine Machine
	entries []*entry
}

// An entry is one server of one file, in mcprt's terms.
type entry struct {
	source *Source
	name   string // as the client has it
	// project is the key under "projects" in Claude Code's file, or "".
	project string
	// readAs is the client whose format the entry has, and clientRules are that client's rules.
	readAs      *client
	clientRules *toolRules

	draft config.Draft
	// cwdImplied is true if the folder is only where the client would have run it,
	// and nothing in the command shows that this matters.
	cwdImplied bool
	// variables maps each variable that the entry reads to whether it must be set.
	variables map[string]bool
	// inherited has names and patterns for the variables that the client passed on implicitly, and
	// whether each must be set. They depend on the importing shell, so they are no part of the server's identity.
	inherited map[string]bool
	notes     []string
	// cautions are the notes that apply even if the config already has the server.
	cautions []string
	// skipped says why the entry is not imported, or is "". broken is true if the reason is a mistake in the entry.
	skipped string
	broken  bool
}

// Search reads the usual places of the current folder and, unless folderOnly is
// set, of the user. A file that cannot be read affects only itself.
func (m Machine) Search(folderOnly bool) *Found {
	r := newReader(m)
	r.folderOnly = folderOnly
	for _, source := range append(m.userSources(), m.folderSources()...) {
		if folderOnly && source.workspace == "" && source.client != claudeCode {
			continue
		}
		if files.Exists(source.Path) && r.isRetired(source) {
			source.note("it is left out, since Cline now reads " + m.short(m.clineFile()) + "; to import it all the same, name this file")
		} else if err := r.read(source); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			source.Err = fault.From(err, fault.Config)
		}
		r.found.Sources = append(r.found.Sources, source)
	}
	return &r.found
}

// Read reads one file, and identifies its client by its place, its name or its keys.
func (m Machine) Read(path string) (*Found, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.WorkDir, path)
	}
	r, source := newReader(m), m.identify(filepath.Clean(path))
	r.allProjects = true
	if err := r.read(source); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "there is no file %s", path).WithHint("to look in the usual places, name no file")
	} else if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	r.found.Sources = []*Source{source}
	return &r.found, nil
}
