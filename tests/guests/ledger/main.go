// Command ledger is a guest for tests. It has settings and state, annotates its operations,
// and asks for a server that tests give another name.
package main

import (
	"errors"
	"strings"

	guest "github.com/mcprt/mcprt/guest-sdk"
	"github.com/mcprt/mcprt/guest-sdk/typed"
)

type settings struct {
	Team   string   `json:"team" jsonschema:"Whose ledger it is."`
	Days   int      `json:"days" default:"7" minimum:"1"`
	Labels []string `json:"labels,omitempty"`
}

type entry struct {
	Key   string     `json:"key"`
	Value guest.JSON `json:"value,omitempty"`
	Old   guest.JSON `json:"old,omitempty"`
	// Size, unless 0, stands for a value that is a string of so many bytes.
	Size int  `json:"size,omitempty"`
	Fail bool `json:"fail,omitempty"`
}

type relayed struct {
	Server string `json:"server" default:"linear"`
	Tool   string `json:"tool"`
	Fail   bool   `json:"fail,omitempty"`
}

// deniedInInit is what comes of a write while the guest initializes.
var deniedInInit error

func init() {
	deniedInInit = guest.State.Set("init", guest.Int(1))
	guest.Register(guest.Integration{
		Version: "1.2.0", Settings: typed.SettingsOf[settings](), Servers: map[string][]string{"linear": {"echo", "look"}},
		Operations: []guest.Operation{
			typed.ReadOnly(typed.Operation("settings", "", func(*guest.Request, struct{}) (settings, error) { return typed.Settings[settings]() })),
			typed.ReadOnly(typed.Operation("count", "", count)),
			typed.ReadOnly(typed.Operation("peek", "", relay)),
			typed.Destructive(typed.Operation("poke", "", relay)),
			typed.Operation("set", "", set),
			typed.Operation("get", "", func(_ *guest.Request, in entry) (string, error) {
				value, err := guest.State.Get(in.Key)
				return "<" + string(value) + ">", err
			}),
			typed.Operation("swap", "", func(_ *guest.Request, in entry) (bool, error) {
				return guest.State.CompareAndSwap(in.Key, in.Old, in.Value)
			}),
			typed.Operation("keys", "", func(_ *guest.Request, in entry) ([]string, error) { return guest.State.Keys(in.Key) }),
			typed.Operation("init", "", func(*guest.Request, struct{}) (bool, error) { return errors.Is(deniedInInit, guest.Denied), nil }),
		},
	})
}

func count(_ *guest.Request, in struct {
	Times int `json:"times" default:"1"`
}) (runs int, err error) {
	for i := 0; i < in.Times && err == nil; i++ {
		runs, err = typed.Update("runs", func(runs int) (int, error) { return runs + 1, nil })
	}
	return runs, err
}

func set(_ *guest.Request, in entry) (string, error) {
	if in.Size > 0 {
		in.Value = guest.Quote(strings.Repeat("x", in.Size))
	}
	if err := guest.State.Set(in.Key, in.Value); err != nil || !in.Fail {
		return "stored", err
	}
	return "", errors.New("failing after the write")
}

func relay(_ *guest.Request, in relayed) (string, error) {
	if _, err := guest.CallTool(guest.Call{Server: in.Server, Tool: in.Tool}); err != nil || !in.Fail {
		return "called", err
	}
	return "", errors.New("failing after the call")
}

func main() {}
