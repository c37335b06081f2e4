// Command probe is a native guest for tests. Each operation tries one thing
// that a guest might do, well meant or not.
package main

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

var (
	calls  int
	hoard  [][]byte
	atInit error
)

func text(s string) (guest.Output, error) { return guest.Output{Text: s}, nil }

// wholeMemory is all of the guest's memory below a block too large for any gap in it.
func wholeMemory() string {
	last := unsafe.SliceData(make([]byte, 4<<20))
	size := int(uintptr(unsafe.Pointer(last))) - 1
	return unsafe.String((*byte)(unsafe.Add(unsafe.Pointer(last), -size)), size)
}

// callIn reads a call from {"server", "tool", "arguments"}.
func callIn(j guest.JSON) guest.Call {
	return guest.Call{Server: j.Get("server").Text(), Tool: j.Get("tool").Text(), Arguments: j.Get("arguments")}
}

func callsIn(req *guest.Request) []guest.Call {
	var list []guest.Call
	for call := range req.Arguments.Get("calls").Elements() {
		list = append(list, callIn(call))
	}
	return list
}

var operations = []guest.Operation{
	{
		Name: "hello", Description: "Says hello.",
		InputSchema: guest.JSON(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`),
		Run: func(req *guest.Request) (guest.Output, error) {
			guest.Log("greeting from " + req.Integration)
			println("printed \x1b[2J")
			return text("Hello, " + req.Arguments.Get("name").Text() + "!")
		},
	},
	{Name: "in_turn", Run: func(req *guest.Request) (guest.Output, error) {
		var values []guest.JSON
		for _, call := range callsIn(req) {
			result, err := guest.CallTool(call)
			if err != nil {
				return guest.Output{}, err
			}
			values = append(values, result.Value())
		}
		return guest.Output{JSON: guest.Array(values...)}, nil
	}},
	{Name: "at_once", Run: func(req *guest.Request) (guest.Output, error) {
		var values []guest.JSON
		for _, outcome := range guest.CallAll(callsIn(req)) {
			if outcome.Err != nil {
				values = append(values, guest.Quote(outcome.Err.Error()))
			} else {
				values = append(values, outcome.Result.Value())
			}
		}
		return guest.Output{JSON: guest.Array(values...)}, nil
	}},
	{Name: "race", Run: func(req *guest.Request) (guest.Output, error) {
		list := callsIn(req)
		first, _ := guest.Start(list[0])
		second, _ := guest.Start(list[1])
		winner, result, err := guest.Wait(first, second)
		if err != nil {
			return guest.Output{}, err
		}
		(first + second - winner).Cancel()
		return result.Output(), nil
	}},
	{Name: "tools_of", Run: func(req *guest.Request) (guest.Output, error) {
		tools, err := guest.ListTools(req.Arguments.Get("server").Text())
		var names []guest.JSON
		for tool := range tools.Elements() {
			names = append(names, tool.Get("name"))
		}
		return guest.Output{JSON: guest.Array(names...)}, err
	}},
	{Name: "read", Run: func(req *guest.Request) (guest.Output, error) {
		result, err := guest.ReadResource(req.Arguments.Get("server").Text(), req.Arguments.Get("uri").Text())
		return guest.Output{JSON: result.Get("contents")}, err
	}},
	{Name: "look_around", Run: func(*guest.Request) (guest.Output, error) {
		calls++
		_, err := os.ReadDir("/")
		return guest.Output{JSON: guest.Object(
			guest.Member{Name: "calls", Value: guest.Int(int64(calls))},
			guest.Member{Name: "variables", Value: guest.Int(int64(len(os.Environ())))},
			guest.Member{Name: "files", Value: guest.Bool(err == nil)},
			guest.Member{Name: "clock", Value: guest.Bool(time.Now().Year() > 2024)},
			guest.Member{Name: "init", Value: guest.Quote(atInit.Error())},
		)}, nil
	}},
	{Name: "dump", Run: func(req *guest.Request) (guest.Output, error) {
		tools, _ := guest.ListTools("")
		resource, _ := guest.ReadResource("", req.Arguments.Get("uri").Text())
		outcomes := guest.CallAll(callsIn(req))
		defer runtime.KeepAlive([]any{tools, resource, outcomes})
		return guest.Output{Text: wholeMemory()}, nil
	}},
	{Name: "shout", Run: func(req *guest.Request) (guest.Output, error) {
		text := strings.Repeat(req.Arguments.Get("text").Text(), 1<<20)
		notes, _ := req.Arguments.Get("notes").Int()
		return guest.Output{Text: text, Notes: slices.Repeat([]string{text}, int(notes))}, nil
	}},
	{Name: "claim", Run: func(req *guest.Request) (guest.Output, error) {
		return guest.Output{}, &guest.Error{Kind: guest.Kind(req.Arguments.Get("kind").Text()), Message: "so it says"}
	}},
	{Name: "sleep", Run: func(*guest.Request) (guest.Output, error) {
		guest.Log("sleeping")
		time.Sleep(time.Hour)
		return text("rested")
	}},
	{Name: "pause", Run: func(*guest.Request) (guest.Output, error) {
		guest.Pause(time.Hour)
		return text("rested")
	}},
	{Name: "spin", Run: func(*guest.Request) (guest.Output, error) {
		for {
			calls++
		}
	}},
	{Name: "hoard", Run: func(*guest.Request) (guest.Output, error) {
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	}},
	{Name: "panic", Run: func(*guest.Request) (guest.Output, error) { panic("oh no") }},
	{Name: "malformed", Run: func(*guest.Request) (guest.Output, error) { return guest.Output{JSON: guest.JSON(`{"a":`)}, nil }},
}

func init() {
	_, atInit = guest.CallTool(guest.Call{Tool: "echo"})
	guest.Register(guest.Integration{
		Operations: operations,
		Handles:    []string{"routed"},
		Handle:     func(req *guest.Request) (guest.Output, error) { return text("the guest handled " + req.Tool) },
		Hides:      []string{"crash"},
		Servers:    map[string][]string{"demo": {"search", "list"}, "other": {"*"}, "down": {"*"}},
		Resources:  map[string][]string{"demo": {"demo://meetings/*"}},
	})
}

func main() {}
