// Package keyvalue serves a guest's requests for its state. It owns the format of a
// [state.Store]'s records, and their bounds, so that every store behaves alike.
package keyvalue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guard/flow"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/state"
)

const (
	// formatVersion is that of a record: {"version":1,"values":{KEY:VALUE,…}}, sorted by key. It may also
	// have "labels": those of all the sessions that have written to it.
	formatVersion = 1
	maxKey        = 512
	maxDepth      = 1000 // well within what the parser of a record takes
	// keyCost counts towards max_state_size for each key, and so bounds how many there are.
	keyCost = 64
	// requestsPerCall is how many requests a run may make for each of its max_calls. That is
	// enough to read every key of a full state.
	requestsPerCall = 20
)

// OwnerOf returns whose state the named skill in a folder has. As in the record of trust, a
// project's .mcprt stays unresolved, so a link to another project's gets none of that project's state.
func OwnerOf(folder config.Folder, name string) state.Owner {
	if folder.Scope == config.Home || folder.Scope == config.Program {
		return state.Owner{Integration: name, Source: string(folder.Scope)}
	}
	source := filepath.Join(files.RealPath(filepath.Dir(folder.Dir)), filepath.Base(folder.Dir))
	return state.Owner{Integration: name, Source: source}
}

// A State is one account's state of one integration, for one run. It is a [host.Host] for
// the methods about state.
type State struct {
	Store   state.Store
	Owner   state.Owner
	Account string
	Limits  policies.Limits
	// Frozen, unless nil, is the answer to every write.
	Frozen error
	// Flow is nil unless data flow is checked. A write leaves the session's labels in the state, and a read gives the session the state's.
	Flow *flow.Session

	requests atomic.Int64
	// lastRead saves parsing the record again for each key that a run reads.
	lastRead atomic.Pointer[parsedRecord]
}

type parsedRecord struct {
	record []byte
	values rawjson.Object
	labels flow.Labels
}

// Do serves one request. A write is stored before Do returns.
func (s *State) Do(ctx context.Context, req host.Request) (host.Result, error) {
	if most := requestsPerCall * int64(s.Limits.Calls); s.requests.Add(1) > most {
		return host.Result{}, fault.New(fault.Limit, "the integration has used its state %d times, which is all that its max_calls of %d allows", most, s.Limits.Calls)
	}
	if len(req.Name) > maxKey || !utf8.ValidString(req.Name) || req.Name == "" && req.Method != host.ListState {
		return host.Result{}, fault.New(fault.InvalidArguments, "a key of the state must be a text of 1 to %d bytes", maxKey)
	}
	serve := s.write
	if req.Method == host.GetState || req.Method == host.ListState {
		serve = s.read
	}
	answer, err := serve(ctx, req)
	if _, known := errors.AsType[*fault.Error](err); err != nil && ctx.Err() != nil {
		err = fault.Interrupted(ctx)
	} else if err != nil && !known {
		err = fault.Withhold(fault.Config, "the store of state has failed", err)
	}
	return host.Result{JSON: answer}, err
}

func (s *State) read(ctx context.Context, req host.Request) (json.RawMessage, error) {
	record, err := s.Store.Load(ctx, s.Owner, s.Account)
	if err != nil {
		return nil, err
	}
	last := s.lastRead.Load()
	if last == nil || record == nil || !bytes.Equal(last.record, record) {
		last = &parsedRecord{record: record}
		last.values, last.labels, err = s.parse(record)
		if err != nil {
			return nil, err
		}
		s.lastRead.Store(last)
	}
	values := last.values
	if _, err := s.addLabels(ctx, last.labels); err != nil {
		return nil, err
	} else if req.Method == host.GetState {
		return bytes.Clone(values.Get(req.Name)), nil // a slice would keep the whole record in memory
	}
	var keys []json.RawMessage
	for _, value := range values {
		if strings.HasPrefix(value.Name, req.Name) {
			keys = append(keys, rawjson.String(value.Name))
		}
	}
	return rawjson.Array(keys), nil
}

