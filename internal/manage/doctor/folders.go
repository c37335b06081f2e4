package doctor

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// checkFolders warns of a server that works on files, and has been given no folder. Such a server starts and
// lists its tools all the same. It is known by a read-only tool that lists what it is allowed, which is called.
func (in *integration) checkFolders(ctx context.Context) {
	listsFolders := regexp.MustCompile(`(?i)^(list|get)[-_]?allowed[-_]?(dirs|directories|folders|paths|roots)$`)
	i := slices.IndexFunc(in.tools, func(tool core.Tool) bool { return tool.ReadOnly && listsFolders.MatchString(tool.OwnName) })
	if i < 0 || len(in.server.Roots) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, in.server.ConnectTimeout)
	defer cancel()
	answer, err := in.session.Do(ctx, core.Request{Method: core.CallTool, Integration: in.name, Name: in.tools[i].OwnName})
	said := slices.Concat(answer.JSON, rawjson.String(answer.Text))
	if err == nil && !bytes.Contains(said, []byte("/")) && !bytes.Contains(said, []byte(`\\`)) {
		in.warn("folders", in.tools[i].OwnName+" names no folder, so its other tools will fail, unless a client of mcprt serve gives it roots",
			`add a folder to its args, or set roots = ["/path/to/folder"], in its entry in `+in.server.File)
	}
}
