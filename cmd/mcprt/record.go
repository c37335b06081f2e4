package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/daemon"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/recording"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// This file serves --record and --replay.

const maxRecording = bytesize.GiB

// recordable adds the two flags to a command that ends in [app.dispatch].
func (a *app) recordable(cmd *cobra.Command) *cobra.Command {
	add := func(name string, file *string, usage string) {
		cmd.Flags().Func(name, usage, func(path string) error {
			switch {
			case a.record != "" || a.replay != "":
				return errors.New("give only one --record or --replay")
			case path == "" || path == "-":
				return errors.New("name a file")
			}
			*file = path
			return nil
		})
	}
	add("record", &a.record, "save what the servers answer in this `FILE`, without secrets")
	add("replay", &a.replay, "take the servers' answers from this `FILE`, and reach no server")
	return cmd
}

type recordOutput struct {
	Result    *core.Result
	Recording core.Recording
}

// recordJob is callJob with a recording. It goes to the daemon too, whose servers may hold state.
var recordJob = daemon.Job[printRequest, recordOutput]{
	Name: "record",
	Run: func(ctx context.Context, session *core.Session, in printRequest, screen daemon.Screen) (out recordOutput, failure error) {
		recorded, err := session.Record(ctx, func(recorded *core.Session) { out.Result, failure = serveForPrinting(ctx, recorded, in, screen) })
		if err != nil {
			return out, fault.AfterSend(fault.Wrap(err, fault.Usage, "the run has ended, but cannot be recorded"))
		}
		out.Recording = recorded
		return out, failure
	},
}

// recordCall records a run that fails too, since a failure is worth a test.
func (a *app) recordCall(ctx context.Context, in printRequest, show func(*core.Result, error) error) error {
	if err := checkRecordingPlace(ctx, a.record); err != nil {
		return fault.New(fault.Usage, "cannot record: %w", err).WithHint("give --record a new file, or an earlier recording, in a folder that you can write to")
	}
	return perform(ctx, a, recordJob, in.Request.Integration, in, func(out recordOutput, failure error) error {
		switch {
		case out.Recording.File == nil:
		case ctx.Err() != nil, failure != nil && out.Recording.IsEmpty && files.Exists(a.record):
			a.err.line("The run did not get far enough to be recorded, so " + a.record + " was not written.")
		default:
			err := files.ReplaceAll(files.Private, files.File{Path: a.record, Data: out.Recording.File})
			if err != nil && failure == nil {
				return a.showBeside(out.Result, fault.AfterSend(fault.Wrap(err, fault.Usage, "the run has ended, but its recording cannot be saved")), show)
			} else if err != nil {
				a.warn(fault.Wrap(err, fault.Usage, "the recording cannot be saved"))
			}
		}
		return show(out.Result, failure)
	})
}

// checkRecordingPlace finds, before any tool has run, whether a recording may be written at path.
func checkRecordingPlace(ctx context.Context, path string) error {
	switch old, err := files.Read(path, maxRecording); {
	case strings.HasSuffix(filepath.ToSlash(path), "/"):
		return fmt.Errorf("%s is a folder", path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case len(old) > 0 && !recording.Is(old):
		return fmt.Errorf("%s exists, and is not a recording", path)
	}
	return checkWritable(ctx, path, files.Shared)
}

// replayCall needs no daemon, since it starts no server. A request that the recording lacks
// fails the command, even if the guest or the script has caught the error.
func (a *app) replayCall(ctx context.Context, in printRequest, show func(*core.Result, error) error) error {
	data, err := files.Read(a.replay, maxRecording)
	if err != nil {
		return fault.New(fault.Usage, "cannot replay: %w", err).WithHint("name a file that --record has written")
	}
	player, err := recording.Read(data)
	if err != nil {
		e := fault.Wrap(err, fault.Usage, "cannot replay "+a.replay)
		return e.WithHint("%s", cmp.Or(e.Hint(), "name a file that --record has written"))
	}
	return a.withSession(func(session *core.Session) error {
		result, failure := serveForPrinting(ctx, session.Replay(player), in, daemon.Screen{Console: a.err.line})
		if miss := player.Miss(); miss != nil && (failure == nil || !strings.Contains(failure.Error(), miss.Message)) {
			a.warn(failure)
			return a.showBeside(result, miss, show)
		}
		if unused := player.Unused(); len(unused) > 0 && failure == nil {
			a.err.line(fmt.Sprintf("Recorded requests that were not made: %d, such as: %s", len(unused), unused[0]))
		}
		return show(result, failure)
	})
}

// showBeside shows a result, and fails all the same. With --json only the error is printed, as the one document.
func (a *app) showBeside(result *core.Result, failure error, show func(*core.Result, error) error) error {
	if a.json {
		result = nil
	}
	return show(result, failure)
}
