// Package audit keeps the record of what the gate decided: one line of JSON
// for each decision, in files that rotate by size.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// An Entry is one decision of the gate. It holds no argument values.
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

// A Sink records an entry before its request is sent, or refuses the request by
// returning an error. Unless finish is nil, it is then called once, with the
// same entry and its outcome. An entry that is not pending is already final.
type Sink func(ctx context.Context, e Entry) (finish func(Entry), err error)

// formatVersion is each line's "v".
const formatVersion = 1

// outcomeSize is the space that a pending line reserves for its outcome and duration.
const outcomeSize = len(`"outcome":"invalid_arguments","duration_ms":31536000000.000}`)

// MarshalJSON returns the entry as the log spells it.
func (e Entry) MarshalJSON() ([]byte, error) { return e.appendOutcome(e.head()), nil }

func (e Entry) head() []byte {
	line := strconv.AppendInt(append(make([]byte, 0, 400), `{"v":`...), formatVersion, 10)
	line = e.Time.UTC().AppendFormat(append(line, `,"time":"`...), `2006-01-02T15:04:05.000Z",`)
	for _, member := range [...][2]string{
		{"identity", e.Identity}, {"integration", e.Integration}, {"sha256", e.SHA256},
		{"server", e.Server}, {"action", e.Action}, {"tool", e.Tool}, {"decision", e.Decision},
	} {
		line = append(rawjson.AppendString(line, member[0]), ':')
		line = append(rawjson.AppendString(line, member[1]), ',')
	}
	if e.Script != "" {
		line = append(rawjson.AppendString(append(line, `"script":`...), e.Script), ',')
	}
	return line
}

func (e Entry) appendOutcome(line []byte) []byte {
	line = append(rawjson.AppendString(append(line, `"outcome":`...), e.Outcome), `,"duration_ms":`...)
	return append(strconv.AppendFloat(line, float64(e.Duration.Microseconds())/1000, 'f', 3, 64), '}')
}

func parse(line []byte) (Entry, error) {
	var written struct {
		Version int `json:"v"`
		Entry
		Milliseconds float64 `json:"duration_ms"`
	}
	if err := json.Unmarshal(line, &written); err != nil {
		return Entry{}, err
	}
	if written.Version != formatVersion {
		return Entry{}, fmt.Errorf("format version %d", written.Version)
	}
	written.Duration = time.Duration(written.Milliseconds*1000+0.5) * time.Microsecond
	return written.Entry, nil
}
