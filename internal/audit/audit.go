// Package audit keeps the record of what the gate decided: one line of JSON
// for each decision, in files that rotate by size. Package database keeps the same lines in a table.
package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An Entry is one decision of the gate.
type Entry struct {
	Time        time.Time `json:"time"`
	Identity    string    `json:"identity"`
	Integration string    `json:"integration"`
	SHA256      string    `json:"sha256"` // of the guest that asked
	// Script is the SHA-256 of the script that called the integration, or "".
	Script   string `json:"script,omitempty"`
	Server   string `json:"server"`
	Action   string `json:"action"`
	Tool     string `json:"tool"`
	Decision string `json:"decision"`
	// Outcome is Pending, OK or an error's kind.
	Outcome  string        `json:"outcome"`
	Duration time.Duration `json:"-"`

	// Session, Call and Parent are ids. The requests of one operation share a Call. Parent is
	// the Call of the script that made the call, or "".
	Session string `json:"session,omitempty"`
	Call    string `json:"call,omitempty"`
	Parent  string `json:"parent,omitempty"`
	// Client is the calling program, as it names itself, or "".
	Client string `json:"client,omitempty"`
	// Operation is the integration's own operation that made the request, or "".
	Operation string `json:"operation,omitempty"`
	// Rule is the rule or the setting that decided, and By the person who did. Either may be "".
	Rule string `json:"rule,omitempty"`
	By   string `json:"by,omitempty"`
	// Approval is the id of the approval that the request waits for or has used, or "".
	Approval string `json:"approval,omitempty"`
	// Arguments is JSON, and Source a script's text. Both are scrubbed and bounded, and are ""
	// unless arguments are to be recorded.
	Arguments string `json:"-"`
	Source    string `json:"source,omitempty"`
}

// The values of an Entry's Decision and Outcome.
const (
	Allowed = "allowed"
	Denied  = "denied"

	Pending = "pending"
	OK      = "ok"
)

// The actions of the entries that are not requests to a server.
const (
	// Run and Operation are recorded only when arguments are.
	Run       = "run"
	Operation = "operation"
	// Approve and Deny are a person's answer to an approval.
	Approve = "approve"
	Deny    = "deny"
)

// A Sink records an entry before its request is sent, or refuses the request by
// returning an error. Unless finish is nil, it is then called once, with the
// same entry and its outcome. An entry that is not pending is already final.
type Sink func(ctx context.Context, e Entry) (finish func(Entry), err error)

// Discard is a [Sink] that keeps nothing.
func Discard(context.Context, Entry) (finish func(Entry), err error) { return nil, nil }

// A Refusal is a Sink's error that the caller gets as it is. Any other error is withheld from a
// model, and counts as a denial.
type Refusal struct{ Reason *fault.Error }

func (r Refusal) Error() string { return r.Reason.Error() }
func (r Refusal) Unwrap() error { return r.Reason }

// formatVersion is each line's "v".
const formatVersion = 1

// outcomeSize is the space that a pending line reserves for its outcome and duration.
const outcomeSize = len(`"outcome":"invalid_arguments","duration_ms":31536000000.000}`)

// MarshalJSON returns the entry as the log spells it.
func (e Entry) MarshalJSON() ([]byte, error) { return e.appendOutcome(e.head()), nil }

// Callers choose names, arguments and scripts, so the gate bounds each before any [Sink] sees it.
const (
	MaxName      = 256 // characters
	MaxArguments = 4 << 10
	MaxSource    = 16 << 10
)

// These bound text as it is written, with its escapes. They keep a line within maxLine even if
// an identity is long, or a script is full of control characters.
const (
	maxWrittenName   = MaxName*len(`\u0000`) + 24
	maxWrittenSource = MaxSource*len(`\n`) + 2<<10
)

// maxDepth is how deeply arguments may nest. Programs that read JSON refuse much more.
const maxDepth = 64

// lineStart starts each line, and is nowhere else in a line. A reader finds a line by it after a crash.
const lineStart = `{"v":`

// head returns the line up to its outcome.
func (e Entry) head() []byte {
	line := strconv.AppendInt(append(make([]byte, 0, 512+len(e.Arguments)+len(e.Source)), lineStart...), formatVersion, 10)
	line = e.Time.UTC().AppendFormat(append(line, `,"time":"`...), `2006-01-02T15:04:05.000Z",`)
	for _, member := range [...]struct {
		key, text string
		always    bool
	}{
		{`"session":`, e.Session, false}, {`"call":`, e.Call, false}, {`"parent":`, e.Parent, false},
		{`"client":`, e.Client, false}, {`"operation":`, e.Operation, false},
		{`"identity":`, e.Identity, true}, {`"integration":`, e.Integration, true}, {`"sha256":`, e.SHA256, true},
		{`"server":`, e.Server, true}, {`"action":`, e.Action, true}, {`"tool":`, e.Tool, true}, {`"decision":`, e.Decision, true},
		{`"script":`, e.Script, false}, {`"rule":`, e.Rule, false}, {`"by":`, e.By, false}, {`"approval":`, e.Approval, false},
	} {
		if member.always || member.text != "" {
			line = appendText(append(line, member.key...), member.text, maxWrittenName)
		}
	}
	if e.Arguments != "" {
		line = append(append(append(line, `"arguments":`...), argumentsInLine(e.Arguments)...), ',')
	}
	if e.Source != "" {
		line = appendText(append(line, `"source":`...), e.Source, maxWrittenSource)
	}
	return line
}

// appendText appends a JSON string of at most limit bytes, and a comma.
func appendText(line []byte, text string, limit int) []byte {
	start := len(line)
	line = rawjson.AppendString(line, text)
	if len(line)-start > limit {
		line = append(line[:start], rawjson.Abridge(line[start:], limit)...)
	}
	return append(line, ',')
}

// argumentsInLine returns arguments as a value that cannot end a line, start a line or spoil a line.
// Arguments that are not JSON, or nest too deeply, become a string.
func argumentsInLine(arguments string) []byte {
	value := []byte(strings.ToValidUTF8(arguments, "\uFFFD"))
	if !rawjson.Valid(value) || rawjson.Depth(value) > maxDepth {
		value = rawjson.String(arguments)
	}
	return bytes.ReplaceAll(rawjson.Abridge(value, MaxArguments), []byte(lineStart), []byte(`{ "v":`))
}

// IsListing reports whether the request only asked what a server offers.
func (e Entry) IsListing() bool { return e.Action == "list" || strings.HasPrefix(e.Action, "list_") }

func (e Entry) appendOutcome(line []byte) []byte {
	line = append(rawjson.AppendString(append(line, `"outcome":`...), e.Outcome), `,"duration_ms":`...)
	return append(strconv.AppendFloat(line, float64(e.Duration.Microseconds())/1000, 'f', 3, 64), '}')
}

// Parse reads a line.
func Parse(line []byte) (Entry, error) {
	var written struct {
		Version int `json:"v"`
		Entry
		Milliseconds float64         `json:"duration_ms"`
		RawArguments json.RawMessage `json:"arguments"`
	}
	if err := json.Unmarshal(line, &written); err != nil {
		return Entry{}, err
	}
	if written.Version != formatVersion {
		return Entry{}, fmt.Errorf("format version %d", written.Version)
	}
	written.Duration = time.Duration(written.Milliseconds*1000+0.5) * time.Microsecond
	written.Arguments = string(rawjson.Compact(written.RawArguments))
	return written.Entry, nil
}
