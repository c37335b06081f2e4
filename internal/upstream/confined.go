package upstream

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
	"github.com/mcprt/mcprt/internal/upstream/confine"
)

// confined returns the command and the spec of a confined server.
func confined(e config.Endpoint) (child.Command, confine.Spec) {
	c := e.Confine
	spec := confine.Spec{
		Read: c.Read, Write: c.Write, Network: c.Network, Needs: c.Needs, MayOpen: c.MayOpen,
		Own: c.Folder(e.Name, e.Account), UserHome: c.UserHome,
	}
	spec.Hidden, spec.HiddenFiles = c.Private()
	if c.Home != "" {
		spec.Fixed = project.Known(c.Home)
	}
	command := child.Command{Path: e.Command, Args: e.Args, Dir: e.Dir, Env: e.Env}
	// A folder that the server only happens to start in would be empty to it, and read-only.
	isNamed := slices.ContainsFunc(slices.Concat(c.Read, c.Write), func(dir string) bool { return strings.HasPrefix(e.Dir+"/", dir+"/") })
	if e.Neutral || !c.HasCwd && !isNamed && !launch.HasRelativePath(e.Command, e.Args) && !launch.FindsIn(e.Dir, e.Command, e.Args) {
		command.Dir = ""
	}
	return command, spec
}

// ProgramPaths returns what a confined server can read because its program needs it.
func ProgramPaths(e config.Endpoint) ([]string, error) { return confine.ProgramPaths(confined(e)) }

func startConfined(ctx context.Context, e config.Endpoint) (*child.Process, error) {
	command, spec := confined(e)
	process, err := confine.Start(ctx, command, spec)
	return process, quotable(e, err)
}

// downloadTimeout bounds the download of a confined server's package, unless connect_timeout is longer.
const downloadTimeout = 5 * time.Minute

func downloadConfined(ctx context.Context, e config.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, max(downloadTimeout, e.ConnectTimeout))
	defer cancel()
	command, spec := confined(e)
	return quotable(e, confine.Download(ctx, command, spec))
}

// quotable scrubs and shortens an error of package confine, which may quote a package manager.
func quotable(e config.Endpoint, err error) error {
	problem, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	lines := strings.Split(strings.TrimSpace(problem.Message), "\n")
	lines = lines[:min(len(lines), stderrLines)]
	for i, line := range lines {
		lines[i] = loggable(e, line)
	}
	return fault.New(problem.Kind, "%s", strings.Join(lines, "\n")).WithFix(problem.Fix)
}

// signsOfConfinement matches how programs report a file or a network that is out of reach.
var signsOfConfinement = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)ENOENT|EROFS|EACCES|no such file|read-only file system|permission denied|` +
		`ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|fetch failed|net::ERR_|network is unreachable|connection refused|name resolution|no such host`)
})

// confinedAdvice returns "" unless a confined server's tool has failed for what looks like its confinement.
func confinedAdvice(e config.Endpoint, result Result) string {
	if e.Confine == nil || !result.IsError || !signsOfConfinement().Match(result.JSON[:min(len(result.JSON), 8<<10)]) {
		return ""
	}
	return "the user may have to see to the server " + e.Name + ", since " + confinedHint(e.Confine)
}

// confinedHint names the settings that may be why a confined server has failed.
func confinedHint(c *config.Confinement) string {
	hint := "it is confined: if it needs more files, add their folder to confine.read or confine.write"
	if !c.Network {
		hint += "; if it needs the network, set confine.network = true"
	}
	return hint
}
