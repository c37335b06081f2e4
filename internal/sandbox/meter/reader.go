package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// A refusal unwinds the parser as far as Rewrite, which returns its error.
type refusal struct{ err error }

var errTruncated = errors.New("it is cut short")

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// A reader decodes the binary format's primitives, or panics with a refusal.
type reader struct {
	data []byte
	pos  int
}

func (r *reader) done() bool { return r.pos == len(r.data) }

func (r *reader) byte() byte {
	if r.done() {
		panic(refusal{errTruncated})
	}
	r.pos++
	return r.data[r.pos-1]
}

// take reads the given bytes, if they come next.
func (r *reader) take(next ...byte) bool {
	found := bytes.HasPrefix(r.data[r.pos:], next)
	if found {
		r.pos += len(next)
	}
	return found
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)-r.pos) {
		panic(refusal{errTruncated})
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// leb reads the bits of a LEB128 number of at most maxBytes.
func (r *reader) leb(maxBytes int) uint64 {
	var n uint64
	for i := range maxBytes {
		b := r.byte()
		n |= uint64(b&0x7F) << (7 * i)
		if b < 0x80 {
			return n
		}
	}
	refuse("a number is too long")
	return 0
}

func (r *reader) uint() uint32 {
	if r.pos < len(r.data) && r.data[r.pos] < 0x80 { // as most are
		r.pos++
		return uint32(r.data[r.pos-1])
	}
	n := r.leb(5)
	if n > math.MaxUint32 {
		refuse("a number is too large")
	}
	return uint32(n)
}

// int reads a signed number, and returns its bits.
func (r *reader) int() uint32 {
	start := r.pos
	bits := r.leb(5)
	unused := 64 - 7*(r.pos-start)
	n := int64(bits<<unused) >> unused
	if n != int64(int32(n)) {
		refuse("a number is too large")
	}
	return uint32(n)
}

// count reads the length of a list, each item of which takes a byte or more.
func (r *reader) count() uint32 {
	n := r.uint()
	if uint64(n) > uint64(len(r.data)-r.pos) {
		panic(refusal{errTruncated})
	}
	return n
}

// index reads an index into a list of n things.
func (r *reader) index(what string, n int) uint32 {
	i := r.uint()
	if uint64(i) >= uint64(n) {
		refuse("it uses %s %d, which does not exist", what, i)
	}
	return i
}

func (r *reader) nameBytes() []byte {
	name := r.bytes(r.uint())
	if !utf8.Valid(name) {
		refuse("a name is not UTF-8")
	}
	return name
}

func (r *reader) name() string {
	name := r.nameBytes()
	if len(name) > maxName {
		refuse("a name is longer than %d bytes", maxName)
	}
	return string(name)
}

const formFunc, typeI32, typeFuncref, typeExternref = 0x60, 0x7F, 0x70, 0x6F

var valueTypes = [256]string{0x7F: "i32", 0x7E: "i64", 0x7D: "f32", 0x7C: "f64", 0x7B: "v128", 0x70: "funcref", 0x6F: "externref"}

func (r *reader) valueType() string {
	b := r.byte()
	if valueTypes[b] == "" {
		refuse("it uses the unsupported value type %#x", b)
	}
	return valueTypes[b]
}

func appendUint(out []byte, n uint32) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendName(out []byte, name string) []byte {
	return append(appendUint(out, uint32(len(name))), name...)
}

// appendConst appends "i32.const n".
func appendConst(out []byte, n int32) []byte {
	out = append(out, opI32Const)
	for ; n > 63 || n < -64; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7F)
}
