// Package records keeps the guard's records in a [state.Store], each with the version of its format.
package records

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/state"
)

// A Table holds one kind of record, by key. A record that cannot be read is an error, and is never replaced.
type Table[T any] struct {
	Store state.Store
	// Name says what the records are, such as "approvals".
	Name string
	// Version is that of the format of T.
	Version int
}

type stored[T any] struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	Value   *T     `json:"value"`
}

func (t Table[T]) owner() state.Owner { return state.Owner{Integration: t.Name, Source: state.Guard} }

// Load returns nil if there is no such record.
func (t Table[T]) Load(ctx context.Context, key string) (*T, error) {
	data, err := t.Store.Load(ctx, t.owner(), key)
	if err != nil {
		return nil, t.explain(ctx, err)
	}
	record, err := t.parse(data)
	return record.Value, err
}

// All returns every record, by key.
func (t Table[T]) All(ctx context.Context) (map[string]*T, error) {
	found, err := t.Store.Records(ctx, t.owner())
	if err != nil {
		return nil, t.explain(ctx, err)
	}
	all := map[string]*T{}
	for _, data := range found {
		record, err := t.parse(data)
		if err != nil {
			return nil, err
		}
		all[record.Key] = record.Value
	}
	return all, nil
}

// Update replaces a record with what change makes of it, as [state.Store] does. nil stands for no
// record, both ways. change may be called more than once.
func (t Table[T]) Update(ctx context.Context, key string, change func(*T) (*T, error)) error {
	return t.explain(ctx, t.Store.Update(ctx, t.owner(), key, func(data []byte) ([]byte, error) {
		record, err := t.parse(data)
		if err != nil {
			return nil, err
		}
		value, err := change(record.Value)
		if value == nil || err != nil {
			return nil, err
		}
		return rawjson.Marshal(stored[T]{t.Version, key, value})
	}))
}

func (t Table[T]) parse(data []byte) (record stored[T], _ error) {
	if data == nil {
		return record, nil
	}
	switch err := json.Unmarshal(data, &record); {
	case record.Version > t.Version:
		return stored[T]{}, fault.New(fault.Config, "a record of the %s has format version %d, and this mcprt knows only %d", t.Name, record.Version, t.Version).
			WithHint("upgrade mcprt")
	case err != nil || record.Version != t.Version || record.Value == nil:
		return stored[T]{}, fault.New(fault.Config, "a record of the %s is damaged, and was left as it is", t.Name).
			WithHint("repair or delete it; in a home, it is in the folder state/%s-…", t.Name)
	}
	return record, nil
}

// explain withholds the text of a program's own store, which a model would read.
func (t Table[T]) explain(ctx context.Context, err error) error {
	switch _, known := errors.AsType[*fault.Error](err); {
	case err == nil || known:
		return err
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	}
	return fault.Withhold(fault.Config, "the store of the "+t.Name+" has failed", err)
}
