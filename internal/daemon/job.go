package daemon

import (
	"context"
	"encoding/gob"

	"github.com/mcprt/mcprt/internal/core"
)

// A Job is a kind of work that needs a session, in the daemon or in a command's own process.
//
// In and Out are sent with encoding/gob. Only exported fields are sent, and an empty
// slice arrives as nil.
type Job[In, Out any] struct {
	Name string
	// Repeatable is true if it calls no tool, so it may be done again if the daemon dies.
	Repeatable bool
	// Run does the work. Its output reaches the caller even beside an error.
	Run func(ctx context.Context, session *core.Session, in In, screen Screen) (Out, error)
}

// A Screen is where a job shows things and asks questions while it runs. Any field may be nil.
type Screen struct {
	Progress func(done, total float64, message string)
	Console  func(text string)
	Ask      core.Ask
}

// A Handler is a [Job] of any types.
type Handler interface {
	name() string
	read(*gob.Decoder) (task, error)
}

// A task is a job with its input. It returns the payload of its output.
type task func(context.Context, *core.Session, Screen) (any, error)

func (j Job[In, Out]) name() string { return j.Name }

func (j Job[In, Out]) read(decoder *gob.Decoder) (task, error) {
	var in payload[In]
	err := decoder.Decode(&in)
	return func(ctx context.Context, session *core.Session, screen Screen) (any, error) {
		out, err := j.Run(ctx, session, in.Value, screen)
		return payload[Out]{out}, err
	}, err
}
