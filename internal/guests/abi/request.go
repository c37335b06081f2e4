package abi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Only a request's arguments and values may be large. The rest is matched against patterns,
// during which a guest cannot be stopped.
const (
	maxName    = 1024
	maxURI     = 8 << 10
	maxMember  = 64 << 10
	maxMembers = 32
)

// A request holds the fields of every function that takes JSON. It shares no
// memory with the guest.
type request struct {
	server, tool, uri string
	arguments         json.RawMessage
	key               string // or the prefix of keys
	value, old        json.RawMessage
	length            int // of the message, which arguments keeps alive
	id                int
	ids               []int
	timeoutMS         *uint32
}

// forHost returns the request that the guest made by calling function.
func (req *request) forHost(function string, lease *quota.Lease) host.Request {
	out := host.Request{Method: host.ListTools, Server: req.server, Size: requestCopies * int64(req.length), Lease: lease}
	switch function {
	case readResource:
		out.Method, out.Name = host.ReadResource, req.uri
	case callTool, start:
		out.Method, out.Name, out.Arguments = host.CallTool, req.tool, req.arguments
	}
	return out
}

func (r *Run) parse(ctx context.Context, function string, message []byte, clock *quota.Clock) (request, error) {
	req, err := decodeStoppably(ctx, copyOut(ctx, nil, message), clock)
	if err != nil {
		return req, fault.New(fault.InvalidArguments, "the request to %s is malformed: %w", function, err)
	}
	req.server = cmp.Or(req.server, r.asked.Server)
	if len(req.arguments) == 0 || string(req.arguments) == "null" {
		req.arguments = json.RawMessage("{}")
	}
	switch {
	case (function == callTool || function == start) && (req.tool == "" || !rawjson.IsObject(req.arguments)):
		return req, fault.New(fault.InvalidArguments, `%s needs a "tool", and "arguments" that are an object`, function)
	case function == readResource && (req.uri == "" || len(req.uri) > maxURI):
		return req, fault.New(fault.InvalidArguments, `%s needs a "uri" of at most %d bytes`, function, maxURI)
	case len(req.server) > maxName || len(req.tool) > maxName || req.server != r.asked.Server && config.CheckName(req.server) != nil:
		// A name that the guest chose would go into a hint that the user may paste into the config.
		return req, fault.New(fault.InvalidArguments, "a name in the request to %s is not valid", function)
	}
	return req, nil
}

// decodeStoppably decodes a long message on another goroutine, and stops waiting when ctx ends.
func decodeStoppably(ctx context.Context, message []byte, clock *quota.Clock) (_ request, err error) {
	var req request
	switch {
	case ctx.Err() != nil: // the message may be only a part
		return request{}, ctx.Err()
	case len(message) <= maxMember:
		err = req.decode(message)
		return req, err
	}
	done := make(chan error, 1)
	go func() { done <- req.decode(message) }()
	clock.Spend(func() {
		select {
		case err = <-done:
		case <-ctx.Done():
		}
	})
	if ctx.Err() != nil {
		return request{}, ctx.Err()
	}
	return req, err
}

func (req *request) decode(message []byte) (problem error) {
	if len(message) == 0 {
		return nil
	}
	if !utf8.Valid(message) { // a repair would change the tool's arguments
		return errors.New("it is not UTF-8")
	}
	members := 0
	req.length = len(message)
	err := rawjson.Scan(message, func(m rawjson.Member) bool {
		members++
		if members > maxMembers {
			problem = fmt.Errorf("it has more than %d members", maxMembers)
		} else if !req.set(m) {
			problem = fmt.Errorf("its %s is over %d bytes, or of the wrong type", m.Name, maxMember)
		}
		return problem == nil
	})
	return cmp.Or(problem, err)
}

func (req *request) set(m rawjson.Member) bool {
	switch m.Name {
	case "arguments":
		req.arguments = m.Value
	case "value":
		req.value = m.Value
	case "old":
		req.old = m.Value
	case "key", "prefix":
		return decode(m.Value, &req.key)
	case "server":
		return decode(m.Value, &req.server)
	case "tool":
		return decode(m.Value, &req.tool)
	case "uri":
		return decode(m.Value, &req.uri)
	case "id":
		return decode(m.Value, &req.id)
	case "ids":
		return decode(m.Value, &req.ids)
	case "timeout_ms":
		return decode(m.Value, &req.timeoutMS)
	}
	return true
}

func decode[T any](value json.RawMessage, into *T) bool {
	return len(value) <= maxMember && json.Unmarshal(value, into) == nil
}
