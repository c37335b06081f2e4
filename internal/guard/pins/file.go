package pins

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// This file reads and writes the pins that a project commits.

const (
	fileVersion = 1
	maxFileSize = 256 * bytesize.MiB
)

// file is the format of .mcprt/pins/NAME.json.
type file struct {
	Version      int                        `json:"version"`
	Instructions string                     `json:"instructions"`
	Tools        map[string]json.RawMessage `json:"tools"`
	// Others holds the definitions that only some clients or sessions are shown.
	Others map[string][]json.RawMessage `json:"others,omitempty"`
}

func (l ledger) parseFile() (*baseline, error) {
	var f file
	switch err := json.Unmarshal(l.file, &f); {
	case f.Version > fileVersion:
		return nil, fault.New(fault.Config, "%s has format version %d, and this mcprt knows only %d", l.path, f.Version, fileVersion).WithHint("upgrade mcprt")
	case err != nil || f.Version != fileVersion:
		return nil, fault.New(fault.Config, "%s is not a file of pins", l.path).WithHint("restore it from version control, or delete it")
	}
	b := &baseline{File: l.fileDigest, Pinned: map[string][]definition{}, Accepted: time.Now()}
	add := func(name string, raw json.RawMessage) {
		text := canonical(raw)
		b.Pinned[name] = append(b.Pinned[name], definition{digestOf(text), string(text)})
	}
	add(instructions, rawjson.String(f.Instructions))
	for name, raw := range f.Tools {
		add(name, raw)
	}
	for name, variants := range f.Others {
		if b.Pinned[name] == nil {
			b.Occasional = append(b.Occasional, name)
		}
		for _, raw := range variants {
			add(name, raw)
		}
	}
	slices.Sort(b.Occasional)
	return b, nil
}

// File returns a project's file for the catalogue of a verdict, whose changes must have been accepted. It has the
// other definitions that are pinned for the account too, and leaves out the tools that the filters exclude.
func (s *Server) File(ctx context.Context, accepted *Verdict) ([]byte, error) {
	in, l := &listing{Listing: accepted.listing}, s.ledgers[len(s.ledgers)-1]
	listed := in.definitions()
	if len(listed) == 1 && in.Catalog.Fetched().IsZero() {
		return nil, fault.New(fault.Protocol, "%s lists no tools yet, so there is nothing to pin", s.Name).WithHint("try again once it is ready")
	}
	b, err := l.baseline(ctx, nil, true)
	if err != nil {
		return nil, err
	}
	stored, err := l.accounts().Load(ctx, l.accountKey(in.Account))
	if err != nil {
		return nil, err
	}

	f := file{fileVersion, rawjson.Text([]byte(listed[instructions].Text)), map[string]json.RawMessage{}, map[string][]json.RawMessage{}}
	for name, d := range listed {
		if name != instructions && in.matters(s, name) {
			f.Tools[name] = json.RawMessage(d.Text)
		}
	}
	addOther := func(name string, d definition) {
		if d.Digest.matches(listed[name].Digest) || !s.matters(name, d.Text) {
			return
		}
		if i, found := slices.BinarySearchFunc(f.Others[name], []byte(d.Text), func(a json.RawMessage, b []byte) int { return bytes.Compare(a, b) }); !found {
			f.Others[name] = slices.Insert(f.Others[name], i, json.RawMessage(d.Text))
		}
	}
	for name, variants := range cmp.Or(b, &baseline{}).Pinned {
		for _, d := range variants {
			addOther(name, d)
		}
	}
	for _, v := range l.current(stored, in.Account).Views {
		for name, text := range v.Texts {
			addOther(name, definition{v.Pinned[name], text})
		}
	}
	data, err := rawjson.Marshal(f)
	text := terminal.Reveal(string(rawjson.Indent(data))) + "\n" // a reviewer must see what a model would
	if err != nil || !json.Valid(data) || len(text) > int(maxFileSize) {
		return nil, fault.New(fault.Limit, "the definitions of %s are too large or too deeply nested for a file", s.Name).WithHint("exclude the tools that the project does not use")
	}
	return []byte(text), nil
}
