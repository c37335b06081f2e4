package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/upstream"
)

// checkConfinement says what a confined server can reach. The server has been started by now.
func (in *integration) checkConfinement() {
	env := in.setup.environment()
	e, err := in.server.Resolve(env)
	if err != nil || e.Confine == nil { // the check of the connection reports each error
		return
	}
	program, err := upstream.ProgramPaths(e)
	if err != nil {
		return
	}
	message := "it is " + phrase.Confined(e.Confine.Confinement)
	if len(program) > 0 {
		message += "; for its program it also reads " + phrase.QuoteAll(program)
	}
	in.pass("confinement", message)
	if slices.ContainsFunc(e.Confine.Write, func(dir string) bool { return dir == "/" || strings.HasPrefix(env.UserHome+"/", dir+"/") }) {
		in.warn("confinement", "it can change files that you run unconfined, such as "+filepath.Join(env.UserHome, ".profile"),
			"in confine.write, name only the folders that it works in")
	}
}
