// Command relay is the skill of the soak test, which makes new versions of it by
// changing the digits of version in the built module.
package main

import guest "github.com/mcprt/mcprt/guest-sdk"

const version = "relay-version-000000"

// pass gives its arguments to the tool "work" of the server that they name.
func pass(req *guest.Request) (guest.Output, error) {
	result, err := guest.CallTool(guest.Call{Server: req.Arguments.Get("server").Text(), Tool: "work", Arguments: req.Arguments})
	if err != nil {
		return guest.Output{}, err
	}
	if req.Arguments.Get("do").Text() == "trap" {
		panic("as asked")
	}
	return guest.Output{JSON: guest.Object(
		guest.Member{Name: "version", Value: guest.Quote(version)},
		guest.Member{Name: "relayed", Value: result.Value()},
	)}, nil
}

func init() {
	guest.Register(guest.Integration{
		Operations: []guest.Operation{{Name: "pass", Run: pass}},
		Servers:    map[string][]string{"modern": {"work"}, "legacy": {"work"}, "pipe": {"work"}},
	})
}

func main() {}
