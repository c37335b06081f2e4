package rules

import "encoding/json"

// A Reason is why a person must agree to a call.
type Reason struct {
	// Rule names what asks for it, in a few words, for the audit log.
	Rule string
	// Text is a sentence for the person, without a capital or a full stop.
	Text string
}

// A Verdict is what a server's rules say of one call.
type Verdict struct {
	// Applies is true if any rule is about the tool.
	Applies bool
	// Arguments are what the server is to get, with the values that the rules set.
	Arguments json.RawMessage
	// Denial, unless nil, refuses the call. It names the rule.
	Denial error
	// Reasons come from the rules that the call breaks, and that leave the decision to a person.
	Reasons []Reason
	// Destination names a rule that the call meets, and that vouches for where the call's data goes. It may be "".
	Destination string
}

// Judge applies the rules to a call, whose arguments are a valid JSON object.
func (fs Filters) Judge(tool string, arguments json.RawMessage) Verdict {
	return Verdict{Arguments: arguments}
}

// Fixed returns the names of the tool's parameters whose values the rules set.
func (fs Filters) Fixed(tool string) []string { return nil }
