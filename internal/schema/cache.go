package schema

import (
	"bytes"
	"encoding/json"
	"slices"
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
	parsed bounded[*Schema]
	// Mended schemas are kept apart. A listing needs them all, and they are much smaller than parsed schemas.
	mended bounded[json.RawMessage]
}

// Parse is like the function [Parse], but returns a cached schema if it has one.
func (c *Cache) Parse(raw json.RawMessage) *Schema {
	s, cached := c.parsed.get(raw)
	if !cached {
		s = Parse(raw)
		c.parsed.put(raw, s, weight(raw))
	}
	return s
}

// Mend is like the function [Mend], but returns a cached result if it has one.
func (c *Cache) Mend(raw json.RawMessage) json.RawMessage {
	const overhead = 200
	m, cached := c.mended.get(raw)
	if !cached {
		m = Mend(slices.Clone(raw)) // or the cache would keep the whole catalogue that raw is a part of
		c.mended.put(raw, m, overhead+len(raw)+len(m))
	}
	return m
}

// A bounded holds a value for each schema's text. It is emptied when it would pass maxCached.
type bounded[T any] struct {
	mu     sync.Mutex
	values map[string]T
	size   int
}

func (b *bounded[T]) get(raw json.RawMessage) (value T, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	value, ok = b.values[string(raw)]
	return value, ok
}

func (b *bounded[T]) put(raw json.RawMessage, value T, size int) {
	if size > maxCached/4 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size += size
	if b.values == nil || b.size > maxCached {
		b.values, b.size = map[string]T{}, size
	}
	b.values[string(raw)] = value
}
