//go:build wasip1 && !extism

package main

import guest "github.com/mcprt/mcprt/guest-sdk"

func mark() { guest.Log("") }

func init() {
	guest.Register(guest.Integration{Handle: func(req *guest.Request) (guest.Output, error) {
		if req.Tool == "work" {
			work()
		}
		return guest.Output{}, nil
	}})
}
