package meter

import (
	"slices"
	"strings"
)

// The most that a module may have of each thing. The compiler allocates by
// these counts, and real modules stay far below them.
const (
	maxTypes     = 10_000
	maxImports   = 1000
	maxFunctions = 250_000
	maxGlobals   = 2000
	maxExports   = 10_000
	maxTables    = 16
	maxEntries   = 250_000 // in all tables, and again in all element segments
	maxSegments  = 100_000
	maxArity     = 1000
	maxLocals    = 50_000
	maxName      = 1024
)

// A rewriter copies one section at a time from its reader to out, and then adds
// to them.
//
// The added import moves every defined function up by one, so each function
// index is rewritten. Each index is checked against the original count, which
// keeps the additions out of the guest's reach.
type rewriter struct {
	reader
	out          []byte
	sections     [dataCountSection + 1]section
	redirect     func(Func) string
	module       Module
	cost         cost
	flow         flow
	straightener straightener

	types     []funcType
	functions []function // imports first
	bodies    int
	globals   int
	mutable   []uint32
	elements  int

	referred   []uint32 // the functions that code refers to, in order
	usesMemory bool     // a bulk helper is called, and so must have its body
}

type funcType struct {
	text            string
	params, results int
}

type function struct {
	*funcType
	declared  bool   // it is named outside the code, so code may refer to it
	reference uint32 // the added global that refers to it, or 0
}

// copyFrom copies what has been read since start.
func (w *rewriter) copyFrom(start int) { w.out = append(w.out, w.data[start:w.pos]...) }

// list rewrites the items of a list, and returns how many there are.
func (w *rewriter) list(what string, most int, item func()) uint32 {
	n := w.count()
	if int(n) > most {
		refuse("%w: it has more than %d %s", ErrTooMany, most, what)
	}
	for range n {
		w.cost.count(1, itemLoad)
		item()
	}
	return n
}

// section rewrites a section but for its leading number, which it returns.
func (w *rewriter) section(id byte) uint32 {
	switch id {
	case typeSection:
		return w.list("types", maxTypes, w.funcType)
	case importSection:
		return w.list("imports", maxImports, w.importEntry)
	case functionSection:
		return w.list("functions", maxFunctions, func() { w.out = appendUint(w.out, w.declareFunction()) })
	case tableSection:
		return w.tables()
	case memorySection:
		return w.list("memory", 1, func() {
			start := w.pos
			w.module.Pages, _ = w.limits()
			w.copyFrom(start)
		})
	case globalSection:
		return w.list("globals", maxGlobals, w.global)
	case exportSection:
		return w.list("exports", maxExports, w.export)
	case startSection:
		w.module.Restorable = false
		return w.shifted(w.index("function", len(w.functions)))
	case elementSection:
		return w.list("element segments", maxSegments, w.element)
	case codeSection:
		return w.list("function bodies", len(w.functions)-len(w.module.Imports), w.body)
	case dataSection:
		return w.dataSegments()
	}
	return w.index("data segment", maxSegments+1) // the data count
}

func (w *rewriter) funcType() {
	start := w.pos
	if form := w.byte(); form != formFunc {
		refuse("it uses the unsupported type form %#x", form)
	}
	params, results := w.valueTypes(), w.valueTypes()
	text := "(" + strings.Join(params, ", ") + ") -> (" + strings.Join(results, ", ") + ")"
	w.types = append(w.types, funcType{text, len(params), len(results)})
	w.cost.count(4+len(params)+len(results), typeLoad)
	w.copyFrom(start)
}

func (w *rewriter) valueTypes() []string {
	n := w.count()
	if n > maxArity {
		refuse("%w: a function has more than %d parameters or results", ErrTooMany, maxArity)
	}
	names := make([]string, n)
	for i := range names {
		names[i] = w.valueType()
	}
	return names
}

func (w *rewriter) declareFunction() uint32 {
	typeIndex := w.index("type", len(w.types))
	w.functions = append(w.functions, function{funcType: &w.types[typeIndex]})
	return typeIndex
}

const externFunc, externMemory, externGlobal = 0, 2, 3

