// Command nesting is a guest whose typed argument may nest without end.
package main

import (
	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
)

type nest []nest

type input struct {
	V nest `json:"v"`
}

func init() {
	op := typed.Operation("op", "Take nested lists.", func(*guest.Request, input) (string, error) { return "done", nil })
	guest.Register(guest.Integration{Name: "acme", Operations: []guest.Operation{op}})
}

func main() {}
