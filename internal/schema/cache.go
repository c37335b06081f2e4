package schema

import (
	"bytes"
	"encoding/json"
	"sync"
)

const (
	// maxCached bounds, by estimate, the memory of the schemas in a Cache.
	maxCached = 32 << 20
	// maxKeptPatterns bounds the instructions of the expressions that stay compiled.
	maxKeptPatterns = 1000
)

// weight estimates the bytes that a schema keeps with all its variants compiled.
func weight(raw json.RawMessage) int {
	const perByte, perSubschema, perInstruction = 100, 5000, 400
	return perByte*len(raw) + perSubschema*mostSubschemas(raw) + perInstruction*maxKeptPatterns*min(1, bytes.Count(raw, []byte(`"pattern`)))
}

// mostSubschemas returns an upper bound on the number of subschemas in a schema's text.
func mostSubschemas(raw json.RawMessage) int {
	return bytes.Count(raw, []byte("{")) + bytes.Count(raw, []byte("true")) + bytes.Count(raw, []byte("false"))
}

// A Cache saves parsing and compiling a schema for every call. The zero Cache is
// ready to use, and is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	schemas map[string]*Schema
	size    int
}

// Parse is like the function [Parse], but returns a cached schema if it has one.
func (c *Cache) Parse(raw json.RawMessage) *Schema {
	c.mu.Lock()
	s := c.schemas[string(raw)]
	c.mu.Unlock()
	if s != nil {
		return s
	}
	s, size := Parse(raw), weight(raw)
	if size > maxCached/4 {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += size
	if c.schemas == nil || c.size > maxCached {
		c.schemas, c.size = map[string]*Schema{}, size
	}
	c.schemas[string(raw)] = s
	return s
}
