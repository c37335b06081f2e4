// Package meter rewrites a WebAssembly module so that it can be stopped.
//
// The rewrite adds a counter, charges it on entry to every function and loop
// and for every bulk operation, and calls one imported function whenever the
// counter runs out. That function refills it or aborts the guest. wazero's own
// switch for this makes a tight loop five times slower, and misses recursion.
//
// The input is hostile. The package refuses what it does not know, and leaves
// the rest of validation to the compiler.
package meter

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// The import that a rewritten module calls. It has the type () -> (i32), and
// returns the counter's next value, which should be [Refill].
const (
	TickModule = "mcprt.meter"
	TickName   = "tick"
)

// Nothing is an export that the rewrite adds. It has the type () -> (i32), and
// returns 0 at once.
const Nothing = "mcprt.meter.nothing"

// Refill is worth at most a few tens of milliseconds of running.
const Refill = 1 << 18

// A Module is a rewritten module, and what the original imports and exports.
type Module struct {
	Wasm    []byte
	Imports []Func
	Exports []Func
	// Memory is the name under which its memory is exported, or "".
	Memory string
}

// A Func is an imported or exported function.
type Func struct {
	Module string // "" for an export
	Name   string
	Type   string // such as "(i32, i32) -> (i32)"
}

const header = "\x00asm\x01\x00\x00\x00"

// ErrComponent is returned for a component-model binary.
var ErrComponent = errors.New("it is a WebAssembly component, not a core module")

// CheckHeader returns an error unless wasm starts like a core module.
func CheckHeader(wasm []byte) error {
	switch {
	case bytes.HasPrefix(wasm, []byte(header)):
		return nil
	case strings.HasPrefix(header, string(wasm[:min(len(wasm), len(header))])):
		return errTruncated
	case len(wasm) >= len(header) && string(wasm[:4]) == header[:4] && wasm[6] == 1:
		return ErrComponent
	}
	return errors.New("it is not a WebAssembly module")
}

const (
	customSection byte = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

var extendedSections = []byte{typeSection, importSection, functionSection, globalSection, exportSection, codeSection}

// Rewrite returns a stoppable module that computes the same as wasm. Custom
// sections are dropped, since names and debug data would no longer line up.
func Rewrite(wasm []byte) (module *Module, err error) {
	if err := CheckHeader(wasm); err != nil {
		return nil, err
	}
	defer func() {
		if p := recover(); p != nil {
			refused, ok := p.(refusal)
			if !ok {
				panic(p)
			}
			module, err = nil, refused.err
		}
	}()

	sections := splitSections(reader{data: wasm[len(header):]})
	w := &rewriter{}
	out := append(make([]byte, 0, len(wasm)+len(wasm)/8), header...)
	for _, id := range sectionOrder {
		content, present := sections[id]
		if !present {
			if !slices.Contains(extendedSections, id) {
				continue
			}
			content = []byte{0} // an empty list, for the rewrite to add to
		}
		w.reader, w.out = reader{data: content}, w.out[:0]
		w.section(id)
		if !w.done() {
			refuse("section %d is longer than its contents", id)
		}
		out = append(appendUint(append(out, id), uint32(len(w.out))), w.out...)
	}
	w.module.Wasm = out
	return new(w.module), nil
}

func splitSections(r reader) map[byte][]byte {
	sections := map[byte][]byte{}
	for last := -1; !r.done(); {
		id := r.byte()
		content := r.bytes(r.uint())
		if id == customSection {
			(&reader{data: content}).name()
			continue
		}
		rank := slices.Index(sectionOrder, id)
		if rank <= last {
			refuse("section %d is unsupported, repeated or out of order", id)
		}
		last, sections[id] = rank, content
	}
	return sections
}
