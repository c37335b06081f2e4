package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file reads the messages that are a little off JSON-RPC.

const byteOrderMark = "\uFEFF"

// decodeAll returns the message in data, or the messages of a batch. It leaves out what is not MCP.
// An error's id may be missing.
func decodeAll(data []byte) (messages []jsonrpc.Message) {
	data = bytes.TrimLeft(data, byteOrderMark+" \t\r\n")
	if !bytes.HasPrefix(data, []byte("[")) {
		if msg := decodeLeniently(data); msg != nil {
			messages = append(messages, msg)
		}
	} else if rawjson.Valid(data) {
		for element := range rawjson.Elements(data) {
			if msg := decodeLeniently(element); msg != nil {
				messages = append(messages, msg)
			}
		}
	}
	return messages
}

// decodeLeniently returns nil for what is not MCP.
func decodeLeniently(data []byte) jsonrpc.Message {
	if msg, err := decodeMessage(data); err == nil {
		return msg
	}
	members, err := rawjson.Parse(data)
	if err != nil {
		return nil
	}
	isDeclared := members.Get("jsonrpc") != nil
	if !isDeclared && !isBareMessage(members) {
		return nil
	}
	if raw := members.Get("error"); isGiven(raw) && members.Get("method") == nil {
		rawID := members.Get("id")
		id := parseID(rawID)
		if !isDeclared && !id.IsValid() && errorIn(data) == nil || raw[0] != '{' && raw[0] != '"' {
			return nil
		}
		if !id.IsValid() && isGiven(rawID) { // an id of the wrong type must not pass for none
			id = parseID(rawjson.String(string(rawID)))
		}
		a := failedAnswer(id, readError(raw))
		a.mayBeLog = !isDeclared && rawID == nil
		return a
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Name == "jsonrpc" || m.Name == "error" })
	msg, _ := decodeMessage(append(members, rawjson.Member{Name: "jsonrpc", Value: rawjson.String("2.0")}).JSON())
	return msg
}

// isBareMessage tells a message that lacks its jsonrpc member from a line of a log in JSON.
func isBareMessage(members rawjson.Object) bool {
	for _, m := range members {
		if !slices.Contains([]string{"id", "result", "error", "method", "params"}, m.Name) {
			return false
		}
	}
	if members.Get("method") != nil { // a log may quote one of our requests
		return members.Get("id") == nil
	}
	return rawjson.IsObject(members.Get("result")) || isGiven(members.Get("error"))
}

func isGiven(raw json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", "false", `""`}, string(raw))
}

// readError takes an error that is a bare string, or whose members have the wrong types.
func readError(raw json.RawMessage) *jsonrpc.Error {
	members, _ := rawjson.Parse(raw)
	code, err := strconv.ParseInt(string(bytes.Trim(members.Get("code"), `"`)), 10, 64)
	if err != nil {
		code = jsonrpc.CodeInternalError
	}
	message := cmp.Or(rawjson.Text(raw), rawjson.Text(members.Get("message")), string(raw))
	return &jsonrpc.Error{Code: code, Message: message, Data: members.Get("data")}
}

// requestNumber returns the number of the request that an id names, even if the server has made
// the id a string. It returns 0 if no request of ours can have the id.
func requestNumber(id jsonrpc.ID) int64 {
	if text, ok := id.Raw().(string); ok {
		id = parseID([]byte(text))
	}
	return max(0, numberOf(id))
}

// isStray reports whether an answer is an error that names no request. In place of
// null, some servers write an id such as 0, -1 or "server-error".
func (a *answer) isStray() bool { return a.Error != nil && requestNumber(a.ID) == 0 }