func (w *rewriter) importEntry() {
	f := Func{Module: w.name(), Name: w.name()}
	if kind := w.byte(); kind == externMemory {
		refuse("%w", ErrImportedMemory)
	} else if kind != externFunc || f.Module == TickModule {
		refuse("it imports %.64q from %.64q, and a guest can import only the host's functions", f.Name, f.Module)
	}
	typeIndex := w.declareFunction()
	f.Type = w.types[typeIndex].text
	w.module.Imports = append(w.module.Imports, f)
	if w.redirect != nil {
		f.Module = w.redirect(f)
	}
	w.out = appendImport(w.out, f.Module, f.Name, typeIndex)
}

func appendImport(out []byte, module, name string, typeIndex uint32) []byte {
	return appendUint(append(appendName(appendName(out, module), name), externFunc), typeIndex)
}

func (w *rewriter) limits() (least, most uint32) {
	hasMaximum := w.byte()
	if hasMaximum > 1 {
		refuse("it uses shared or 64-bit memory, which is not in WebAssembly 2.0")
	}
	least, most = w.uint(), 1<<32-1
	if hasMaximum == 1 {
		most = w.uint()
	}
	if least > most {
		refuse("a minimum size is above its maximum")
	}
	return least, most
}

// tables shares the room that is left under maxEntries evenly among the tables.
// Growing past its share fails, as the specification lets any growth do.
func (w *rewriter) tables() uint32 {
	type table struct {
		element     byte
		least, most uint32
	}
	var all []table
	room := int64(maxEntries)
	n := w.list("tables", maxTables, func() {
		t := table{element: w.byte()}
		if t.element != typeFuncref && t.element != typeExternref {
			refuse("it uses the unsupported table type %#x", t.element)
		}
		t.least, t.most = w.limits()
		room -= int64(t.least)
		if room < 0 {
			refuse("%w: its tables have more than %d entries", ErrTooMany, maxEntries)
		}
		all = append(all, t)
	})
	for _, t := range all {
		w.out = appendUint(appendUint(append(w.out, t.element, 1), t.least), min(t.most, t.least+uint32(room)/n))
	}
	return n
}

func (w *rewriter) global() {
	start := w.pos
	valueType := w.valueType()
	if w.byte() != 0 {
		w.mutable = append(w.mutable, uint32(w.globals))
		// The host cannot copy a vector, and a reference belongs to one instance.
		if !slices.Contains([]string{"i32", "i64", "f32", "f64"}, valueType) {
			w.module.Restorable = false
		}
	}
	w.copyFrom(start)
	w.constant()
	w.globals++
}

// constant rewrites an initializer, which is one instruction.
func (w *rewriter) constant() {
	start := w.pos
	switch op := w.byte(); {
	case op == opRefFunc:
		w.out = appendUint(append(w.out, op), w.shifted(w.declare()))
		start = w.pos
	case opI32Const <= op && op <= opF64Const, op == opRefNull:
		w.plain(op)
	case op == opVector && w.shortOpcode(256) == 12: // v128.const
		w.bytes(16)
	default:
		refuse("an initializer is not a constant")
	}
	if w.byte() != opEnd {
		refuse("an initializer is not a constant")
	}
	w.copyFrom(start)
}

// declare reads the index of a function that code may then refer to.
func (w *rewriter) declare() uint32 {
	i := w.index("function", len(w.functions))
	w.functions[i].declared = true
	return i
}

func (w *rewriter) export() {
	start := w.pos
	name := w.name()
	if strings.HasPrefix(name, TickModule) {
		refuse("it exports the reserved name %.64q", name)
	}
	switch w.byte() {
	case externFunc:
		w.copyFrom(start)
		i := w.declare()
		w.out = appendUint(w.out, w.shifted(i))
		w.module.Exports = append(w.module.Exports, Func{Name: name, Type: w.functions[i].text})
		return
	case externMemory:
		w.uint()
		w.module.Memory = name
	case externGlobal:
		w.index("global", w.globals)
	default:
		w.uint()
	}
	w.copyFrom(start)
}
