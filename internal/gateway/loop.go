package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file keeps a gateway from being its own upstream.
//
// No look at a command or an address could tell, and a wrapper may clear the
// environment, so the protocol carries the evidence. A listing names the gateways
// that wait for it, and one that is named refuses before it starts anything. As a
// listing may be answered from a cache, each tool names the gateways that it came
// through as well, and one that is named drops the tool.

// maxChain bounds the gateways behind one another, in case each has a new config.
const maxChain = 8

// identify returns a name for the gateway of these files, which tells nothing of them.
func identify(places project.Places, configFile string) string {
	host, _ := os.Hostname()
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", host)
	for _, path := range []string{places.Home, places.Project, configFile} {
		if path != "" {
			path, _ = filepath.Abs(path)
		}
		if target, err := filepath.EvalSymlinks(path); path != "" && err == nil {
			path = target
		}
		fmt.Fprintf(hash, "%q", path)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// viaOf returns the gateways that a listing has come through.
func viaOf(meta mcp.Meta) (ids []string) {
	list, _ := meta[core.Via].([]any)
	for _, item := range list {
		if id, _ := item.(string); len(id) == 16 {
			ids = append(ids, id)
		}
	}
	return ids
}

// extend adds the gateway to those that wait for a listing, or refuses it.
func (g *Gateway) extend(callers []string) ([]string, error) {
	switch {
	case slices.Contains(callers, g.id):
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "a gateway cannot be its own upstream: remove the entry that leads back to it"}
	case len(callers) >= maxChain:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("more than %d gateways stand behind one another", maxChain)}
	}
	return append(slices.Clip(callers), g.id), nil
}

// marksOf returns the gateways that a tool has come through.
func marksOf(definition rawjson.Object) (ids []string) {
	if meta := definition.Get("_meta"); meta != nil {
		members, _ := rawjson.Parse(meta)
		_ = json.Unmarshal(members.Get(core.Via), &ids) // most have none
	}
	return ids
}

// mark adds the gateway to those.
func (g *Gateway) mark(definition rawjson.Object) rawjson.Object {
	marks, _ := json.Marshal(append(marksOf(definition), g.id))
	meta, _ := rawjson.Parse(definition.Get("_meta"))
	return withMember(definition, "_meta", withMember(meta, core.Via, marks).JSON())
}

func withMember(object rawjson.Object, name string, value json.RawMessage) rawjson.Object {
	object = slices.DeleteFunc(object, func(m rawjson.Member) bool { return m.Name == name })
	return append(object, rawjson.Member{Name: name, Value: value})
}
