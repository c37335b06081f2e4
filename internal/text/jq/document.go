package jq

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxDepth bounds the nesting of a value that an expression yields.
const maxDepth = 10_000

// A document is JSON as gojq takes it. gojq's objects are maps, which have no order. But gojq copies
// a map to change it, so a map of the input can be written as the text that it came from.
type document struct {
	root any
	// sources has the text of each object, by the address of its map.
	sources  map[any][]byte
	repeated string
}

func addressOf(object map[string]any) any { return reflect.ValueOf(object).UnsafePointer() }

// A container is an object or an array whose end has yet to be read.
type container struct {
	start  int
	object map[string]any // nil in an array
	key    string
	array  []any
}

func decode(data []byte) *document {
	doc := &document{sources: map[any][]byte{}}
	open := []container{{}} // the first is an array that receives the root
	for token := range rawjson.Tokens(data) {
		text, last := data[token.Start:token.End], &open[len(open)-1]
		var value any
		switch token.Kind {
		case '{':
			open = append(open, container{start: token.Start, object: map[string]any{}})
			continue
		case '[':
			open = append(open, container{array: []any{}})
			continue
		case '}':
			doc.sources[addressOf(last.object)] = data[last.start:token.End]
			value, open = last.object, open[:len(open)-1]
		case ']':
			value, open = last.array, open[:len(open)-1]
		case '"':
			if token.IsName {
				last.key = rawjson.Text(text)
				if _, seen := last.object[last.key]; seen {
					doc.repeated = string(text)
				}
				continue
			}
			value = rawjson.Text(text)
		case 't', 'f':
			value = token.Kind == 't'
		case 'n':
		default:
			value = json.Number(text)
		}
		if parent := &open[len(open)-1]; parent.object != nil {
			parent.object[parent.key] = value
		} else {
			parent.array = append(parent.array, value)
		}
	}
	if len(open[0].array) > 0 {
		doc.root = open[0].array[0]
	}
	return doc
}

// encode appends a value as compact JSON. An object that the expression has made gets its keys sorted.
func (doc *document) encode(data []byte, value any, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, fault.New(fault.Limit, "its output nests over %d deep", maxDepth)
	}
	switch value := value.(type) {
	case []any:
		data = append(data, '[')
		for i, element := range value {
			if i > 0 {
				data = append(data, ',')
			}
			data, err = doc.encode(data, element, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return append(data, ']'), nil
	case map[string]any:
		if source := doc.sources[addressOf(value)]; source != nil {
			return append(data, rawjson.Compact(source)...), nil
		}
		data = append(data, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			if i > 0 {
				data = append(data, ',')
			}
			data, err = doc.encode(append(rawjson.AppendString(data, key), ':'), value[key], depth+1)
			if err != nil {
				return nil, err
			}
		}
		return append(data, '}'), nil
	}
	scalar, err := gojq.Marshal(value)
	return append(data, scalar...), err
}
