// Command notebook is a skill that keeps one note from session to session.
package main

import (
	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
)

type note struct {
	Text string `json:"text"`
}

func init() {
	guest.Register(guest.Integration{Operations: []guest.Operation{
		typed.Operation("keep", "Keeps a note.", func(_ *guest.Request, in note) (string, error) {
			return "kept", guest.State.Set("note", guest.Quote(in.Text))
		}),
		typed.Operation("recall", "Returns the note.", func(*guest.Request, struct{}) (string, error) {
			text, err := guest.State.Get("note")
			return string(text), err
		}),
	}})
}

func main() {}
