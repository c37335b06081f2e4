package core

import (
	"github.com/mcprt/mcprt/policies"
)

// forModel returns a tool with a name and a schema that the model APIs take.
func (c *Call) forModel(tool Tool) Tool {
	tool.Name = policies.ModelName(tool.Integration, tool.OwnName)
	tool.InputSchema = c.session.core.schemas.Mend(tool.InputSchema)
	return tool
}
