// Command module is the source of builtin.wasm. Most of a Go guest is Go's
// runtime, so one module for all three is a third of the size of three, and is
// compiled once.
package main

import (
	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/integrations/generic"
	"github.com/mcprt/mcprt/integrations/linear"
	"github.com/mcprt/mcprt/integrations/notion"
)

func init() {
	guest.Register(generic.Integration) // first, so that it serves every other name
	guest.Register(linear.Integration)
	guest.Register(notion.Integration)
}

func main() {}
