// Package paramheader repeats some of a tool's arguments in HTTP headers, as the tool's
// schema asks from MCP 2026-07-28 on, so that a proxy can route by them.
package paramheader

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// annotation marks an argument that a 2026-07-28 client must repeat in a header.
const annotation = "x-mcp-header"

// A binding ties an argument, by its path, to a header's name.
type binding struct {
	path   []string
	header string
}

// Bindings are the annotations of one schema.
type Bindings []binding

// Header returns the headers for a call's arguments.
func (bs Bindings) Header(arguments json.RawMessage) http.Header {
	header := http.Header{}
	for _, b := range bs {
		if value, ok := b.value(arguments); ok {
			header.Set("Mcp-Param-"+b.header, value)
		}
	}
	return header
}

// Find returns a schema's annotations, or an error if an annotation breaks the
// specification's rules, in which case the tool must not be used over HTTP.
func Find(schema json.RawMessage) (Bindings, error) {
	var root any
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber() // a bound may not fit a float64
	if !bytes.Contains(schema, []byte(annotation)) || decoder.Decode(&root) != nil {
		return nil, nil
	}
	finder := bindingFinder{seen: map[string]bool{}}
	finder.walk(root, nil, true)
	return finder.bindings, finder.err
}

type bindingFinder struct {
	bindings []binding
	seen     map[string]bool
	err      error
}

// walk visits a schema. direct is true if only "properties" keys lead to the schema.
func (f *bindingFinder) walk(node any, path []string, direct bool) {
	if list, ok := node.([]any); ok {
		for _, item := range list {
			f.walk(item, nil, false)
		}
	}
	schema, _ := node.(map[string]any)
	for keyword, value := range schema {
		switch keyword {
		case annotation:
			f.bind(value, schema["type"], path, direct)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for name, inner := range named {
				f.walk(inner, append(path, name), direct && keyword == "properties")
			}
		case "const", "enum", "default", "examples": // data, not schemas
		default:
			f.walk(value, nil, false)
		}
	}
}

func (f *bindingFinder) bind(value, typ any, path []string, direct bool) {
	header, _ := value.(string)
	typeName, _ := typ.(string)
	switch {
	case !direct || len(path) == 0:
		f.err = errors.New(annotation + " is not on a plain property")
	case !config.ValidHeaderName(header) || f.seen[strings.ToLower(header)]:
		f.err = errors.New(annotation + " is not a valid and unique header name")
	case typeName != "string" && typeName != "integer" && typeName != "boolean":
		f.err = errors.New(annotation + " is on a property that is not a string, an integer or a boolean")
	default:
		f.seen[strings.ToLower(header)] = true
		f.bindings = append(f.bindings, binding{slices.Clone(path), header})
	}
}

// value returns the header's value for the given arguments, if they have one.
func (b binding) value(arguments json.RawMessage) (string, bool) {
	switch value := b.argument(arguments).(type) {
	case bool:
		return strconv.FormatBool(value), true
	case float64:
		return strconv.FormatInt(int64(value), 10), value == math.Trunc(value) && math.Abs(value) < 1<<53
	case string:
		return Encode(value), true
	}
	return "", false
}

// argument returns the bound argument as encoding/json decodes it, or nil.
func (b binding) argument(arguments json.RawMessage) (value any) {
	_ = json.Unmarshal(rawjson.At(arguments, b.path...), &value) // an absent argument leaves value nil
	return value
}

// Encode encodes text that a header could not carry as it is.
func Encode(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) ||
		strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}

// Check returns an error unless a request's headers repeat the arguments
// that the tool's schema marks, as a proxy that routed it may have relied on them.
func Check(schema, arguments json.RawMessage, header http.Header) error {
	bindings, broken := Find(schema)
	if broken != nil {
		bindings = nil // a client sends no headers for a schema that breaks the rules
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

// decodeHeader undoes the wrapping of a value that is unfit for a header. For a malformed
// value it returns a text that is not UTF-8, which no argument can equal.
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
