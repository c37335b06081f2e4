package rawjson

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"unicode/utf8"
)

// Canonical returns the same bytes for JSON that differs only in its spacing, its escapes and the order
// of its keys. Numbers stay as they are written. Anything that is not JSON is returned as it is.
func Canonical(data []byte) []byte {
	canonical := bytes.NewBuffer(make([]byte, 0, len(data)))
	WriteCanonical(canonical, data)
	return canonical.Bytes()
}

// WriteCanonical writes what [Canonical] returns to a writer that cannot fail, such as a hash.
// It copies no string that is canonical already.
func WriteCanonical(w io.Writer, data []byte) {
	value, ok := decode(data, func(scalar []byte) (any, bool) {
		if bytes.IndexByte(scalar, '\\') >= 0 || bytes.Contains(scalar, []byte("\u2028")) || bytes.Contains(scalar, []byte("\u2029")) || !utf8.Valid(scalar) {
			scalar = String(Text(scalar))
		}
		return scalar, true
	})
	if !ok {
		value = data
	}
	writeSorted(w, value)
}

func writeSorted(w io.Writer, value any) {
	var comma string
	switch value := value.(type) {
	case []byte:
		_, _ = w.Write(value)
	case []any:
		_, _ = io.WriteString(w, "[")
		for _, element := range value {
			_, _ = io.WriteString(w, comma)
			writeSorted(w, element)
			comma = ","
		}
		_, _ = io.WriteString(w, "]")
	case map[string]any:
		_, _ = io.WriteString(w, "{")
		for _, name := range slices.Sorted(maps.Keys(value)) {
			_, _ = w.Write(append(AppendString([]byte(comma), name), ':'))
			writeSorted(w, value[name])
			comma = ","
		}
		_, _ = io.WriteString(w, "}")
	}
}
