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
// A server's command or address does not show whether it is this gateway, and a wrapper
// may clear the environment. So each request but a tool call names the gateways that it came through,
// and a gateway that finds its own id there refuses. A listing may come from a cache, so
// each tool names its gateways too, and a gateway drops a tool that has its id.

// maxChain bounds the gateways behind one another, in case each has a new config.
const maxChain = 8

// identify returns a name for the gateway of these files, which does not reveal their paths.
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

// viaOf returns the gateways that a request has come through.
func viaOf(meta mcp.Meta) (ids []string) {
	list, _ := meta[core.Via].([]any)
	for _, item := range list {
		if id, _ := item.(string); len(id) == 16 {
			ids = append(ids, id)
		}
	}
	return ids
}

// extend returns the chain of calling gateways with g added. It refuses a loop.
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
	meta, _ := rawjson.Parse(definition.Get("_meta"))
	_ = json.Unmarshal(meta.Get(core.Via), &ids) // most tools have none
	return ids
}

// mark adds g to the gateways that a tool has come through.
func (g *Gateway) mark(definition rawjson.Object) rawjson.Object {
	marks, _ := json.Marshal(append(marksOf(definition), g.id))
	meta, _ := rawjson.Parse(definition.Get("_meta"))
	return definition.With("_meta", meta.With(core.Via, marks).JSON())
}
