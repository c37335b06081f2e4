package gateway

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// definition returns a tool as a client is offered it. A field of the wrong type is
// left out, since some clients would refuse the whole list for it.
func definition(tool core.Tool) rawjson.Object {
	members, _ := rawjson.Parse(tool.Definition) // the core has read it
	d := rawjson.Object{{Name: "name", Value: rawjson.String(tool.Name)}}
	seen := map[string]bool{"name": true}
	for _, m := range append(members, rawjson.Member{Name: "inputSchema"}) {
		keep := !seen[m.Name]
		switch seen[m.Name] = true; m.Name {
		case "inputSchema":
			m.Value = inputSchema(tool.InputSchema)
		case "outputSchema": // a client would refuse a shortened result for not fitting it
			keep = false
		case "execution": // the gateway starts a task where one is needed
			keep = false
		case "annotations":
			keep, m.Value = keep && rawjson.IsObject(m.Value), annotations(m.Value)
		default:
			keep = keep && hasItsType(m)
		}
		if keep {
			d = append(d, m)
		}
	}
	return d
}

// itemDefinition is definition for a resource, a template or a prompt. key is the member that identifies it.
func itemDefinition(sent json.RawMessage, key string) json.RawMessage {
	members, _ := rawjson.Parse(sent)
	members = slices.DeleteFunc(members, func(m rawjson.Member) bool { return !hasItsType(m) })
	if members.Get("name") == nil {
		members = members.With("name", members.Get(key))
	}
	if arguments := members.Get("arguments"); arguments != nil {
		var named []json.RawMessage
		for argument := range rawjson.Elements(arguments) {
			fields, _ := rawjson.Parse(argument)
			fields = slices.DeleteFunc(fields, func(m rawjson.Member) bool { return !hasItsType(m) })
			if fields.Get("name") != nil {
				named = append(named, fields.JSON())
			}
		}
		members = members.With("arguments", rawjson.Array(named))
	}
	return members.JSON()
}

// hasItsType is true of any member that MCP does not define.
func hasItsType(m rawjson.Member) bool {
	switch m.Name {
	case "name", "title", "description", "mimeType":
		return decodes[string](m.Value)
	case "required":
		return decodes[bool](m.Value)
	case "size":
		return decodes[float64](m.Value)
	case "_meta":
		return rawjson.IsObject(m.Value)
	case "icons":
		return areIcons(m.Value)
	case "annotations":
		return decodes[struct {
			Audience     []mcp.Role
			Priority     float64
			LastModified time.Time
		}](m.Value)
	}
	return true
}

// decodes reports whether value is a T, and not null.
func decodes[T any](value json.RawMessage) bool {
	var decoded *T
	return json.Unmarshal(value, &decoded) == nil && decoded != nil
}

func areIcons(value json.RawMessage) bool {
	type icon struct {
		Src, MIMEType, Theme string
		Sizes                []string
	}
	var icons []icon
	return json.Unmarshal(value, &icons) == nil && icons != nil && !slices.ContainsFunc(icons, func(i icon) bool { return i.Src == "" })
}

func annotations(value json.RawMessage) json.RawMessage {
	members, _ := rawjson.Parse(value)
	return slices.DeleteFunc(members, func(m rawjson.Member) bool {
		switch m.Name {
		case "title":
			return !decodes[string](m.Value)
		case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
			return !decodes[bool](m.Value)
		}
		return false
	}).JSON()
}

// inputSchema spells each property's schema as an object, which clients insist on.
func inputSchema(schema json.RawMessage) json.RawMessage {
	keywords, _ := rawjson.Parse(schema)
	keywords = slices.DeleteFunc(keywords, func(m rawjson.Member) bool { return m.Name == "required" && !decodes[[]string](m.Value) })
	for i, keyword := range keywords {
		if keyword.Name != "properties" {
			continue
		}
		properties, _ := rawjson.Parse(keyword.Value)
		for j, property := range properties {
			if string(property.Value) == "false" {
				properties[j].Value = json.RawMessage(`{"not":{}}`)
			} else if !rawjson.IsObject(property.Value) {
				properties[j].Value = json.RawMessage("{}")
			}
		}
		keywords[i].Value = properties.JSON()
	}
	return keywords.JSON()
}
