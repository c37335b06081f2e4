// Package jq runs a jq expression on raw JSON. What the expression leaves unchanged comes out as it
// went in: a number keeps its digits, and an object keeps the order of its keys.
package jq

import (
	"context"
	"encoding/json"
	"errors"
	"runtime/metrics"
	"time"

	"github.com/itchyny/gojq"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A Query is a compiled expression. It cannot read variables of the environment, files or modules.
type Query struct {
	code *gojq.Code
	// maxHeap is the size of the process's heap at which a run is stopped.
	maxHeap bytesize.Size
}

// exactRounding leaves a long integer as it is. gojq's own functions would make a float of it, and lose digits.
const exactRounding = `
def _round(f): if type == "number" and length > 1e15 and (tostring | test("^-?[0-9]+$")) then . else f end;
def _floor: _round(floor); def _ceil: _round(ceil); def _nearest: _round(round); def _trunc: _round(trunc);
def floor: _floor; def ceil: _ceil; def round: _nearest; def trunc: _trunc; .`

// Compile checks an expression's syntax, functions and variables.
func Compile(expression string) (*Query, error) {
	parsed, err := gojq.Parse(expression)
	if err != nil {
		return nil, err
	}
	prelude, _ := gojq.Parse(exactRounding) // it is valid
	parsed.FuncDefs = append(prelude.FuncDefs, parsed.FuncDefs...)
	readsEnvironment := false
	code, err := gojq.Compile(parsed, gojq.WithEnvironLoader(func() []string {
		readsEnvironment = true
		return nil
	}))
	if err != nil {
		return nil, err
	} else if readsEnvironment { // each variable would be null, with no error
		return nil, errors.New("env and $ENV are not available")
	}
	return &Query{code, 2 * bytesize.GiB}, nil
}

// An Output is all that a run has yielded.
type Output struct {
	Values []json.RawMessage
	// Repeated is a key that an object of the input has twice, as a JSON string, or "". The expression saw its last value.
	Repeated string
}

// Run runs the query on valid JSON. It returns as soon as ctx ends, although a single long step, such as
// a match of a regular expression, goes on in the background.
func (q *Query) Run(ctx context.Context, input json.RawMessage) (Output, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var out Output
	done := make(chan error, 1)
	go func() { done <- q.run(running, input, &out) }()

	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-done:
			if err != nil && ctx.Err() != nil {
				return Output{}, fault.Interrupted(ctx)
			} else if err != nil {
				return Output{}, err
			}
			return out, nil
		case <-ctx.Done():
			return Output{}, fault.Interrupted(ctx)
		case <-tick:
			metrics.Read(heap)
			if bytesize.Size(heap[0].Value.Uint64()) > q.maxHeap {
				return Output{}, fault.New(fault.Limit, "it needs over %s of memory", q.maxHeap)
			}
		}
	}
}

func (q *Query) run(ctx context.Context, input json.RawMessage, out *Output) error {
	doc := decode(input)
	out.Repeated = doc.repeated
	for values := q.code.RunWithContext(ctx, doc.root); ; {
		value, ok := values.Next()
		if !ok {
			return nil
		}
		if err, failed := value.(error); failed {
			if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.ExitCode() == 0 {
				return nil
			}
			return errors.New(fault.Excerpt(err.Error(), 500)) // it may quote the whole input
		}
		encoded, err := doc.encode(nil, value, 0)
		if err != nil {
			return err
		}
		out.Values = append(out.Values, encoded)
	}
}
