package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file mends requests that are a little off the specification, where their meaning is
// plain. Many servers take such requests, and the SDK does not.

var byteOrderMark = []byte("\uFEFF")

// mend makes the message ready for the SDK, and reports whether it has changed the message.
func (m *message) mend() (changed bool) {
	changed = m.wrapAnswers()
	if m.method == "" {
		return changed
	}
	if m.members.Get("jsonrpc") == nil {
		m.members, changed = m.members.With("jsonrpc", rawjson.String("2.0")), true
	}
	if m.id != nil && strings.HasPrefix(m.method, "notifications/") {
		m.members, m.id, changed = m.members.Without("id"), nil, true
	}
	if sent := m.members.Get("params"); m.mendParams() || sent != nil && isEmpty(sent) {
		m.members, changed = m.members.With("params", m.params.JSON()), true
	}
	return changed
}

// mendBatch mends each message of a batch. It returns anything else as it is.
func mendBatch(body []byte) []byte {
	if !rawjson.Valid(body) || bytes.TrimSpace(body)[0] != '[' {
		return body
	}
	var items []json.RawMessage
	for item := range rawjson.Elements(bytes.TrimSpace(body)) {
		if len(items) == maxBatch { // the work stays bounded
			return body
		}
		if m, _ := parseMessage(item); m.mend() { // nothing has checked the first of a repeated member
			item = m.members.JSON()
		}
		items = append(items, item)
	}
	return rawjson.Array(items)
}

// isEmpty is true of what some encoders write for an empty object.
func isEmpty(value json.RawMessage) bool {
	return len(value) < 16 && slices.Contains([]string{"null", "[]", `""`}, string(rawjson.Compact(value)))
}

func (m *message) mendParams() (changed bool) {
	set := func(name string, value json.RawMessage) { m.params, changed = m.params.With(name, value), true }
	for _, name := range []string{"_meta", "arguments", "cursor"} {
		if value := m.params.Get(name); value != nil && isEmpty(value) {
			m.params, changed = m.params.Without(name), true
		}
	}
	switch arguments := m.params.Get("arguments"); {
	case m.method == "initialize":
		set("capabilities", readableCapabilities(m.params.Get("capabilities")))
		if !decodes[mcp.Implementation](m.params.Get("clientInfo")) {
			set("clientInfo", json.RawMessage(`{"name":"","version":""}`))
		}
		if !decodes[string](m.params.Get("protocolVersion")) {
			set("protocolVersion", rawjson.String(sessionProtocol))
		}
	case m.method == methodCall: // the check of headers and read_result see the arguments before the core does
		if inner, ok := core.UnwrapArguments(arguments); ok {
			set("arguments", inner)
		}
	case m.method == "prompts/get" && rawjson.IsObject(arguments):
		set("arguments", asTexts(arguments))
	}
	return changed
}

// readableCapabilities keeps the capabilities that the SDK can read. It takes true and [] for an offer.
func readableCapabilities(declared json.RawMessage) json.RawMessage {
	members, _ := rawjson.Parse(declared)
	var readable rawjson.Object
	for _, m := range members {
		if string(m.Value) == "true" || string(rawjson.Compact(m.Value)) == "[]" {
			m.Value = json.RawMessage("{}")
		}
		if decodes[mcp.ClientCapabilities](rawjson.Object{m}.JSON()) {
			readable = append(readable, m)
		}
	}
	return readable.JSON()
}

// asTexts returns a prompt's arguments, with each value that is not text as its JSON. A null is left out.
func asTexts(arguments json.RawMessage) json.RawMessage {
	members, _ := rawjson.Parse(arguments)
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return string(m.Value) == "null" })
	for i, m := range members {
		if m.Value[0] != '"' {
			members[i].Value = rawjson.String(string(m.Value))
		}
	}
	return members.JSON()
}

// missingHandshake returns the initialize that should have come before a client's first request, or nil.
func (m message) missingHandshake() *jsonrpc.Request {
	if m.method == "initialize" || rawjson.At(m.params.Get("_meta"), mcp.MetaKeyProtocolVersion) != nil {
		return nil
	}
	id, _ := jsonrpc.MakeID("mcprt/handshake") // a string is a valid id
	return &jsonrpc.Request{ID: id, Method: "initialize", Params: json.RawMessage(`{"protocolVersion":"` + sessionProtocol + `","capabilities":{}}`)}
}

// streamsHeader carries the result of [mendHeaders] through the SDK.
const streamsHeader = "Mcprt-Takes-Streams"

// mendHeaders gives a request the headers that the SDK insists on. The token, and not the content
// type, keeps pages from calling. mendHeaders reports false if the client has asked for JSON alone.
func mendHeaders(header http.Header) (takesStreams bool) {
	accepted := strings.Join(header.Values("Accept"), ",")
	takesStreams = strings.Contains(accepted, "text/event-stream") || strings.Contains(accepted, "/*")
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Content-Type", "application/json")
	version := header.Get(versionHeader)
	if version != "" && version < modernProtocol && !slices.Contains(mcp.SupportedProtocolVersions(), version) {
		header.Del(versionHeader)
	}
	return takesStreams
}

// An unstreamed response gives the answers in the SDK's event stream as plain JSON.
type unstreamed struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (u *unstreamed) WriteHeader(status int) { u.status = status }

func (u *unstreamed) Write(data []byte) (int, error) { return u.body.Write(data) }

// Flush does nothing, and hides the inner writer's.
func (u *unstreamed) Flush() {}

func (u *unstreamed) finish(isBatch bool) {
	status := cmp.Or(u.status, http.StatusOK)
	var answers []json.RawMessage
	for line := range bytes.Lines(u.body.Bytes()) {
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && rawjson.IsObject(data) && rawjson.At(data, "method") == nil {
			answers = append(answers, bytes.TrimSpace(data))
		}
	}
	switch {
	case len(answers) == 0:
		u.ResponseWriter.WriteHeader(status)
		_, _ = u.body.WriteTo(u.ResponseWriter) // the client may have gone
	case isBatch:
		writeJSON(u.ResponseWriter, status, rawjson.Array(answers))
	default:
		writeJSON(u.ResponseWriter, status, answers[0])
	}
}
