package meter

import "slices"

// Go compiles a function to one loop that starts by dispatching on a local, and
// every jump, even a forward one, to setting that local and going round:
//
//	loop  block … block  local.get N  br_table …  end CASE  end CASE …  end
//	i32.const K  local.set N  br LOOP
//
// So every jump would look like a backward one, and be charged. This file reads a
// function of that shape, and straighten.go writes it with plain branches and loops.

// maxDispatch bounds the code of such a function, and so the memory to read it.
const maxDispatch = 1 << 20

// A dispatch is a function of that shape. Its cases are numbered in order.
type dispatch struct {
	code  []byte
	local uint32 // a case may use it too, but never the value that it comes in with
	// table has the case for each value of the local, and then for all others. It
	// starts at 0 and never goes down.
	table []int
	// blocksAt is where the blocks are opened, and casesAt where the first is closed.
	blocksAt, casesAt int
	cases             []span // each starts with the end of its block
	exits             []exit
	lastCall          int // as in an exit, at the place being read
}

// A span is a part of the code.
type span struct{ start, end int }

// An exit is a branch that leaves its case.
type exit struct {
	span     // of the label's index
	from int // the case
	nest int // how many of that case's own labels are open
	// to is the case that it goes to. Past the last, it counts the labels around
	// the cases: first the dispatch's loop, then those outside it.
	to int
	// lastCall is the last case before this place that calls a function, or -1.
	lastCall int
}

// readDispatch reads the code of a function, from after its locals. It reports
// false, having read any part of it, unless that has just the shape that Go gives.
func (w *rewriter) readDispatch(d *dispatch) bool {
	*d = dispatch{code: w.data, table: d.table[:0], cases: d.cases[:0], exits: d.exits[:0], lastCall: -1}
	if len(w.data) > maxDispatch || !w.readPrologue() {
		return false
	}
	blocks := 0
	for d.blocksAt = w.pos; w.take(opBlock, emptyBlock); {
		blocks++
	}
	if !w.take(opLocalGet) {
		return false
	}
	d.local = w.uint()
	if !w.take(opBrTable) {
		return false
	}
	for range w.count() + 1 {
		d.table = append(d.table, int(min(w.uint(), maxDispatch)))
	}
	d.casesAt = w.pos
	if d.table[0] != 0 || d.table[len(d.table)-1] >= blocks || !slices.IsSorted(d.table) {
		return false
	}
	for len(d.cases) < blocks {
		start := w.pos
		if !w.take(opEnd) || !w.readCase(d, blocks-1-len(d.cases)) {
			return false
		}
		d.cases = append(d.cases, span{start, w.pos})
	}
	return w.readEpilogue()
}

// readPrologue reads up to the first instruction in the dispatch's loop.
func (w *rewriter) readPrologue() bool {
	for !w.take(opLoop, emptyBlock) {
		if w.take(opGlobalGet) || w.take(opLocalGet) || w.take(opLocalSet) {
			w.uint()
		} else if !w.take(opBlock, emptyBlock) {
			return false
		}
	}
	return true
}

// readEpilogue reads all that is left, from the end of the dispatch's loop.
func (w *rewriter) readEpilogue() bool {
	for !w.done() {
		if !w.take(opEnd) && !w.take(opUnreachable) && !w.take(opI32Const, 1) {
			return false
		}
	}
	return true
}

// readCase reads up to the end of the next case, which is inside so many more blocks.
func (w *rewriter) readCase(d *dispatch, blocks int) bool {
	const none = -1
	// These are the cases that the last instruction selected: by a constant, and by setting the local to it.
	pushed, set := none, none
	owned := false // the case has surely set the local
	for nest := 0; ; {
		constant, selected := pushed, set
		pushed, set = none, none
		switch op := w.byte(); op {
		case opI32Const:
			pushed = d.table[min(w.int(), uint32(len(d.table)-1))]
		case opLocalGet, opLocalSet, opLocalTee:
			switch {
			case w.uint() != d.local:
			case op != opLocalGet:
				set, owned = constant, true
			case !owned:
				return false
			}
		case opBlock, opLoop, opIf:
			nest++
			if !w.take(emptyBlock) {
				return false
			}
		case opElse:
			owned = false
		case opEnd:
			owned = false
			nest--
			if nest < 0 {
				w.pos--
				return true
			}
		case opBr, opBrIf:
			start := w.pos
			switch beyond := int(min(w.uint(), maxDispatch)) - nest; {
			case beyond < 0:
			case beyond > blocks:
				d.exits = append(d.exits, exit{span{start, w.pos}, len(d.cases), nest, len(d.cases) + 1 + beyond, d.lastCall})
			case beyond == blocks && op == opBr && selected != none:
				d.exits = append(d.exits, exit{span{start, w.pos}, len(d.cases), nest, selected, d.lastCall})
			default:
				return false
			}
		case opCallIndirect:
			w.uint()
			fallthrough
		case opCall:
			w.uint()
			d.lastCall = len(d.cases)
		default:
			if !w.skip(op) {
				return false
			}
		}
	}
}

// skip reads the operands of an instruction that has no label or local among them.
// It reports false for some that Go does not use.
func (w *rewriter) skip(op byte) bool {
	switch op {
	case opUnreachable, opReturn:
	case opMemoryGrow:
		w.uint()
	case opMisc:
		return w.take(miscMemoryCopy, 0, 0) || w.take(miscMemoryFill, 0) || w.byte() < miscMemoryInit
	case opBrTable, opRefFunc:
		return false
	default:
		w.plain(op)
	}
	return true
}