func (s *State) write(ctx context.Context, req host.Request) (json.RawMessage, error) {
	value := req.Arguments
	switch {
	case s.Frozen != nil:
		return nil, s.Frozen
	case req.Method == host.DeleteState:
		value = nil
	case value == nil && req.Method == host.SetState, !isStorable(value), !isStorable(req.Old):
		return nil, fault.New(fault.InvalidArguments, "a value of the state must be JSON in UTF-8, nested at most %d deep", maxDepth)
	}
	read, err := s.addLabels(ctx, flow.Labels{})
	if err != nil {
		return nil, err
	}
	var stored bool
	var found flow.Labels
	err = s.Store.Update(ctx, s.Owner, s.Account, func(record []byte) ([]byte, error) {
		values, labels, err := s.parse(record)
		found = labels
		stored = req.Method != host.SwapState || bytes.Equal(rawjson.Compact(values.Get(req.Name)), rawjson.Compact(req.Old))
		if err != nil || !stored {
			return record, err
		}
		return s.with(values, labels.With(read), req.Name, value)
	})
	if err != nil || req.Method != host.SwapState {
		return nil, err
	}
	_, err = s.addLabels(ctx, found) // the answer tells of the old value
	return strconv.AppendBool(nil, stored), err
}

// addLabels is [flow.Session.Add], if data flow is checked.
func (s *State) addLabels(ctx context.Context, labels flow.Labels) (flow.Labels, error) {
	if s.Flow == nil {
		return flow.Labels{}, nil
	}
	return s.Flow.Add(ctx, labels)
}

func isStorable(value json.RawMessage) bool {
	return value == nil || utf8.Valid(value) && rawjson.Valid(value) && rawjson.Depth(value) <= maxDepth
}

// with returns the record in which key has the value, or is not set if value is nil. A state
// that is over a limit which was lowered may still shrink.
func (s *State) with(values rawjson.Object, labels flow.Labels, key string, value json.RawMessage) ([]byte, error) {
	before := sizeOf(values)
	values = values.Without(key)
	if value != nil {
		at, _ := slices.BinarySearchFunc(values, key, func(m rawjson.Member, key string) int { return strings.Compare(m.Name, key) })
		values = slices.Insert(values, at, rawjson.Member{Name: key, Value: rawjson.Compact(value)})
	}
	if size := sizeOf(values); size > max(before, s.Limits.StateSize) {
		return nil, fault.New(fault.Limit, "the state would take %d bytes, over its max_state_size of %s", size, s.Limits.StateSize)
	}
	if len(values) == 0 {
		return nil, nil
	}
	record := rawjson.Object{{Name: "version", Value: strconv.AppendInt(nil, formatVersion, 10)}, {Name: "values", Value: values.JSON()}}
	if labels != (flow.Labels{}) {
		encoded, _ := rawjson.Marshal(labels) // strings always encode
		record = record.With("labels", encoded)
	}
	return record.JSON(), nil
}

func sizeOf(values rawjson.Object) (size policies.Size) {
	for _, value := range values {
		size += policies.Size(keyCost + len(value.Name) + len(value.Value))
	}
	return size
}

// parse refuses a record that it cannot read, so that no write replaces the record.
func (s *State) parse(record []byte) (_ rawjson.Object, labels flow.Labels, _ error) {
	if record == nil {
		return nil, labels, nil
	}
	members, err := rawjson.Parse(record)
	version, _ := strconv.Atoi(string(members.Get("version")))
	if version > formatVersion {
		return nil, labels, fault.New(fault.Config, "the state of %s has format version %d, and this mcprt knows only %d", s.Owner.Integration, version, formatVersion).
			WithHint("upgrade mcprt")
	}
	values, inValues := rawjson.Parse(members.Get("values"))
	if written := members.Get("labels"); written != nil && err == nil {
		err = json.Unmarshal(written, &labels)
	}
	if err != nil || inValues != nil || version != formatVersion {
		return nil, labels, fault.New(fault.Config, "the state of %s is damaged, and was left as it is", s.Owner.Integration).
			WithHint("repair or delete it; in a home, it is in the folder state/%s-…", s.Owner.Integration)
	}
	return values, labels, nil
}
