package config

import (
	"bytes"
	"fmt"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// maxFileSize bounds a config file, and any other file that is read into a syntax tree.
const maxFileSize = 4 * bytesize.MiB

// Both parsers recurse without a bound, and each key is stored with the keys of all
// the tables around it. Without these limits, a file of 40 kB could take gigabytes.
const (
	maxDepth   = 64
	maxKeySize = 1024 // with the keys of the tables around it
)

// An extent is how deeply a place in a document is nested, and the length of the keys that lead there.
type extent struct{ depth, keySize int }

// beyondBounds is the error for an extent that is too large, at an offset in the text.
func (d *document) beyondBounds(e extent, offset int) error {
	problem := fmt.Sprintf("nested more than %d deep", maxDepth)
	if e.depth <= maxDepth {
		problem = fmt.Sprintf("a key is longer than %d bytes, with those around it", maxKeySize)
	}
	return fault.New(fault.Config, "%s:%d: %s", d.path, lineAt(d.text, offset), problem).WithHint("remove that part, or check that this is the file you meant")
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// checkTOMLBounds checks the extent of every place in the text. It may misread what follows
// a syntax error. That is harmless, because the parser stops at the first error.
func (d *document) checkTOMLBounds() error {
	type container struct {
		extent
		isTable bool
	}
	var open []container
	table := extent{depth: 1} // the extent of the latest header
	at, inKey, inHeader := table, true, false
	for i := 0; i < len(d.text); i++ {
		start := i
		switch c := d.text[i]; {
		case c == '#':
			comment, _, _ := bytes.Cut(d.text[i:], []byte("\n"))
			i += len(comment) - 1
		case c == '\n' && len(open) == 0:
			at, inKey, inHeader = table, true, false
		case c == '[' && inKey && len(open) == 0:
			at, inHeader = extent{depth: 2}, true
		case c == ']' && inHeader:
			table = at
		case c == '[' || c == '{':
			at.depth++
			open, inKey = append(open, container{at, c == '{'}), c == '{'
		case (c == ']' || c == '}') && len(open) > 0:
			open, inKey = open[:len(open)-1], false
		case c == ',' && len(open) > 0:
			at, inKey = open[len(open)-1].extent, open[len(open)-1].isTable
		case c == '=':
			inKey = false
		case c == '.' && inKey:
			at.depth++
		case c > ' ':
			if c == '"' || c == '\'' {
				i = tomlStringEnd(d.text, i) - 1
			}
			if inKey {
				at.keySize += i + 1 - start
			}
		}
		if at.depth > maxDepth || at.keySize > maxKeySize {
			return d.beyondBounds(at, start)
		}
	}
	return nil
}
