//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// throughDaemon runs scripts with a daemon in their home, where they must pass as
// they do without one.
func throughDaemon(params testscript.Params) testscript.Params {
	params.Dir = ""
	// The others are slow, make no call, or look for the signs of a cold start.
	for name := range strings.FieldsSeq("arguments catalog config filters http jq notion permissions project record render save signin stdio text timeout url") {
		params.Files = append(params.Files, filepath.Join("testdata", name+".txtar"))
	}
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setup(env); err != nil {
			return err
		}
		daemon := func(args ...string) error {
			cmd := exec.Command(build.Binary(), append([]string{"daemon"}, args...)...)
			cmd.Env = env.Vars
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("daemon %s: %w\n%s", args, err, output)
			}
			return nil
		}
		env.Defer(func() {
			err := daemon("stop")
			log, _ := os.ReadFile(filepath.Join(env.Getenv("MCPRT_HOME"), "daemon", "log"))
			if err != nil || !bytes.Contains(log, []byte("msg=served")) {
				env.T().Fatal(fmt.Sprintf("the daemon was not used, or not stopped: %v\n%s", err, log))
			}
		})
		return daemon("start", "--idle-timeout", "2m")
	}
	return params
}
