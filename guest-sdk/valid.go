package guest

import "bytes"

// maxDepth is the deepest nesting that counts as valid, as on the host.
const maxDepth = 1000

// Valid reports whether j is one JSON value, nested at most 1,000 deep.
func (j JSON) Valid() bool {
	_, valid := (&checker{text: j}).document()
	return valid
}

// A digest stands for a value whatever its spacing, escapes and order of keys.
// It lets two values be compared in one pass over each.
type digest uint64

// digest returns j's digest, and whether j is valid.
func (j JSON) digest() (digest, bool) { return (&checker{text: j, digesting: true}).document() }

// digestOf is FNV-1a, over a tag for the type and then the content.
func digestOf(tag byte, content []byte) digest {
	const offset, prime = 14695981039346656037, 1099511628211
	d := (offset ^ digest(tag)) * prime
	for _, c := range content {
		d = (d ^ digest(c)) * prime
	}
	return d
}

// then mixes two digests, in an order that matters.
func (d digest) then(next digest) digest {
	d = (d*0x9E3779B97F4A7C15 ^ next) * 0xBF58476D1CE4E5B9
	return d ^ d>>31
}

// A checker parses strictly. After a fault it is at the end, so every loop stops.
type checker struct {
	text      JSON
	pos       int
	failed    bool
	digesting bool
}

func (c *checker) document() (digest, bool) {
	d := c.value(0)
	return d, !c.failed && skipSpace(c.text, c.pos) == len(c.text)
}

func (c *checker) require(ok bool) {
	if !ok {
		c.failed, c.pos = true, len(c.text)
	}
}

// take consumes the next byte if it is want.
func (c *checker) take(want byte) bool {
	if c.pos < len(c.text) && c.text[c.pos] == want {
		c.pos++
		return true
	}
	return false
}

// token is take, after any space.
func (c *checker) token(want byte) bool {
	c.pos = skipSpace(c.text, c.pos)
	return c.take(want)
}

func (c *checker) value(depth int) digest {
	switch {
	case c.token('"'):
		return c.string()
	case c.take('{'):
		return c.container('}', depth+1)
	case c.take('['):
		return c.container(']', depth+1)
	}
	start := c.pos
	c.scalar()
	if !c.digesting {
		return 0
	}
	return digestOf('0', c.text[start:c.pos])
}

func (c *checker) container(closer byte, depth int) digest {
	c.require(depth <= maxDepth)
	d := digest(closer)
	if c.token(closer) {
		return d
	}
	for more := !c.failed; more; more = c.token(',') {
		if closer == ']' {
			d = d.then(c.value(depth))
			continue
		}
		c.require(c.token('"'))
		key := c.string()
		c.require(c.token(':'))
		d += key.then(c.value(depth)) // a sum ignores order
	}
	c.require(c.take(closer))
	return d
}

// string checks a string whose opening quote has been taken.
func (c *checker) string() digest {
	text, start := c.text, c.pos
	for i := start; i < len(text) && text[i] >= ' '; i++ {
		if text[i] == '"' {
			if c.pos = i + 1; !c.digesting {
				return 0
			}
			return digestOf('"', text[start-1:c.pos].unquote())
		}
		if text[i] == '\\' {
			if _, hex := hexEscape(text, i); !hex && (i+1 == len(text) || escapes[text[i+1]] == 0) {
				break
			}
			i++
		}
	}
	c.require(false)
	return 0
}

func (c *checker) scalar() {
	if c.pos < len(c.text) && c.text[c.pos] > '9' {
		for _, word := range [...]string{"true", "false", "null"} {
			if bytes.HasPrefix(c.text[c.pos:], []byte(word)) {
				c.pos += len(word)
				return
			}
		}
	}
	c.take('-')
	if !c.take('0') {
		c.digits()
	}
	if c.take('.') {
		c.digits()
	}
	if c.take('e') || c.take('E') {
		if !c.take('+') {
			c.take('-')
		}
		c.digits()
	}
}

func (c *checker) digits() {
	start := c.pos
	for c.pos < len(c.text) && c.text[c.pos]-'0' <= 9 {
		c.pos++
	}
	c.require(c.pos > start)
}
