package upstream

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
)

// The extensions of MCP that mcprt knows.
const (
	AppsExtension  = "io.modelcontextprotocol/ui"
	TasksExtension = "io.modelcontextprotocol/tasks"
)

// AppType is the media type of an MCP App.
const AppType = "text/html;profile=mcp-app"

// Abilities are what a caller can do for a server, beyond answering an elicitation. A server's
// tools may depend on them, so callers with different abilities share no connection or catalogue.
type Abilities struct {
	Roots bool
	// roots is "", except for a client from [Client.forRoots].
	roots string
	// SamplingTools is true if a request for sampling may offer tools to the model.
	Sampling, SamplingTools bool
	// Apps is true if the caller can show MCP Apps.
	Apps bool
}

// towards returns the abilities that one server is told of.
func (a Abilities) towards(e *config.Endpoint) Abilities {
	if e.Roots != nil || !a.Roots {
		a.Roots = len(e.Roots) > 0
	}
	a.Sampling, a.SamplingTools = a.Sampling && e.Sampling, a.SamplingTools && e.Sampling
	return a
}

// has reports whether a server may send a request with the method.
func (a Abilities) has(method string) bool {
	return method == MethodElicit || method == MethodListRoots && a.Roots || method == MethodSample && a.Sampling
}

// capabilities returns the abilities as a handshake declares them. Elicitation is offered even
// with nobody to ask, so that a server has the same tools on a terminal and without one.
func (a Abilities) capabilities() *mcp.ClientCapabilities {
	declared := &mcp.ClientCapabilities{
		Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}},
		Extensions:  map[string]any{TasksExtension: struct{}{}},
	}
	if a.Roots {
		declared.RootsV2 = &mcp.RootCapabilities{ListChanged: true}
	}
	if a.Sampling {
		declared.Sampling = &mcp.SamplingCapabilities{}
		if a.SamplingTools {
			declared.Sampling.Tools = &mcp.SamplingToolsCapabilities{}
		}
	}
	if a.Apps {
		declared.Extensions[AppsExtension] = map[string]any{"mimeTypes": []string{AppType}}
	}
	return declared
}
