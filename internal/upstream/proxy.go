package upstream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// This file is for a caller that is itself a server.

// Via is the key in _meta that lists the gateways which something has come through.
const Via = "mcprt/via"

type viaKey struct{}

// WithVia returns a context whose listings name the gateways that wait for them, so
// that one of those can tell that it is being asked by itself.
func WithVia(ctx context.Context, gateways []string) context.Context {
	return context.WithValue(ctx, viaKey{}, gateways)
}

// CheckParamHeaders returns an error unless a request's headers repeat the arguments
// that the tool's schema marks, as a proxy that routed it may have relied on them.
func CheckParamHeaders(schema, arguments json.RawMessage, header http.Header) error {
	bindings, broken := findBindings(schema)
	if broken != nil {
		bindings = nil // a client sends none for a schema that breaks the rules
	}
	for _, b := range bindings {
		name := "Mcp-Param-" + b.header
		value, wanted := b.value(arguments)
		switch sent := header.Values(name); {
		case !wanted && len(sent) == 0:
		case wanted && len(sent) == 1 && isNumber(sent[0], b.argument(arguments)): // 42.0 is 42
		case !wanted || len(sent) != 1 || decodeHeader(sent[0]) != decodeHeader(value):
			return fmt.Errorf("the %s header does not match the argument %s", name, strings.Join(b.path, "."))
		}
	}
	return nil
}

func isNumber(text string, argument any) bool {
	var number float64
	return text != "null" && json.Unmarshal([]byte(text), &number) == nil && argument == number
}

// decodeHeader undoes the wrapping of a value that is unfit for a header. One that
// is malformed comes to a text that no argument equals, since it is not UTF-8.
func decodeHeader(value string) string {
	encoded, opens := strings.CutPrefix(value, "=?base64?")
	encoded, closes := strings.CutSuffix(encoded, "?=")
	if !opens || !closes {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "\xFF"
	}
	return string(decoded)
}
