// Package policies holds the plain data by which a program says what mcprt may do:
// which tools a server offers ([Filter]), what a guest may reach ([Access]), what a
// caller may use ([Restriction]), how much may be used ([Limits], [Pool]), and what a
// model sees ([ModelName], [Results]). Nothing here does I/O.
//
// A pattern matches a whole name. In a pattern, * is any run of characters, ? is any one
// character, [a-z] or [!a-z] is one character of a set, and \ makes the next character literal.
package policies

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
}
