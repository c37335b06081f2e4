package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// Start runs command in the background, and returns a connection once a daemon
// answers. started is false if another process started that daemon first.
//
// The command must call [Folder.Serve], and print an error as --json does.
func (f Folder) Start(ctx context.Context, command []string) (conn *Conn, started bool, err error) {
	for range 3 { // a daemon that started first may have been stopped since
		conn, started, err = f.start(ctx, command)
		if !errors.Is(err, ErrRunning.Kind) {
			break
		}
	}
	return conn, started, err
}

func (f Folder) start(ctx context.Context, command []string) (_ *Conn, started bool, _ error) {
	if err := f.create(); err != nil {
		return nil, false, err
	}
	var output bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout = f.neutralDir(), environment(f.home), &output
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, false, fault.New(fault.Config, "cannot start the daemon: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	// If another daemon answers, wait for ours to exit. Otherwise ours might take over after a stop.
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 100*time.Millisecond) {
		select {
		case ended := <-exited:
			conn, err := f.Dial(ctx)
			if errors.Is(err, ErrAbsent) || err == nil && conn.Stopping {
				err = f.failedStart(output.Bytes(), ended)
			}
			if err != nil && conn != nil {
				conn.Close()
			}
			return conn, false, err
		case <-ctx.Done():
			return nil, false, fault.Interrupted(ctx)
		case <-time.After(pause):
		}
		if conn, err := f.Dial(ctx); err == nil && conn.PID == cmd.Process.Pid {
			return conn, true, nil
		} else if err == nil {
			conn.Close()
		} else if !errors.Is(err, ErrAbsent) && ctx.Err() == nil {
			_ = cmd.Process.Kill() // nobody could reach it
			return nil, false, err
		}
	}
}

// neutralDir is a working directory that keeps no disk from being unmounted, and that
// is in no project.
func (f Folder) neutralDir() string {
	return filepath.VolumeName(f.home) + string(filepath.Separator)
}

func (f Folder) failedStart(output []byte, ended error) error {
	var report struct {
		Error struct{ Kind, Message, Hint string }
	}
	if json.Unmarshal(output, &report) == nil && report.Error.Kind != "" {
		return fault.New(fault.Kind(report.Error.Kind), "%s", report.Error.Message).WithHint("%s", report.Error.Hint)
	}
	if ended == nil {
		ended = errors.New("it was stopped")
	}
	return fault.New(fault.Transport, "the daemon ended as it started: %w", ended).WithHint("see %s", f.Log())
}
