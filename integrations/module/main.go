// Command module is the source of operations.wasm. Most of a Go guest is Go's runtime,
// so one module for both services is half the size of two, and is compiled once.
package main

import (
	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/integrations/linear"
	"github.com/mcprt/mcprt/integrations/notion"
)

func init() {
	guest.Register(linear.Integration)
	guest.Register(notion.Integration)
}

func main() {}
