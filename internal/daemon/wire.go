package daemon

import (
	"encoding/json"
	"log/slog"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// A connection begins with the daemon's greeting, as a line of JSON, and one of these
// bytes from the client. That much must never change, so that any version can
// describe and stop any other.
//
// A job goes on in gob, between two copies of one build: JSON would go over a large
// result twice more, and spoil a path or a variable that is not UTF-8. The client
// sends a request, the job's input, and then any replies. The daemon sends events, and
// after the event that is Done, any output.
const (
	wantJob  = 'j'
	wantList = 'l' // the daemon sends its connections, as a line of JSON
	wantStop = 's' // the daemon hangs up once its children are gone
)

// A Status is what a daemon says of itself.
type Status struct {
	PID         int       `json:"pid"`
	Version     string    `json:"version"`
	Started     time.Time `json:"started"`
	IdleTimeout string    `json:"idle_timeout"`
	// Calls counts the jobs under way.
	Calls    int  `json:"calls"`
	Stopping bool `json:"stopping"`
}

// A greeting that is not Stopping promises to take a job.
type greeting struct {
	Status
	Build    string            `json:"build"`
	Settings map[string]string `json:"settings"`
}

type request struct {
	Job     string
	WorkDir string
	Environ []string
	// ConfigStamp shows whether ConfigFile is the same file to the daemon. A path such
	// as /dev/stdin is not.
	ConfigFile, ConfigStamp             string
	LogLevel                            slog.Level
	Warned                              bool
	CanAsk, ShowsProgress, ShowsConsole bool
}

// A payload lets gob carry a value of any type, even a nil one.
type payload[T any] struct{ Value T }

// An event has one of its groups of fields set.
type event struct {
	Log      *record
	Progress *progress
	Console  *console

	Question *core.Question
	ID       int // the question's; an event with only an ID withdraws that question

	Done      bool
	Failure   *fault.Error
	HasOutput bool
	Refused   bool // nothing was run, for the reason in Failure
}

type progress struct {
	Done, Total float64
	Message     string
}

type console struct {
	Text string
	sent chan struct{} // closed once it has left the queue
}

// A record is a slog.Record. Every value but a duration becomes text.
type record struct {
	Level   slog.Level
	Message string
	Attrs   []attr
	server  string // the server that it is about, or ""
}

type attr struct {
	Key, Text string
	Duration  time.Duration
}

// A reply cancels the job, or ends a question.
type reply struct {
	Cancel bool

	ID                  int
	Content             json.RawMessage
	Declined, Dismissed bool
}
