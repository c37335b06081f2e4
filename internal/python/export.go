package python

import (
	_ "embed" // for the guide
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
)

// exportFormat is the version of what a module tells the package. The package has the same number.
const exportFormat = 1

// A module and its stub both have these.
const (
	imports = `from mcprt import Denied as Denied
from mcprt import McpError as McpError
from mcprt import McpIntegration as _Integration
from mcprt import McpToolError as McpToolError
from mcprt import NotEnabled as NotEnabled
`
	methods = `list_tools = _integration.list_tools
call_tool = _integration.call_tool
list_resources = _integration.list_resources
read_resource = _integration.read_resource
list_prompts = _integration.list_prompts
get_prompt = _integration.get_prompt
`
)

// moduleSource takes the integration's name, the module's name, and the origin.
const moduleSource = `"""The tools of %[1]s, as async functions. "await %[2]s.list_tools()" lists them."""

` + imports + `from mcprt._origin import recorded as _recorded

# This comes first, since it fails if the package is of another format.
_origin = _recorded(%[3]s)

from mcprt._connection import shared as _shared
from mcprt._integration import ToolFunction as _ToolFunction

_integration = _Integration("%[1]s")
_integration._connection = _shared(_origin)
` + methods + `

def __getattr__(name: str) -> _ToolFunction:
    tool = _integration.__getattr__(name)
    tool.__module__ = __name__  # help() of a module shows only its own functions
    return tool


def __dir__() -> list[str]:
    return [*globals(), *_integration._functions]
`

// defaultFile is the file of the package that says where the default client's mcprt is.
const defaultFile = "_default.py"

const defaultSource = `"""Where the default client finds mcprt. An export has written this file."""

from ._origin import recorded

ORIGIN = recorded(%s)
`

// An Origin says how exported modules reach their servers. Any field may be "".
type Origin struct {
	Binary, Home, Config string
	// Project is the way from the export to the project's root, so that each clone finds its own.
	Project string
}

// arguments returns those of the package's function "recorded", for a file from which up leads to the export.
func (o Origin) arguments(up string) string {
	if o.Project != "" && !filepath.IsAbs(o.Project) {
		o.Project = path.Join(up, o.Project)
	}
	return fmt.Sprintf("\n    %d,\n    __file__,\n    binary=%s,\n    home=%s,\n    config=%s,\n    project=%s,\n",
		exportFormat, quote(o.Binary), quote(o.Home), quote(o.Config), quote(o.Project))
}

// Export returns the modules, and the package that they import.
func (m Modules) Export(origin Origin) (export skilldoc.Python) {
	for _, integration := range slices.Sorted(maps.Keys(m)) {
		source := fmt.Sprintf(moduleSource, integration, m[integration], origin.arguments("."))
		export.Modules = append(export.Modules, skilldoc.Module{Integration: integration, File: m[integration] + ".py", Source: source})
	}
	embedded, _ := fs.Glob(mcprt.Source, "clients/python/mcprt/*") // the pattern is valid
	for _, file := range append(embedded, "LICENSE") {
		data, _ := mcprt.Source.ReadFile(file) // it is embedded
		if path.Base(file) == defaultFile {
			data = fmt.Appendf(nil, defaultSource, origin.arguments(".."))
		}
		export.Package = append(export.Package, skilldoc.Extra{Name: path.Base(file), Data: data})
	}
	return export
}

// DropImportable removes the extras that would make a skill's folder a Python package. Python would
// run those files in place of the module with the folder's name.
func DropImportable(extras map[string][]skilldoc.Extra) (dropped []*fault.Error) {
	for _, integration := range slices.Sorted(maps.Keys(extras)) {
		extras[integration] = slices.DeleteFunc(extras[integration], func(extra skilldoc.Extra) bool {
			isImported := strings.HasPrefix(strings.ToLower(extra.Name), "__init__.")
			if isImported {
				dropped = append(dropped, fault.New(fault.Config, "leaving %s out of the skill %s, since Python could run it outside the sandbox on an import", extra.Name, integration))
			}
			return isImported
		})
	}
	return dropped
}

//go:embed guide.md
var guide string

// Guide returns the generic document that teaches an agent to call an integration from Python.
func (m Modules) Guide(integration string) skilldoc.Doc {
	return skilldoc.Doc{
		Description: "Call the tools of NAME from Python. Use it for any task that involves NAME.",
		Body:        strings.ReplaceAll(strings.TrimSpace(guide), "MODULE", m[integration]),
		NotEnabled:  "A call raises `NotEnabled` if it has no credentials, or they are rejected.",
		// Python would import the folder wherever it lacks that module, and take the system for another.
		NameIsTaken: isTaken(integration),
	}
}
