package daemon

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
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

const (
	// sendTimeout bounds the sending of a request, on both sides.
	sendTimeout = time.Minute
	// cancelTimeout is how long a cancelled job has to say how far it came.
	cancelTimeout = 5 * time.Second
)

// A Caller is what a job needs of the process that wants it done, beside the working
// directory and the environment.
type Caller struct {
	ConfigFile string
	Log        slog.Handler
	// Warned is true if the caller has shown the warnings of its config already.
	Warned bool
	Screen
}

// Send has the daemon do the job, and closes conn. If taken is false, the error says
// why not, and it is safe to do the job elsewhere.
func (j Job[In, Out]) Send(ctx context.Context, conn *Conn, caller Caller, in In) (_ Out, taken bool, _ error) {
	defer conn.Close()
	var out payload[Out]
	writer := bufio.NewWriter(conn.socket)
	x := &exchange{Caller: caller, conn: conn, writer: writer, encoder: gob.NewEncoder(writer), open: map[int]context.CancelFunc{}}
	if err := x.request(ctx, j.Name, payload[In]{in}); ctx.Err() != nil && err != nil {
		return out.Value, true, fault.Interrupted(ctx)
	} else if err != nil {
		return out.Value, false, err
	}

	last, err := x.follow(ctx, &out)
	switch {
	case err == nil && last.Failure != nil:
		return out.Value, !last.Refused, last.Failure
	case err == nil:
		return out.Value, true, nil
	case j.Repeatable && ctx.Err() == nil:
		return *new(Out), false, ErrAbsent
	}
	failure := fault.New(fault.Transport, "the daemon ended during the call").WithHint("see %s", conn.folder.Log())
	if ctx.Err() != nil {
		failure = fault.Interrupted(ctx)
	}
	if !j.Repeatable {
		failure = fault.AfterSend(failure)
	}
	return *new(Out), true, failure
}

// An exchange is the caller's side of one job.
type exchange struct {
	Caller
	conn *Conn

	open   map[int]context.CancelFunc // the questions, by id
	asking sync.WaitGroup

	mu      sync.Mutex // held to write
	writer  *bufio.Writer
	encoder *gob.Encoder
}

// request sends the job. After an error the daemon lacks part of it, and runs nothing.
func (x *exchange) request(ctx context.Context, job string, in any) (err error) {
	if err := x.conn.Usable(); err != nil {
		return err
	}
	req := request{
		Job: job, Environ: os.Environ(), LogLevel: slog.LevelDebug,
		Warned: x.Warned, CanAsk: x.Ask != nil, ShowsProgress: x.Progress != nil, ShowsConsole: x.Console != nil,
	}
	for req.LogLevel < slog.LevelError && !x.Log.Enabled(ctx, req.LogLevel) {
		req.LogLevel++
	}
	req.WorkDir, err = os.Getwd()
	if err == nil && x.ConfigFile != "" {
		req.ConfigFile, err = filepath.Abs(x.ConfigFile)
		req.ConfigStamp = stampOf(req.ConfigFile)
	}
	if err != nil {
		return fault.From(err, fault.Config)
	}
	defer x.conn.limit(ctx, sendTimeout)()
	_ = x.writer.WriteByte(wantJob) // it is only buffered
	err = x.write(req, in)
	_, socketBroke := errors.AsType[*net.OpError](err)
	if _, pipeBroke := errors.AsType[*fs.PathError](err); socketBroke || pipeBroke {
		return ErrAbsent
	}
	return err
}

func (x *exchange) write(values ...any) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, value := range values {
		if err := x.encoder.Encode(value); err != nil {
			return err
		}
	}
	return x.writer.Flush()
}

// follow acts on the events, and returns the last. It reads any output into out.
func (x *exchange) follow(ctx context.Context, out any) (event, error) {
	defer context.AfterFunc(ctx, func() {
		_ = x.conn.socket.SetDeadline(time.Now().Add(cancelTimeout))
		_ = x.write(reply{Cancel: true}) // if that fails, so does the next read
	})()
	defer x.asking.Wait()
	ctx, withdrawAll := context.WithCancel(ctx)
	defer withdrawAll()

	for decoder := gob.NewDecoder(x.conn.reader); ; {
		var e event
		switch err := decoder.Decode(&e); {
		case err != nil:
			return e, err
		case e.Done && e.HasOutput:
			return e, decoder.Decode(out)
		case e.Done:
			return e, nil
		case e.Log != nil:
			_ = x.Log.Handle(ctx, e.Log.restore())
		case e.Progress != nil:
			x.Progress(e.Progress.Done, e.Progress.Total, e.Progress.Message)
		case e.Console != nil:
			x.Console(e.Console.Text)
		case e.Question != nil:
			x.ask(ctx, e.ID, *e.Question)
		default:
			x.open[e.ID]()
			delete(x.open, e.ID)
		}
	}
}

// ask answers a question in the background.
func (x *exchange) ask(ctx context.Context, id int, question core.Question) {
	asking, withdraw := context.WithCancel(ctx)
	x.open[id] = withdraw
	x.asking.Go(func() {
		content, err := x.Ask(asking, question)
		// After Ctrl-C, an answer that overtook the cancellation would let the call go on.
		if asking.Err() == nil {
			_ = x.write(reply{ID: id, Content: content, Declined: errors.Is(err, fault.Denied), Dismissed: err != nil})
		}
	})
}

func (r *record) restore() slog.Record {
	restored := slog.NewRecord(time.Now(), r.Level, r.Message, 0)
	for _, a := range r.Attrs {
		if a.Duration != 0 {
			restored.AddAttrs(slog.Duration(a.Key, a.Duration))
		} else {
			restored.AddAttrs(slog.String(a.Key, a.Text))
		}
	}
	return restored
}
