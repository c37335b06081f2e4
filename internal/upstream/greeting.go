package upstream

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file fits a server's answer to the handshake into the SDK's types. The SDK would give up on
// the server for one member of the wrong type, such as a version that is a number.

// mend returns the result of one of the SDK's requests as the SDK can take it.
func (h *handshake) mend(method string, result json.RawMessage) json.RawMessage {
	members, err := rawjson.Parse(result)
	switch {
	case err != nil:
		return result
	case method == methodDiscover:
		return fitting[mcp.DiscoverResult](members).JSON()
	case method != methodInitialize:
		return result
	}
	members = fitting[mcp.InitializeResult](members)
	answered := strings.TrimSpace(rawjson.Text(members.Get("protocolVersion")))
	if answered == "" && members.Get("capabilities") == nil && members.Get("serverInfo") == nil {
		return result // nothing shows that the server speaks MCP
	}
	// The header names the revision as the server does, unless that would claim the 2026-07-28 era.
	isNewer := revisionDate().MatchString(answered) && answered >= modernProtocol
	if !isNewer && len(answered) < 64 && !strings.ContainsFunc(answered, func(r rune) bool { return r < ' ' || r > '~' }) {
		h.answered = answered
	}
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Name == "protocolVersion" })
	return append(members, rawjson.Member{Name: "protocolVersion", Value: rawjson.String(knownRevision(answered))}).JSON()
}

// fitting returns the members that a Result can hold.
func fitting[Result any](members rawjson.Object) (kept rawjson.Object) {
	for _, m := range members {
		if m.Name == "capabilities" {
			m.Value = mendCapabilities(m.Value)
		}
		if fits[Result](m) {
			kept = append(kept, m)
		}
	}
	return kept
}

func fits[T any](m rawjson.Member) bool {
	return json.Unmarshal(rawjson.Object{m}.JSON(), new(T)) == nil
}

// mendCapabilities takes a capability that is true or a list as offered, and "true" as true.
func mendCapabilities(raw json.RawMessage) json.RawMessage {
	offered, _ := rawjson.Parse(raw)
	var kept rawjson.Object
	for _, capability := range offered {
		if !isGiven(capability.Value) {
			continue
		}
		if !fits[mcp.ServerCapabilities](capability) {
			flags, _ := rawjson.Parse(capability.Value)
			for i, flag := range flags {
				flags[i].Value = strconv.AppendBool(nil, strings.Trim(string(flag.Value), `"`) == "true" || string(flag.Value) == "1")
			}
			capability.Value = flags.JSON()
		}
		kept = append(kept, capability)
	}
	return kept.JSON()
}
