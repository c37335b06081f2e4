// Package policies holds the plain data by which a program says what mcprt may do:
// which tools a server offers ([Filter]), what a guest may reach ([Access]), what a
// caller may use ([Restriction]), how much may be used ([Limits], [Pool]), and what a
// model sees ([ModelName], [Results]). Nothing here does I/O.
//
// A pattern matches a whole name. In a pattern, * is any run of characters, ? is any one
// character, [a-z] or [!a-z] is one character of a set, and \ makes the next character literal.
package policies

import (
	"encoding/json"

	"github.com/mcprt/mcprt/internal/text/modelname"
)

// Access lists tools and resources as patterns, by server name. It is what a
// manifest asks for, and what a user grants.
type Access struct {
	Servers   map[string][]string `json:"servers,omitempty"`
	Resources map[string][]string `json:"resources,omitempty"`
	// OwnTools has a meaning only in a grant, and grants nothing. It lists the tools of
	// the guest's own server that stay within its reach, under the rules for a guest
	// with no grant. nil means all of them, or none if Servers names that server.
	OwnTools []string `json:"own_tools,omitzero"`
}

// A Filter narrows what a server offers, for every caller and every guest. The
// zero Filter allows everything.
type Filter struct {
	// Include, unless nil, lists the only tools allowed.
	Include []string
	// Exclude lists tools that are refused even if included.
	Exclude []string
	// ReadOnly allows only tools that the server marks read-only.
	ReadOnly bool
	// Resources lists the URIs that may be read. If it is nil, all may be read
	// unless the filter narrows the tools, since a resource often holds what a
	// filtered tool would return.
	Resources []string
	// Prompts lists the prompts that may be used. If it is nil, all may be used unless
	// the filter narrows the tools or the resources, since a prompt can hold a resource.
	Prompts []string
}

// A Restriction narrows what one caller, such as an agent, may use. Its patterns
// (see the package's comment) match the names of [ModelName], and their case does not
// matter. They also match integration__tool as the server spells it, and must hold
// the __ unless they start with *. The zero Restriction allows everything.
type Restriction struct {
	// Allow, unless nil, lists the only tools that the caller may call. To allow a
	// guest's operation is to allow the calls that the guest has been granted. The caller has
	// a server's resources and prompts only if a pattern, such as notes__*, allows all its tools.
	Allow []string
	// Deny lists tools that are refused even if allowed, to the caller and to any
	// guest that it runs. It also closes the resources and prompts of their servers.
	Deny []string
	// ReadOnly lets only those calls through that their server marks read-only,
	// whoever makes them. The caller keeps resources and prompts, but an operation can read
	// no resource for it. If a guest annotates any of its operations, the caller gets only
	// those that are read-only. No other operation may change the guest's state.
	ReadOnly bool
}

// A Call is a request that every rule allows, and that is about to be sent to a
// server. Its Tool, URI and Arguments come from a model or a guest, and are untrusted.
type Call struct {
	// Account is the key of the account on whose behalf it is made, or "".
	Account string
	// Integration is the one that was called, whose guest makes this request.
	Integration string
	Server      string
	// Tool is the server's own name for the tool, or "" if URI or Prompt is set.
	Tool string
	// Arguments is a copy of the JSON object that will be sent to the tool or the prompt.
	Arguments json.RawMessage
	// ReadOnly is what the server says of the tool.
	ReadOnly bool
	// URI is the resource to be read, or "".
	URI string
	// Prompt is the prompt to be filled in, or "".
	Prompt string
}

// ModelName returns the name under which a model sees an integration's tool, such
// as notes__list_meetings. Every model API accepts it: it has at most 64 of a-z,
// 0-9, _ and -. Different tools may come to the same name.
func ModelName(integration, tool string) string { return modelname.Of(integration, tool) }
