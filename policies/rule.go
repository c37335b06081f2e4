package policies

import (
	"encoding/json"
	"fmt"
)

// A Rule judges the arguments of calls to some of a server's tools. Every rule about a tool must hold.
type Rule struct {
	// Name, which is optional, is shown beside the rule's number in denials and in the audit log.
	Name string
	// Tools lists the tools that the rule is about.
	Tools []string
	// Require has a condition for each argument that it names. "body.to" names the key "to" of the
	// object "body", or of each object in the list "body". A dot within a key is written `\.`.
	Require map[string]Condition
	// Otherwise says what happens to a call that breaks the rule: "deny", the default, or "confirm".
	// With "allow", a Destination rule only spares the calls that meet it a question.
	Otherwise string
	// Set has fixed values for parameters, which must encode as JSON. They replace the
	// caller's values before any rule judges the call, and a model is not shown them.
	Set map[string]any
	// Destination says that a call which meets the rule sends data only where private data may go.
	Destination bool
	// Source, which is optional, tells the reader of a denial where the rule is written.
	Source fmt.Stringer
}

// A Condition says what an argument may be. Each field that is set must hold, and a field that
// is a list offers choices. If the argument is a list, each of its members must pass.
type Condition struct {
	// Under lists folders. The value is the path of such a folder, or of something in it.
	Under []string
	// OneOf lists strings, numbers and booleans.
	OneOf []any
	// Matches lists patterns, as for tools' names. The value is one line of text.
	Matches []string
	// Hosts lists the hosts of http and https URLs, such as "example.com", "*.example.com" or "localhost:8080".
	Hosts []string
	// Domains lists the domains of mail addresses, such as "example.com" or "*.example.com".
	Domains []string
	// Min and Max are the least and the greatest number, such as "0" and "99.5".
	Min, Max json.Number
	// Optional lets the argument be absent, null or an empty list.
	Optional bool
}
