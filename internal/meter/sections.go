package meter

import "strings"

// A rewriter copies one section at a time from its reader to out.
//
// It appends a type, an import, an exported function and two globals. The
// import moves every defined function up by one, so each function index is
// rewritten. Each index is checked against the original count, which keeps the
// additions out of the guest's reach.
type rewriter struct {
	reader
	out    []byte
	module Module

	types     []string
	functions []string // the type of each, imports first
	globals   int
}

func (w *rewriter) tick() uint32    { return uint32(len(w.module.Imports)) }
func (w *rewriter) counter() uint32 { return uint32(w.globals) }
func (w *rewriter) scratch() uint32 { return uint32(w.globals) + 1 }

// copyFrom copies what has been read since start.
func (w *rewriter) copyFrom(start int) { w.out = append(w.out, w.data[start:w.pos]...) }

// list rewrites a list, and makes room in its length for added items.
func (w *rewriter) list(added uint32, item func()) {
	n := w.count()
	w.out = appendUint(w.out, n+added)
	for range n {
		item()
	}
}

func (w *rewriter) section(id byte) {
	const i32, funcType, mutable = 0x7F, 0x60, 1
	switch id {
	case typeSection:
		w.list(1, w.funcType)
		w.out = append(w.out, funcType, 0, 1, i32)
	case importSection:
		w.list(1, w.importEntry)
		w.out = appendName(appendName(w.out, TickModule), TickName)
		w.out = appendUint(append(w.out, externFunc), uint32(len(w.types)))
	case functionSection:
		w.list(1, func() { w.out = appendUint(w.out, w.declareFunction()) })
		w.out = appendUint(w.out, uint32(len(w.types)))
	case globalSection:
		w.list(2, w.global)
		for range 2 {
			w.out = append(w.out, i32, mutable, opI32Const, 0, opEnd)
		}
	case exportSection:
		w.list(1, w.export)
		w.out = append(appendName(w.out, Nothing), externFunc)
		w.appendFunction(uint32(len(w.functions)))
	case startSection:
		w.function()
	case elementSection:
		w.list(0, w.element)
	case codeSection:
		w.list(1, w.body)
		w.out = append(w.out, 4, 0, opI32Const, 0, opEnd) // Nothing: four bytes, no locals
	case dataSection:
		w.list(0, w.dataSegment)
	case tableSection, memorySection:
		w.count() // the compiler allocates by a count before it checks it
		fallthrough
	default:
		w.pos = len(w.data)
		w.copyFrom(0)
	}
}

func (w *rewriter) funcType() {
	start := w.pos
	if form := w.byte(); form != 0x60 {
		refuse("it uses the unsupported type form %#x", form)
	}
	w.types = append(w.types, w.valueTypes()+" -> "+w.valueTypes())
	w.copyFrom(start)
}

func (w *rewriter) valueTypes() string {
	const most = 1000 // as in browsers
	n := w.count()
	if n > most {
		refuse("a function has more than %d parameters or results", most)
	}
	names := make([]string, n)
	for i := range names {
		names[i] = w.valueType()
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func (w *rewriter) declareFunction() uint32 {
	typeIndex := w.index("type", len(w.types))
	w.functions = append(w.functions, w.types[typeIndex])
	return typeIndex
}

const externFunc, externMemory, externGlobal = 0, 2, 3

func (w *rewriter) importEntry() {
	start := w.pos
	module, name := w.name(), w.name()
	if w.byte() != externFunc || module == TickModule {
		refuse("it imports %.64q from %.64q, and a guest can import only the host's functions", name, module)
	}
	w.module.Imports = append(w.module.Imports, Func{module, name, w.types[w.declareFunction()]})
	w.copyFrom(start)
}

func (w *rewriter) global() {
	start := w.pos
	w.valueType()
	w.byte() // mutability
	w.copyFrom(start)
	w.expression(0)
	w.globals++
}

func (w *rewriter) export() {
	start := w.pos
	name := w.name()
	switch w.byte() {
	case externFunc:
		w.copyFrom(start)
		w.module.Exports = append(w.module.Exports, Func{Name: name, Type: w.functions[w.function()]})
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

// function rewrites a function index, and returns the original.
func (w *rewriter) function() uint32 {
	i := w.index("function", len(w.functions))
	w.appendFunction(i)
	return i
}

func (w *rewriter) appendFunction(i uint32) {
	if i >= w.tick() {
		i++
	}
	w.out = appendUint(w.out, i)
}

func (w *rewriter) element() {
	const passive, explicitTable, expressions = 1, 2, 4
	flags := w.index("element segment form", 8)
	w.out = appendUint(w.out, flags)
	if flags&passive == 0 {
		if flags&explicitTable != 0 {
			w.out = appendUint(w.out, w.uint())
		}
		w.expression(0) // the offset
	}
	if flags&(passive|explicitTable) != 0 {
		w.out = append(w.out, w.byte()) // the element type
	}
	if flags&expressions != 0 {
		w.list(0, func() { w.expression(0) })
	} else {
		w.list(0, func() { w.function() })
	}
}

func (w *rewriter) dataSegment() {
	const passive, explicitMemory = 1, 2
	form := w.index("data segment form", 3)
	w.out = appendUint(w.out, form)
	if form == explicitMemory {
		w.out = appendUint(w.out, w.uint())
	}
	if form != passive {
		w.expression(0) // the offset
	}
	start := w.pos
	w.bytes(w.uint())
	w.copyFrom(start)
}
