package harness

import (
	"encoding/json"
	"errors"
	"os/exec"
)

// Serve starts cmd, which is mcprt serve with --http and --json, and returns the gateway's URL.
// If the gateway does not start, no process is left.
func Serve(cmd *exec.Cmd) (url string, _ error) {
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	var serving struct{ URL string }
	if err := json.NewDecoder(stdout).Decode(&serving); err != nil || serving.URL == "" {
		_ = cmd.Process.Kill() // it may have ended already
		return "", errors.Join(errors.New("the gateway did not start"), err, cmd.Wait())
	}
	return serving.URL, nil
}
