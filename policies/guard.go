package policies

import "encoding/json"

// A Guard says which of a server's calls need a person's yes, what their arguments may be, and
// where the server's data may go. Its patterns match the server's own names for its tools.
type Guard struct {
	// Confirm lists the tools that a person must agree to, call by call.
	Confirm []string
	// Rules judge the arguments of calls.
	Rules []Rule
	// Pin says what happens when a tool's definition changes: "warn", "hold" or "off". The default is "warn".
	Pin string

	// Private lists the tools whose results must not leave. The first Private of any server turns
	// on the check of data flow: a session that has both private and untrusted results
	// must then confirm each outbound call.
	Private []string
	// Untrusted lists the tools whose results strangers can write, and Outbound those whose
	// calls strangers can read. nil stands for all tools but those that the server marks
	// openWorldHint: false, and an empty list for none.
	Untrusted, Outbound []string
}

// A Confirmation is a request that is not sent unless a person agrees.
type Confirmation struct {
	// Call has the arguments as a person should see them: without secrets, and with long texts shortened.
	Call
	// Client is the program that asks, as it names itself, or "".
	Client string
	// Script is the SHA-256 of the script that asks, or "".
	Script string
	// Reasons say why the person is asked.
	Reasons []string
	// Message says all of that in a few lines, with every invisible character spelled out.
	Message string
}

// A Run is an integration's own operation, or a script, that is about to start. All but its
// Account and Integration are untrusted.
type Run struct {
	// Account is the key of the account on whose behalf it runs, or "".
	Account string
	// Integration and Operation are "" for a script.
	Integration, Operation string
	// Script is a script's text, or "".
	Script string
	// Arguments is a copy of the JSON object that the operation or the script will get.
	Arguments json.RawMessage
}
