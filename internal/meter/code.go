package meter

import "slices"

const (
	opBlock     = 0x02
	opLoop      = 0x03
	opIf        = 0x04
	opEnd       = 0x0B
	opCall      = 0x10
	opGlobalGet = 0x23
	opGlobalSet = 0x24
	opI32Const  = 0x41
	opI32LtS    = 0x48
	opI32Sub    = 0x6B
	opI32ShrU   = 0x76
	opRefFunc   = 0xD2
	opMisc      = 0xFC
	opVector    = 0xFD
	emptyBlock  = 0x40
)

const (
	// One unit of the counter pays for 1<<unitShift bytes of code or of memory.
	unitShift = 6
	// importCost pays for a call to the host, whose work is not metered.
	importCost = Refill / 256
	maxLocals  = 50_000 // as in browsers
)

func (w *rewriter) body() {
	code := w.bytes(w.uint())
	section, sizeAt := w.reader, len(w.out)
	w.reader = reader{data: code}
	locals := uint64(0)
	for range w.count() {
		if locals += uint64(w.uint()); locals > maxLocals {
			refuse("a function has more than %d locals", maxLocals)
		}
		w.valueType()
	}
	w.copyFrom(0)

	// Without passing a loop's head, no more than the whole body can run.
	cost := 1 + uint32(len(code))>>unitShift
	w.charge(cost)
	w.expression(cost)
	if !w.done() {
		refuse("a function goes on after its end")
	}
	w.reader = section
	w.out = slices.Insert(w.out, sizeAt, appendUint(nil, uint32(len(w.out)-sizeAt))...)
}

// expression rewrites instructions up to the "end" that closes them, and
// charges loopCost at the head of each loop.
func (w *rewriter) expression(loopCost uint32) {
	copied := w.pos // most instructions are unchanged, and are copied in runs
	flush := func(end int) { w.out, copied = append(w.out, w.data[copied:end]...), end }
	for depth := 1; depth > 0; {
		start := w.pos
		switch op := w.byte(); op {
		case opBlock, opIf, opLoop:
			depth++
			w.blockType()
			if op == opLoop {
				flush(w.pos)
				w.charge(loopCost)
			}
		case opEnd:
			depth--
		case opCall, opRefFunc:
			flush(start)
			target := w.index("function", len(w.functions))
			if op == opCall && target < w.tick() {
				w.charge(importCost)
			}
			w.out = append(w.out, op)
			w.appendFunction(target)
			copied = w.pos
		case opMisc:
			if bulk := w.miscImmediates(); bulk {
				flush(start)
				w.chargeLength()
			}
		default:
			w.immediates(op)
		}
	}
	flush(w.pos)
}

func (w *rewriter) globalOp(op byte, global uint32) { w.out = appendUint(append(w.out, op), global) }

// charge subtracts cost from the counter.
func (w *rewriter) charge(cost uint32) {
	w.globalOp(opGlobalGet, w.counter())
	w.out = appendConst(w.out, cost)
	w.settle()
}

// chargeLength charges for the length on top of the stack, and leaves it there.
func (w *rewriter) chargeLength() {
	w.globalOp(opGlobalSet, w.scratch())
	w.globalOp(opGlobalGet, w.counter())
	w.globalOp(opGlobalGet, w.scratch())
	w.out = append(appendConst(w.out, unitShift), opI32ShrU)
	w.settle()
	w.globalOp(opGlobalGet, w.scratch())
}

// settle takes the counter and a cost from the stack, stores their difference,
// and ticks if that is negative.
func (w *rewriter) settle() {
	w.out = append(w.out, opI32Sub)
	w.globalOp(opGlobalSet, w.counter())
	w.globalOp(opGlobalGet, w.counter())
	w.out = append(w.out, opI32Const, 0, opI32LtS, opIf, emptyBlock)
	w.out = appendUint(append(w.out, opCall), w.tick())
	w.globalOp(opGlobalSet, w.counter())
	w.out = append(w.out, opEnd)
}

func (w *rewriter) blockType() {
	if b := w.byte(); b != emptyBlock && valueTypes[b] == "" {
		w.pos--
		w.index("type", len(w.types))
		if w.data[w.pos-1]&0x40 != 0 {
			refuse("it uses an unsupported block type")
		}
	}
}

// immediates skips the operands of a WebAssembly 2.0 instruction.
func (w *rewriter) immediates(op byte) {
	switch {
	case op <= 0x01, op == 0x05, op == 0x0F, op == 0x1A, op == 0x1B, 0x45 <= op && op <= 0xC4, op == 0xD1:
		// control, stack and numeric instructions without operands
	case op == 0x0C, op == 0x0D, 0x20 <= op && op <= 0x22, op == 0x25, op == 0x26, op == 0x3F, op == 0x40:
		w.uint() // a label, local, table or memory
	case op == opGlobalGet, op == opGlobalSet:
		w.index("global", w.globals)
	case 0x28 <= op && op <= 0x3E:
		w.memoryArgument()
	case op == opI32Const:
		w.leb(5)
	case op == 0x42: // i64.const
		w.leb(10)
	case op == 0x43: // f32.const
		w.bytes(4)
	case op == 0x44: // f64.const
		w.bytes(8)
	case op == 0x0E: // br_table
		for range w.count() + 1 {
			w.uint()
		}
	case op == 0x11: // call_indirect
		w.index("type", len(w.types))
		w.uint()
	case op == 0x1C: // select with a type
		w.index("select arity", 2)
		w.valueType()
	case op == 0xD0: // ref.null
		w.valueType()
	case op == opVector:
		w.vectorImmediates()
	default:
		refuse("it uses instruction %#x, which is not in WebAssembly 2.0", op)
	}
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

// miscImmediates reports whether the instruction's last operand is a length.
func (w *rewriter) miscImmediates() (bulk bool) {
	switch w.shortOpcode(18) {
	case 8, 10, 12, 14: // memory.init, memory.copy, table.init, table.copy
		w.uint()
		w.uint()
		return true
	case 11, 15, 17: // memory.fill, table.grow, table.fill
		w.uint()
		return true
	case 9, 13, 16: // data.drop, elem.drop, table.size
		w.uint()
	}
	return false
}

func (w *rewriter) vectorImmediates() {
	switch op := w.shortOpcode(256); {
	case op <= 11, op == 92, op == 93: // loads and stores
		w.memoryArgument()
	case op == 12, op == 13: // v128.const, i8x16.shuffle
		w.bytes(16)
	case 21 <= op && op <= 34: // lane access
		w.byte()
	case 84 <= op && op <= 91: // lane loads and stores
		w.memoryArgument()
		w.byte()
	}
}
