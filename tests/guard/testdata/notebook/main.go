// Command notebook is a skill that keeps one note from session to session.
package main

import guest "github.com/mcprt/mcprt/guest-sdk"

func init() {
	guest.Register(guest.Integration{Operations: []guest.Operation{
		{Name: "keep", Run: func(req *guest.Request) (guest.Output, error) {
			return guest.Output{Text: "kept"}, guest.State.Set("note", req.Arguments.Get("text"))
		}},
		{Name: "recall", Run: func(*guest.Request) (guest.Output, error) {
			note, err := guest.State.Get("note")
			return guest.Output{Text: note.Text()}, err
		}},
	}})
}

func main() {}
