package meter

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0B
	opBr           = 0x0C
	opBrIf         = 0x0D
	opBrTable      = 0x0E
	opReturn       = 0x0F
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1A
	opSelect       = 0x1B
	opSelectTyped  = 0x1C
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opFirstStore   = 0x36
	opMemorySize   = 0x3F
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45
	opI32LtU       = 0x49
	opI32GtU       = 0x4B
	opI32GeS       = 0x4E
	opI32Add       = 0x6A
	opI32Sub       = 0x6B
	opI32Or        = 0x72
	opI32ShrU      = 0x76
	opLastNumeric  = 0xC4
	opRefNull      = 0xD0
	opRefIsNull    = 0xD1
	opRefFunc      = 0xD2
	opMisc         = 0xFC
	opVector       = 0xFD

	emptyBlock = 0x40
)

// The second parts of the opcodes that start with opMisc. Those below are conversions.
const (
	miscMemoryInit = 8 + iota
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// An effect is what an instruction does, as far as the rewrite cares.
type effect struct {
	pushes int // less what it pops; for vectors, an upper bound
	class  class
}

// A class is a set of instructions that cost about the same to run and to compile.
type class int

const (
	free    class = iota // it only names a value
	simple               // a machine instruction or two
	checked              // it may trap, or is a sequence
	access               // it touches memory
	heavy                // a call, or a loop in the machine code
)

// plain reads the operands of an instruction that neither branches, calls nor
// needs rewriting.
func (w *rewriter) plain(op byte) effect {
	switch {
	case opI32Eqz <= op && op <= opLastNumeric:
		return numeric(op)
	case opFirstLoad <= op && op < opFirstStore:
		w.memoryArgument()
		return effect{0, access}
	case opFirstStore <= op && op < opMemorySize:
		w.memoryArgument()
		return effect{-2, access}
	}
	switch op {
	case opNop:
		return effect{0, free}
	case opDrop:
		return effect{-1, free}
	case opRefIsNull:
		return effect{0, simple}
	case opSelectTyped:
		w.index("select arity", 2)
		w.valueType()
		fallthrough
	case opSelect:
		return effect{-2, checked}
	case opGlobalGet:
		w.index("global", w.globals)
	case opGlobalSet:
		w.index("global", w.globals)
		return effect{-1, simple}
	case opTableGet:
		w.uint()
		return effect{0, heavy}
	case opTableSet:
		w.uint()
		w.module.Restorable = false
		return effect{-2, heavy}
	case opMemorySize:
		w.uint()
	case opI32Const:
		w.leb(5)
	case opI64Const:
		w.leb(10)
	case opF32Const:
		w.bytes(4)
	case opF64Const:
		w.bytes(8)
	case opRefNull:
		w.valueType()
	case opVector:
		return w.vector()
	default:
		refuse("it uses instruction %#x, which is not in WebAssembly 2.0", op)
	}
	return effect{1, simple}
}

func numeric(op byte) effect {
	within := func(first, last byte) bool { return first <= op && op <= last }
	switch {
	case within(0x6D, 0x70), within(0x7F, 0x82), within(0x96, 0x98), within(0xA4, 0xA6): // division, min, max, copysign
		return effect{-1, checked}
	case within(0x46, 0x4F), within(0x51, 0x66), within(0x6A, 0x78), within(0x7C, 0x8A), within(0x92, 0x95), within(0xA0, 0xA3):
		return effect{-1, simple}
	case within(0xA8, 0xAB), within(0xAE, 0xBB): // conversions to and from floats
		return effect{0, heavy}
	}
	return effect{0, simple}
}

func (w *rewriter) vector() effect {
	switch op := w.shortOpcode(256); {
	case op < 11, op == 92, op == 93: // loads
		w.memoryArgument()
		return effect{0, access}
	case op == 11: // v128.store
		w.memoryArgument()
		return effect{-2, access}
	case 84 <= op && op <= 91: // lane loads and stores
		w.memoryArgument()
		w.byte()
		return effect{-1, access}
	case op == 12: // v128.const
		w.bytes(16)
		return effect{1, checked}
	case op == 13: // i8x16.shuffle
		w.bytes(16)
	case 21 <= op && op <= 34: // lane access
		w.byte()
	}
	return effect{0, checked}
}

func (w *rewriter) memoryArgument() {
	w.index("alignment", 5)
	w.uint() // the offset
}

// shortOpcode reads the second part of an opcode. Only the shortest spelling
// is accepted, so that the compiler cannot read another one differently.
func (w *rewriter) shortOpcode(count int) uint32 {
	start := w.pos
	op := w.index("extended instruction", count)
	if w.pos-start > 1 && w.data[w.pos-1] == 0 {
		refuse("an instruction is padded")
	}
	return op
}
