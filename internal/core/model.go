package core

import (
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// forModel returns a tool as a model API wants it. Several refuse a schema that lacks a
// type or properties.
func forModel(tool Tool) Tool {
	tool.Name = policies.ModelName(tool.Integration, tool.OwnName)
	keywords, _ := rawjson.Parse(tool.InputSchema) // a schema that is not an object counts as empty
	set := func(name string, value json.RawMessage) {
		keywords = slices.DeleteFunc(keywords, func(m rawjson.Member) bool { return m.Name == name })
		keywords = append(keywords, rawjson.Member{Name: name, Value: value})
		tool.InputSchema = keywords.JSON()
	}
	if rawjson.Text(keywords.Get("type")) != "object" {
		set("type", rawjson.String("object"))
	}
	if !rawjson.IsObject(keywords.Get("properties")) {
		set("properties", json.RawMessage("{}"))
	}
	return tool
}
