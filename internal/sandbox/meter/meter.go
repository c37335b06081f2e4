// Package meter rewrites a WebAssembly module so that it can be stopped, and
// refuses one that would cost too much to compile.
//
// The rewrite adds a counter, charges it for the work done, and calls one
// imported function whenever it runs out. That function refills it or aborts
// the guest. wazero's own switch for this makes a tight loop five times slower,
// and misses recursion and bulk operations. The rewrite also gives every table
// a maximum, and exports the globals that a snapshot must hold.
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

// Version changes whenever the rewrite does, so that no cache outlives it.
const Version = 2

// The import that a rewritten module calls. It has the type () -> (i32), and
// returns the counter's next value, which should be [Refill].
const (
	TickModule = "mcprt.meter"
	TickName   = "tick"
)

// Nothing is an export that the rewrite adds. It has the type () -> (i32), and
// returns 0 at once.
const Nothing = TickModule + ".nothing"

// Refill pays for about this many memory accesses: about ten milliseconds, if each
// misses every cache.
const Refill = 1 << 16

// Options says how to rewrite a module.
type Options struct {
	// Budget is how many bytes compiling the module may take, by estimate.
	Budget int64
	// Redirect, unless nil, returns the module from which to import f instead.
	Redirect func(f Func) string
}

// A Module is a rewritten module, and what is known of the original.
type Module struct {
	Wasm []byte `json:"-"`

	Imports []Func
	Exports []Func
	// Memory is the name under which its memory is exported, or "".
	Memory string
	// Pages is the size that its memory starts at.
	Pages uint32
	// Globals holds the names under which the rewrite exports the mutable globals.
	Globals []string
	// Restorable is true if the memory and Globals are all that a run can change,
	// and instantiating runs no code.
	Restorable bool

	codeStart, codeEnd int // of the code section in Wasm
	bodies             int
}

// A Func is an imported or exported function.
type Func struct {
	Module string // "" for an export
	Name   string
	Type   string // such as "(i32, i32) -> (i32)"
}

const header = "\x00asm\x01\x00\x00\x00"

var (
	// ErrComponent is returned for a component-model binary.
	ErrComponent = errors.New("it is a WebAssembly component, not a core module")
	// ErrImportedMemory is returned for a module that has no memory of its own.
	ErrImportedMemory = errors.New("it imports its memory, and a guest must have its own")
	// ErrBudget is wrapped by the error for a module that a larger budget would allow.
	ErrBudget = errors.New("it is too large to compile")
	// ErrTooMany is wrapped by the error for a module with too many of something.
	ErrTooMany = errors.New("it is past a fixed limit")
	// ErrCostly is wrapped by the error for a module that no budget allows.
	ErrCostly = errors.New("it is too costly to compile")
)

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

// Rewrite returns a stoppable module that computes the same as wasm, unless wasm grows
// its tables past their limit. Custom sections are dropped, since names and debug data
// would no longer line up.
func Rewrite(wasm []byte, opts Options) (module *Module, err error) {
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

	w := &rewriter{redirect: opts.Redirect, module: Module{Restorable: true}}
	contents := splitSections(reader{data: wasm[len(header):]})
	w.cost.begin(opts.Budget, len(wasm), contents)
	for _, id := range sectionOrder {
		if content, present := contents[id]; present {
			w.reader, w.out = reader{data: content}, make([]byte, 0, len(content)+len(content)/8)
			w.sections[id] = section{items: w.section(id), content: w.out, present: true}
			if !w.done() {
				refuse("section %d is longer than its contents", id)
			}
		}
	}
	if w.bodies != len(w.functions)-len(w.module.Imports) {
		refuse("it declares %d functions, and has code for %d", len(w.functions)-len(w.module.Imports), w.bodies)
	}
	w.extend()
	return w.assemble(), nil
}

func splitSections(r reader) map[byte][]byte {
	sections := map[byte][]byte{}
	for last := -1; !r.done(); {
		id := r.byte()
		content := r.bytes(r.uint())
		if id == customSection {
			(&reader{data: content}).nameBytes()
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

// A section is a number and what follows it. The number counts its items. The start
// and data count sections hold only a number.
type section struct {
	present bool
	items   uint32
	content []byte
}

func (s *section) add(item ...byte) {
	s.present, s.items, s.content = true, s.items+1, append(s.content, item...)
}

func (s *section) appendTo(wasm []byte, id byte) []byte {
	count := appendUint(nil, s.items)
	wasm = appendUint(append(wasm, id), uint32(len(count)+len(s.content)))
	return append(append(wasm, count...), s.content...)
}

func (w *rewriter) assemble() *Module {
	m, size := w.module, len(header)
	for _, s := range w.sections {
		size += len(s.content) + 11 // an id and two numbers
	}
	m.Wasm = append(make([]byte, 0, size), header...)
	for _, id := range sectionOrder {
		start := len(m.Wasm)
		if s := &w.sections[id]; s.present {
			m.Wasm = s.appendTo(m.Wasm, id)
		}
		if id == codeSection {
			m.codeStart, m.codeEnd, m.bodies = start, len(m.Wasm), int(w.sections[id].items)
		}
	}
	return &m
}

// Outline returns the module with a lone trap for each function's body. It has
// all that is needed to run machine code that was compiled from the whole.
func (m *Module) Outline() []byte {
	code := section{items: uint32(m.bodies), content: bytes.Repeat([]byte{3, 0, opUnreachable, opEnd}, m.bodies)}
	return slices.Concat(m.Wasm[:m.codeStart], code.appendTo(nil, codeSection), m.Wasm[m.codeEnd:])
}
