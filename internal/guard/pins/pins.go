// Package pins records what a server says of its tools, and finds what has changed since.
//
// A server has one baseline, which holds the definitions of its first use and those that a
// person has accepted. Each account has a view for each set of abilities, which holds the
// tools to expect there and the changes that wait for a person. Start reading at [Server.Judge].
package pins

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/state"
)

// A Mode is a value of the key pin.
type Mode string

// The modes, weakest first.
const (
	Off  Mode = "off"
	Warn Mode = "warn"
	Hold Mode = "hold"
)

// Rule returns the mode as the audit log names it.
func (m Mode) Rule() string { return `pin = "` + string(m) + `"` }

func stricter(a, b Mode) Mode {
	if order := []Mode{Off, Warn, Hold}; slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// modeOf returns the strictest mode that the layers of an entry set. A project's layer
// cannot weaken the default of a server that is not the project's alone.
func modeOf(entry *config.Server, trusted *config.Folder) Mode {
	if entry.Type == config.TypeREST || entry.Scope == config.Builtin && entry.Name == config.Demo {
		return Off // mcprt writes these definitions itself
	}
	var mode Mode
	for _, layer := range entry.Filters {
		onlyTightens := layer.OnlyTightens || entry.Scope != config.Project && trusted != nil && filepath.Dir(layer.File) == trusted.Dir
		if pin := Mode(layer.Guard.Pin); pin != Off || !onlyTightens {
			mode = stricter(mode, pin)
		}
	}
	if mode == "" {
		return Warn
	}
	return mode
}

// Holds reports whether an entry's mode is [Hold].
func Holds(entry *config.Server) bool { return modeOf(entry, nil) == Hold }

// A Server is the pins of one entry of the config.
type Server struct {
	Name string
	Mode Mode

	store   state.Store
	filters rules.Filters
	// A definition must pass every ledger.
	ledgers []ledger
	// fileErr says why the project's file cannot be used, or is nil.
	fileErr error
	// terms is the same for two Servers that come to the same verdicts. filtered covers only their filters.
	terms, filtered digest
}

// For returns the pins of an entry. trusted is the project in use, or nil.
func For(store state.Store, entry *config.Server, trusted *config.Folder) *Server {
	s := &Server{Name: entry.Name, Mode: modeOf(entry, trusted), store: store, filters: entry.Filters}
	if s.Mode == Off {
		return s
	}
	own := ledger{store: store, server: entry.Name, kind: firstUse, place: placeOf(entry.Scope, entry.File)}
	for _, replaced := range entry.Filters[:max(len(entry.Filters)-1, 0)] {
		if Mode(replaced.Guard.Pin) == Hold && !replaced.OnlyTightens && own.place != homePlace {
			own.kind = inherited
		}
	}
	s.ledgers = []ledger{own}
	if trusted != nil {
		s.addFile(trusted, entry.Scope == config.Project && own.kind == firstUse)
	}

	var filters []byte
	for _, layer := range s.filters {
		filters = fmt.Appendf(filters, "%q %t %q %t;", layer.Include, layer.Include == nil, layer.Exclude, layer.ReadOnly)
	}
	s.filtered = digestOf(filters)
	terms := fmt.Appendf(nil, "%s %s %t", s.Mode, s.filtered, s.fileErr == nil)
	for _, l := range s.ledgers {
		terms = fmt.Appendf(terms, " %s %s", l.key(), l.fileDigest)
	}
	s.terms = digestOf(terms)
	return s
}

// addFile adds the ledger of a project's file, if there is a file. That ledger takes the place of
// the other only for the project's own server. So a file can never lift a hold that the user has set.
func (s *Server) addFile(trusted *config.Folder, isProjectsOwn bool) {
	path := project.PinsFile(trusted.Dir, s.Name)
	data, err := trusted.Read(path, maxFileSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	case err != nil:
		s.fileErr = fault.From(err, fault.Config)
		return
	case isProjectsOwn:
		s.ledgers = nil
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) // as git may check it out
	s.ledgers = append(s.ledgers, ledger{
		store: s.store, server: s.Name, kind: committed, place: placeOf(config.Project, filepath.Join(trusted.Dir, config.TOMLFile)),
		path: path, file: data, fileDigest: digestOf(data),
	})
}

const homePlace = string(config.Home)

// placeOf tells servers of one name apart, by where their entries are. What an entry says does
// not count: after an edit, the server is still compared with its pins.
func placeOf(scope config.Scope, file string) string {
	switch scope {
	case config.Builtin, config.Home:
		return homePlace
	case config.Program:
		return string(config.Program)
	}
	file, _ = filepath.Abs(file) // the file has been read
	folder := filepath.Dir(file)
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	if scope == config.Project {
		return folder
	}
	return filepath.Join(folder, filepath.Base(file))
}

// matters reports whether the filters let a tool with this definition through.
func (s *Server) matters(name, text string) bool {
	readOnly := text == "" || isReadOnly(text)
	return name == instructions || s.filters.CheckTool(name, readOnly) == nil
}

// Refusal returns the denial of a call to a tool that is withheld.
func Refusal(server, tool string) error {
	return fault.New(fault.Denied, "tool %q of %s is new or has changed, so it is withheld until the user has reviewed it", fault.Excerpt(tool, 100), server).
		WithFix(ToReview(server)).WithRule(Hold.Rule())
}

// ToReview is the fix for a change. It does not say how to accept, since a model may read it.
func ToReview(server string) fault.Fix {
	return fault.Fix{Command: fault.Command{Lead: "to review what has changed, ", Verb: "diff", Name: server}}
}
