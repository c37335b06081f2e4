package meter

import "slices"

// Running time is reckoned in steps, of which a simple instruction takes one.
//
// Each charge pays for the longest path that can lead to it from an earlier charge.
// There is a charge at every function's entry and backward jump, and wherever a path
// would otherwise grow long.
const (
	stepsPerUnit = 16
	longestPath  = 64 * stepsPerUnit
	// shortPath is the most that a loop pays, on each round, for the way to it.
	shortPath = 8 * stepsPerUnit
	// longestTail is the most that is left unpaid from a call to the function's
	// return. A deep stack unwinds through many of these in a row.
	longestTail = 3 * stepsPerUnit
	// workingPerUnit makes a function's entry pay for its stack frame, which is at
	// most a small part of what compiling it takes. So the stack cannot grow far
	// between two ticks.
	workingPerUnit = 4 << 10
	// shortBulk is the longest constant length that is charged as plain steps.
	shortBulk = 1024
)

var steps = [...]int{free: 1, simple: 1, checked: 4, access: stepsPerUnit, heavy: stepsPerUnit}

// A body is the function being rewritten. Most instructions are unchanged, and
// are copied in runs.
type body struct {
	*rewriter
	*flow
	start  int // of the present instruction
	copied int // how much of the input has been written
	// constant is what the last instruction pushed, if that is known and not negative.
	constant int
}

func (w *rewriter) body() {
	signature := w.functions[len(w.module.Imports)+w.bodies].funcType
	w.bodies++
	code := w.bytes(w.uint())
	section, sizeAt := w.reader, len(w.out)
	w.reader = reader{data: code}
	locals, groups := signature.params, w.count()
	for range groups {
		locals += int(min(w.uint(), maxLocals+1))
		if locals > maxLocals || groups > maxLocals {
			refuse("a function has more than %d locals", maxLocals)
		}
		w.valueType()
	}

	w.copyFrom(0)
	start := w.pos
	if s := &w.straightener; w.readDispatch(&s.dispatch) {
		w.data = s.straighten()
	}
	w.pos = start
	b := body{rewriter: w, flow: &w.flow, copied: w.pos, constant: -1}
	b.enter(signature, locals, w.globals, len(w.mutable)+1)
	entry := len(w.out)
	for len(b.labels) > 0 && b.working <= maxWorking {
		b.instruction()
	}
	w.cost.function(w.bodies-1+len(w.module.Imports), b.total(), b.repeated())
	if !w.done() {
		refuse("a function goes on after its end")
	}
	w.copyFrom(b.copied)
	charge := w.appendSubtract(nil, appendConst(nil, int32(min(1+b.total().working/workingPerUnit, Refill)))...)
	if b.callsFresh { // or else it returns, or is charged again, before it can go deeper
		charge = w.appendCheck(charge)
	}
	w.out = slices.Insert(w.out, entry, charge...)
	w.reader = section
	w.out = slices.Insert(w.out, sizeAt, appendUint(nil, uint32(len(w.out)-sizeAt))...)
}

// flush writes all before the present instruction.
func (b *body) flush() {
	b.out, b.copied = append(b.out, b.data[b.copied:b.start]...), b.start
}

// replace writes an instruction with one index in place of the present one.
func (b *body) replace(op byte, index uint32) {
	b.flush()
	b.out, b.copied = appendUint(append(b.out, op), index), b.pos
}

// chargeIfOver charges for the path to the present instruction, if it has more than most steps.
func (b *body) chargeIfOver(most int) {
	if b.unpaid > most {
		b.flush()
		b.out = b.appendCharge(b.out, b.price()...)
		b.charged()
	}
}

// chargeAndJump pays for the path to the present instruction, which branches to a loop.
// While the counter lasts it takes a branch of its own, which never joins the way through
// the refill. That keeps more of a tight loop's values in registers, for a little more code.
func (b *body) chargeAndJump(target int) {
	b.flush()
	b.out = b.appendIfLeft(b.appendSubtract(b.out, b.price()...))
	b.out = append(appendUint(append(b.out, opBr), uint32(len(b.labels)-target)), opEnd)
	b.out = b.appendCall(b.out, addedRefill)
	b.charged()
	b.jump(&b.labels[target])
}

// price returns code that yields the price of the path so far.
func (b *body) price() []byte { return appendConst(nil, int32(1+b.unpaid/stepsPerUnit)) }

