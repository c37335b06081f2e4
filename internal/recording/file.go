// Package recording keeps what the servers answered during one run, and gives those answers
// again without the servers. A [Recorder] makes a file, and a [Player] reads the file.
package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
)

const (
	formatName = "mcprt-recording"
	version    = 1
)

// A file is a recording as it is stored. It holds nothing that differs between two runs
// that asked the same and were told the same.
type file struct {
	Format    string     `json:"format"`
	Version   int        `json:"version"`
	Exchanges []exchange `json:"exchanges"`
	// Guests holds what each integration was given beside its servers' answers. A script has the name [Script].
	Guests  map[string]*guest  `json:"integrations,omitempty"`
	Servers map[string]*server `json:"servers"`
}

// Script stands for a script where a method takes an integration's name.
const Script = "(script)"

// An exchange is one request and its outcome.
type exchange struct {
	Server string      `json:"server"`
	Method host.Method `json:"method"`
	// Name is the tool, the prompt or the URI. In a listing it is the cursor.
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Result is an MCP result, or a page of a listing.
	Result   json.RawMessage `json:"result,omitempty"`
	Scrubbed bool            `json:"scrubbed,omitempty"`
	Error    *failure        `json:"error,omitempty"`
}

func exchangeFor(req host.Request) exchange {
	e := exchange{Server: req.Server, Method: req.Method, Name: req.Name, Arguments: bytes.Clone(req.Arguments)}
	if _, isListing := req.Method.List(); isListing {
		e.Name = req.Cursor
	}
	return e
}

// A server is a catalogue, or the reason why there was none.
type server struct {
	upstream.About
	// Tools is nil if the run did not need them.
	Tools []json.RawMessage `json:"tools,omitzero"`
	Error *failure          `json:"error,omitempty"`
}

type guest struct {
	// Settings are those that the user's config gave.
	Settings json.RawMessage `json:"settings,omitempty"`
	// State has the values that the run found, before it changed any.
	State map[string]json.RawMessage `json:"state,omitempty"`
	// Clock has each reading of the time of day.
	Clock []reading `json:"clock,omitempty"`
	// Seed decides every random value. It is "" if none was drawn.
	Seed string `json:"seed,omitempty"`

	changed map[string]*bool // while recording, the keys of the state that the run has written
	drawn   map[string]*int  // by request, how many runs have drawn random values
}

type reading struct {
	Time time.Time `json:"time"`
	// Again is how many further readings gave the same time.
	Again int `json:"again,omitempty"`
}

// A failure leaves out the error's hint, which names the user's own files.
type failure struct {
	Kind       fault.Kind      `json:"kind"`
	Message    string          `json:"message"`
	MayHaveRun bool            `json:"may_have_run,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	e := fault.From(err, fault.Transport)
	return &failure{e.Kind, e.Message, e.MayHaveRun, bytes.Clone(e.Result)}
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	e := &fault.Error{Kind: f.Kind, Message: f.Message, MayHaveRun: f.MayHaveRun, Result: f.Result}
	return e.WithHint("the recording has this error")
}

// Is reports whether data is a recording of any version.
func Is(data []byte) bool {
	text, _ := textfile.Decode(data) // what is not text has no format
	return rawjson.Text(rawjson.At(text, "format")) == formatName
}

func decode(data []byte) (*file, error) {
	var compact bytes.Buffer
	data, err := textfile.Decode(data) // an editor may have saved it
	if err := cmp.Or(err, json.Compact(&compact, data)); err != nil {
		return nil, fault.New(fault.Usage, "it is not a recording, since it is not JSON: %w", err)
	}
	switch data := compact.Bytes(); {
	case !Is(data):
		return nil, errors.New("it is not a recording")
	case string(rawjson.At(data, "version")) != strconv.Itoa(version):
		return nil, fault.New(fault.Usage, "it is a recording of version %s, and this mcprt reads version %d", fault.Excerpt(string(rawjson.At(data, "version")), 20), version).
			WithHint("upgrade mcprt, or record the run again")
	}
	var f file
	if err := json.Unmarshal(compact.Bytes(), &f); err != nil {
		return nil, fault.New(fault.Usage, "the recording is damaged: %w", err)
	}
	for i, e := range f.Exchanges {
		switch {
		case f.Servers[e.Server] == nil:
			return nil, fault.New(fault.Usage, "exchange %d is with %q, which is not under \"servers\"", i+1, fault.Excerpt(e.Server, 100))
		case e.Error == nil && !rawjson.IsObject(e.Result):
			return nil, fault.New(fault.Usage, "exchange %d has neither an error nor an object as its result", i+1)
		case e.Error != nil && !isKind(e.Error.Kind):
			return nil, fault.New(fault.Usage, "the error of exchange %d has no valid kind", i+1)
		}
	}
	for name, s := range f.Servers {
		if s == nil || s.Error != nil && !isKind(s.Error.Kind) {
			return nil, fault.New(fault.Usage, "the server %q has neither tools nor a valid error", fault.Excerpt(name, 100))
		}
	}
	return &f, nil
}

// isKind checks only the form of a kind, which is written unquoted into guests' replies.
func isKind(kind fault.Kind) bool {
	return kind != "" && len(bytes.Trim([]byte(kind), "abcdefghijklmnopqrstuvwxyz_")) == 0
}
