package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// A Usage is what one process took.
type Usage struct {
	PeakBytes int64
	Time      time.Duration
}

// Measure runs cmd, on Unix, and returns its usage and what its Run would have.
func (b Build) Measure(cmd *exec.Cmd) (Usage, error) {
	launcher, err := b.launcher()
	if err != nil {
		return Usage{}, err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return Usage{}, err
	}
	defer read.Close()
	cmd.Path, cmd.Args, cmd.ExtraFiles = launcher, append([]string{launcher, cmd.Path}, cmd.Args[1:]...), []*os.File{write}
	ran := cmd.Run()
	var u Usage
	if err = write.Close(); err == nil {
		_, err = fmt.Fscan(read, &u.PeakBytes, &u.Time)
	}
	return u, errors.Join(ran, err)
}

func (b Build) buildLauncher() (string, error) {
	path := filepath.Join(b.Dir, "peak")
	return path, GoBuild("github.com/mcprt/mcprt/tests/internal/peak", path)
}
