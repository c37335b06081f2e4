package importer

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

func (t *translator) timeouts() {
	d := &t.draft
	d.ConnectTimeout = cmp.Or(t.duration("startuptimeoutsec", time.Second), t.duration("startuptimeoutms", time.Millisecond))
	d.ToolTimeout = t.duration("tooltimeoutsec", time.Second)
	if t.client == opencode {
		t.opencodeTimeouts()
	} else if d.ToolTimeout == 0 {
		d.ToolTimeout = t.bareTimeout()
	}
	if t.client == claudeCode {
		d.ConnectTimeout = cmp.Or(d.ConnectTimeout, t.claudeTimeout("MCP_TIMEOUT"))
		d.ToolTimeout = cmp.Or(d.ToolTimeout, t.claudeTimeout("MCP_TOOL_TIMEOUT"))
	}
	if required := string(t.from.peek("required")); required == "true" || required == "false" {
		d.Optional = !t.from.bool("required", true)
	}
}

// bareTimeout reads the key "timeout", or else the client's setting for all its servers.
func (t *translator) bareTimeout() time.Duration {
	value := t.from.peek("timeout")
	if value == nil {
		value = t.rules.timeout
	}
	// The clients that count in seconds allow an hour at most. Zed used to count in milliseconds.
	unit, overAnHour := t.client.timeoutUnit, number(value) > 3600
	guessed := unit == 0 || t.client == zed && overAnHour
	if guessed && overAnHour {
		unit = time.Millisecond
	} else if guessed {
		unit = time.Second
	}
	timeout := inUnit(value, unit)
	if timeout == 0 {
		return 0 // the key stays unread, so that it is reported
	}
	t.from.raw("timeout")
	if unit == time.Second {
		timeout = min(timeout, time.Hour)
	}
	if guessed || t.file.guessed && t.client != zed {
		t.note("its timeout has no unit, and was read as %s; if that is wrong, change tool_timeout", timeout)
	}
	return timeout
}

// opencodeTimeouts reads one number for every request, or an object with a number for each kind of request.
func (t *translator) opencodeTimeouts() {
	d := &t.draft
	own := t.from.peek("timeout")
	if rawjson.IsObject(own) || inUnit(own, time.Millisecond) > 0 { // any other value stays unread, so that it is reported
		t.from.raw("timeout")
	}
	for _, value := range []json.RawMessage{own, t.rules.timeout} {
		all, kinds := inUnit(value, time.Millisecond), object(value)
		of := func(kind string) time.Duration { return inUnit(kinds.Get(kind), time.Millisecond) }
		d.ConnectTimeout = cmp.Or(d.ConnectTimeout, all, of("startup"))
		d.ToolTimeout = cmp.Or(d.ToolTimeout, all, of("execution"), of("request"))
	}
	if d.ToolTimeout > 0 {
		t.note("in opencode a tool's progress restarts its timeout, and tool_timeout is a hard limit; for longer calls, remove tool_timeout")
	}
}

// claudeTimeout reads a variable that Claude Code applies to all its servers.
func (t *translator) claudeTimeout(name string) time.Duration {
	return inUnit(rawjson.String(cmp.Or(t.rules.env[name], t.getenv(name))), time.Millisecond)
}

// duration leaves a value that mcprt could not use unread, so that it is reported.
func (t *translator) duration(key string, unit time.Duration) time.Duration {
	duration := inUnit(t.from.peek(key), unit)
	if duration > 0 {
		t.from.raw(key)
	}
	return duration
}

// inUnit returns 0 for a value that is not a duration that mcprt allows.
func inUnit(value json.RawMessage, unit time.Duration) time.Duration {
	const longest = 365 * 24 * time.Hour
	n := number(value) * float64(unit)
	if !(n >= float64(time.Millisecond) && n <= float64(longest)) {
		return 0
	}
	return time.Duration(n).Round(time.Millisecond)
}

func number(value json.RawMessage) float64 {
	text, _ := scalar(value)
	n, _ := strconv.ParseFloat(text, 64) // what does not parse is 0 or infinite
	return n
}
