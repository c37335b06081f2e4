package approvals

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// MaxShown bounds the bytes of the arguments, or of the URI, in a [Question].
const MaxShown = 32 << 10

// Action says in a few words what the call does, such as "call files.write_file".
func (q Question) Action() string {
	switch {
	case q.URI != "":
		return "read a resource of " + q.Server
	case q.Prompt != "":
		return "get the prompt " + word(q.Server+"."+q.Prompt)
	}
	return "call " + word(q.Server+"."+q.Tool)
}

// Caller says who asks.
func (q Question) Caller() string {
	who := word(q.Identity)
	if q.Client != "" {
		who += ", through " + word(q.Client)
	}
	if q.Script != "" {
		who += fmt.Sprintf(", in the script %.12s", q.Script)
	}
	if q.Operation != "" {
		who += ", in the operation " + word(q.Integration+"."+q.Operation)
	} else if q.Integration != q.Server {
		who += ", in the integration " + q.Integration
	}
	return who
}

// Message words the question for a person. No text from a model, a guest or a server can start a line
// of it, and the arguments are indented, so that a client which renders Markdown shows them as they are.
func (q Question) Message() string {
	var text strings.Builder
	fmt.Fprintf(&text, "mcprt needs your yes to %s.\n\n", q.Action())
	members, err := rawjson.Parse(q.Arguments)
	for _, m := range members {
		fmt.Fprintf(&text, "    %s: %s\n", quoteUnlessPlain(m.Name), m.Value)
	}
	switch {
	case q.URI != "":
		fmt.Fprintf(&text, "    %s\n", rawjson.String(q.URI))
	case err != nil: // there were too many to show
		fmt.Fprintf(&text, "    %s\n", q.Arguments)
	case len(members) == 0:
		text.WriteString("    (no arguments)\n")
	}
	fmt.Fprintf(&text, "\nWho asks: %s.", q.Caller())
	for _, reason := range q.Reasons {
		fmt.Fprintf(&text, "\nWhy: %s.", strings.Join(strings.Fields(reason), " "))
	}
	return terminal.Reveal(text.String())
}

// word returns a name that a stranger may have chosen, such that it cannot pass for a sentence.
func word(name string) string { return quoteUnlessPlain(fault.Excerpt(name, 100)) }

func quoteUnlessPlain(name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !strings.ContainsRune(plainCharacters, r) }) {
		return strconv.Quote(name)
	}
	return name
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:@"
