// Package guest is for writing mcprt integrations in Go. "mcprt new NAME" starts
// one, and "mcprt build" and "mcprt install" put it to use.
//
// An integration is a WebAssembly module. It has no network, files, variables
// or credentials; it asks the host to call tools, and interprets what comes
// back. Describe it with an [Integration], and [Register] that in an init
// function, because main never runs. This one passes a server's tools through:
//
//	func init() { guest.Register(guest.Integration{Name: "acme", URL: "https://mcp.acme.example/mcp"}) }
//
//	func main() {}
//
// An [Operation] adds a tool of the guest's own. It reaches servers with
// [CallTool], or with a [Pager] for a listing. A guest has one thread, so use
// [CallAll] or [Start], not goroutines, to make calls at once. Every call to the
// guest starts afresh: what should last goes in [State], and what the user
// chooses comes from [Settings].
//
// Values travel as raw [JSON]. The package links neither encoding/json nor fmt,
// which nearly double the size of a module and the time it takes to load. At that
// price, package [github.com/mcprt/mcprt/guest-sdk/typed] makes an operation of a
// typed function. Package [github.com/mcprt/mcprt/guest-sdk/guesttest] runs a guest
// in tests.
package guest

import (
	"maps"
	"slices"
)

// An Integration is what a module offers. Its tools are its Operations, and
// the tools of the server that has its name.
type Integration struct {
	// Name matters only in a module that registers several integrations. The
	// one whose Name the module was installed under runs, or else the first.
	Name        string
	Description string
	// Version names this release, for people.
	Version string
	// Settings holds the JSON Schema of each setting that the user may give, by name. A
	// setting whose schema has no "default" is required.
	Settings map[string]JSON
	// URL suggests where the server is. Only the user's config decides.
	URL        string
	Operations []Operation

	// Handles lists, as patterns, the server's tools that go to Handle. The
	// others pass through unchanged, unless Hides lists them.
	Handles, Hides []string
	// Handle serves the tools in Handles. If it is nil, [Forward] does.
	Handle Func

	// Servers and Resources ask for more than the integration's own server:
	// patterns of tools and of URIs, by server name. The user must grant them.
	Servers, Resources map[string][]string
}

// An Operation is a tool that the guest itself provides.
type Operation struct {
	Name        string
	Description string
	// InputSchema is a JSON Schema. The host checks arguments against it, unless
	// the caller turns that off. If it is nil, any object will do.
	InputSchema JSON
	// OutputSchema, unless nil, is a JSON Schema that tells callers what the value is like.
	OutputSchema JSON
	// ReadOnly holds the operation to the tools that their servers mark read-only. It may
	// still write to [State]. Once any operation is marked ReadOnly or Destructive,
	// a read-only caller gets only the ReadOnly operations.
	ReadOnly bool
	// Destructive tells callers that the operation may delete or overwrite something.
	Destructive bool
	// Extends names a tool of the server whose arguments the operation also
	// takes. That tool's schema types those that InputSchema does not declare.
	Extends string
	Run     Func
}

// A Func serves one call. Its error has the kind of the first [*Error] or [Kind]
// that it is or wraps, and is otherwise a tool error. A panic is a [GuestFault].
type Func func(*Request) (Output, error)

// A Request is one call to the guest.
type Request struct {
	// Integration is the name that the module was installed under.
	Integration string
	Tool        string
	// Arguments is an object.
	Arguments JSON
}

// An Output is the answer to a call.
type Output struct {
	// JSON is the value. If it is nil, Text is.
	JSON JSON
	Text string
	// Notes are remarks beside the value. The command line prints them on stderr.
	Notes []string
	// Result is the MCP result that the value came from, or nil. A model is given
	// it in place of the value, so leave it out if the value is the guest's own.
	Result JSON
}

var registered []Integration

// Register adds an integration to the module. Call it from an init function.
func Register(integration Integration) { registered = append(registered, integration) }

// Forward passes a request to the server's tool of the same name, and
// interprets the result.
func Forward(req *Request) (Output, error) {
	result, err := CallTool(Call{Tool: req.Tool, Arguments: req.Arguments})
	if err != nil {
		return Output{}, err
	}
	return result.Output(), nil
}

// serve answers the host's one request.
func serve(message JSON) {
	defer func() {
		if p := recover(); p != nil {
			logStack()
			fail(&Error{Kind: GuestFault, Message: "the guest panicked: " + panicText(p)})
		}
	}()
	out, err := dispatch(message)
	if err != nil {
		fail(err)
		return
	}
	if out.JSON != nil {
		host(outputJSON, out.JSON)
	} else {
		host(outputText, []byte(out.Text))
	}
	for _, note := range out.Notes {
		host(outputNote, []byte(note))
	}
	if out.Result != nil {
		host(outputResult, out.Result)
	}
}

func dispatch(message JSON) (Output, error) {
	if len(registered) == 0 {
		return Output{}, &Error{Kind: GuestFault, Message: "no integration is registered: call guest.Register in init, not in main"}
	}
	req := &Request{Integration: message.Get("integration").Text()}
	integration := registered[max(0, slices.IndexFunc(registered, func(i Integration) bool { return i.Name == req.Integration }))]

	switch message.Get("type").Text() {
	case "describe":
		return Output{JSON: integration.manifest()}, nil
	case "call":
		req.Tool, req.Arguments = message.Get("tool").Text(), message.Get("arguments")
		for _, op := range integration.Operations {
			if op.Name == req.Tool {
				return op.Run(req)
			}
		}
		if integration.Handle != nil {
			return integration.Handle(req)
		}
		return Forward(req)
	}
	return Output{}, &Error{Kind: GuestFault, Message: "the guest does not know this type of request"}
}

func (i Integration) manifest() JSON {
	var operations []JSON
	for _, op := range i.Operations {
		operations = append(operations, Object(
			Member{"name", Quote(op.Name)}, Member{"description", Quote(op.Description)},
			Member{"input_schema", op.InputSchema}, Member{"extends", Quote(op.Extends)},
			Member{"output_schema", op.OutputSchema}, flag("read_only", op.ReadOnly), flag("destructive", op.Destructive)))
	}
	var settings []Member
	for _, name := range slices.Sorted(maps.Keys(i.Settings)) {
		settings = append(settings, Member{name, i.Settings[name]})
	}
	return Object(
		Member{"description", Quote(i.Description)},
		Member{"version", Quote(i.Version)},
		Member{"settings", Object(settings...)},
		Member{"url", Quote(i.URL)},
		Member{"operations", Array(operations...)},
		Member{"handles", quoteAll(i.Handles)},
		Member{"hides", quoteAll(i.Hides)},
		Member{"servers", quoteLists(i.Servers)},
		Member{"resources", quoteLists(i.Resources)},
	)
}

// flag returns a member that is true, or that is left out.
func flag(name string, isSet bool) Member {
	if isSet {
		return Member{name, Bool(true)}
	}
	return Member{}
}

func quoteAll(texts []string) JSON {
	var values []JSON
	for _, text := range texts {
		values = append(values, Quote(text))
	}
	return Array(values...)
}

func quoteLists(lists map[string][]string) JSON {
	var members []Member
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		members = append(members, Member{name, quoteAll(lists[name])})
	}
	return Object(members...)
}
