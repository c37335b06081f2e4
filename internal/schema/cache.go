package schema

import (
	"encoding/json"
	"sync"
)

// maxCached bounds the text of the schemas in a Cache.
const maxCached = 4 << 20

// A Cache saves parsing and compiling a schema for every call. The zero Cache is
// ready to use, and is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	schemas map[string]*Schema
	size    int
}

// Parse is the function [Parse], remembered.
func (c *Cache) Parse(raw json.RawMessage) *Schema {
	if len(raw) > maxSize {
		return Parse(raw)
	}
	c.mu.Lock()
	s := c.schemas[string(raw)]
	c.mu.Unlock()
	if s != nil {
		return s
	}
	s = Parse(raw)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(raw); c.schemas == nil || c.size > maxCached {
		c.schemas, c.size = map[string]*Schema{}, len(raw)
	}
	c.schemas[string(raw)] = s
	return s
}