func (b *body) instruction() {
	b.start = b.pos
	b.chargeIfOver(longestPath)
	constant := b.constant
	b.constant = -1
	switch op := b.byte(); op {
	case opLocalGet, opLocalSet, opLocalTee:
		b.local(op, b.index("local", len(b.setIn)))
	case opI32Const:
		b.constant = int(int32(b.int()))
		b.apply(effect{1, simple})
	case opBlock, opIf:
		b.open(op, b.blockType())
	case opLoop:
		b.chargeIfOver(shortPath)
		b.open(op, b.blockType())
	case opElse:
		b.otherwise()
	case opEnd:
		if len(b.labels) == 1 && b.called {
			b.chargeIfOver(longestTail)
		}
		b.close()
	case opBr, opBrIf, opBrTable, opReturn, opUnreachable:
		b.branch(op)
	case opCall:
		target := b.index("function", len(b.functions))
		b.replace(op, b.shifted(target))
		b.callGuest(b.functions[target].funcType)
	case opCallIndirect:
		signature := b.types[b.index("type", len(b.types))]
		b.uint()
		b.apply(effect{-1, heavy})
		b.apply(effect{0, checked})
		b.callGuest(&signature)
	case opMemoryGrow:
		b.uint()
		b.call(1, 1)
	case opRefFunc:
		b.replace(opGlobalGet, b.reference(b.index("function", len(b.functions))))
		b.apply(effect{1, simple})
	case opMisc:
		b.misc(constant)
	default:
		b.apply(b.plain(op))
	}
}

func (b *body) blockType() funcType {
	switch first := b.byte(); {
	case first == emptyBlock:
		return funcType{}
	case valueTypes[first] != "":
		return funcType{results: 1}
	}
	b.pos--
	signature := b.types[b.index("type", len(b.types))]
	if b.data[b.pos-1]&0x40 != 0 {
		refuse("it uses an unsupported block type")
	}
	return signature
}

func (b *body) branch(op byte) {
	targets, paid := uint32(1), false
	switch op {
	case opUnreachable:
		targets = 0
		b.apply(effect{0, checked})
	case opBrTable:
		targets += b.count()
	}
	for ; targets > 0 && b.working <= maxWorking; targets-- {
		target := 0
		if op != opReturn {
			target = len(b.labels) - 1 - int(b.index("label", len(b.labels)))
		}
		if target == 0 && b.called {
			b.chargeIfOver(longestTail)
		}
		if b.labels[target].op == opLoop && !paid {
			b.unpaid++ // for the jump, so that even an empty loop pays
			if op == opBr && b.labels[target].arity.params == 0 && !b.called {
				b.chargeAndJump(target)
			} else {
				b.chargeIfOver(0)
			}
			paid = true
		}
		b.jump(&b.labels[target])
	}
	if op == opBrIf {
		b.apply(effect{-1, simple})
		b.newBlock()
	} else {
		b.path = nowhere
	}
}

// misc rewrites a bulk operation to be charged by its length, which is its last
// operand. length is that operand if it is known, and otherwise negative.
func (b *body) misc(length int) {
	op := b.shortOpcode(miscTableFill + 1)
	switch op {
	case miscMemoryFill, miscMemoryCopy:
		if b.byte() != 0 || op == miscMemoryCopy && b.byte() != 0 {
			refuse("it uses more than one memory")
		}
		if 0 <= length && length <= shortBulk {
			b.bulk(length)
			return
		}
		helper := addedFill
		b.usesMemory = true
		if op == miscMemoryCopy {
			helper = addedCopy
		}
		b.replace(opCall, b.added(helper))
		b.call(3, 0)
	case miscMemoryInit, miscTableInit, miscTableCopy:
		b.uint()
		fallthrough
	case miscTableGrow, miscTableFill:
		b.uint()
		b.module.Restorable = b.module.Restorable && op == miscMemoryInit
		b.flush()
		b.out = b.appendCall(b.out, addedChargeLength)
		b.call(1, 1)
		if op == miscTableGrow {
			b.call(2, 1)
		} else {
			b.bulk(0)
		}
	case miscDataDrop, miscElemDrop:
		b.uint()
		b.module.Restorable = false
		b.apply(effect{0, heavy})
	case miscTableSize:
		b.uint()
		b.apply(effect{1, checked})
	default:
		b.apply(effect{0, heavy})
	}
}
