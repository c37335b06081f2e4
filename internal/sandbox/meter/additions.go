package meter

import (
	"slices"
	"strconv"
)

// The functions that the rewrite adds, in order. Each has a type of its own among the
// added types, at the same position.
const (
	addedNothing      = iota // () -> (i32), which is the tick's type too
	addedRefill              // () -> ()
	addedChargeLength        // (length) -> (length)
	addedFill                // memory.fill, in pieces
	addedCopy                // memory.copy, in pieces
)

var addedTypes = [...][]byte{
	addedNothing:      {formFunc, 0, 1, typeI32},
	addedRefill:       {formFunc, 0, 0},
	addedChargeLength: {formFunc, 1, typeI32, 1, typeI32},
	addedFill:         {formFunc, 3, typeI32, typeI32, typeI32, 0},
	addedCopy:         {formFunc, 3, typeI32, typeI32, typeI32, 0},
}

const (
	// One unit of the counter pays for 1<<lengthShift bytes of a bulk operation.
	lengthShift = 8
	// piece is the most that one bulk operation on memory does between charges.
	piece = 1 << 20
)

func (w *rewriter) tick() uint32    { return uint32(len(w.module.Imports)) }
func (w *rewriter) counter() uint32 { return uint32(w.globals) }

// shifted returns the index that one of the original functions has now.
func (w *rewriter) shifted(function uint32) uint32 {
	if function >= w.tick() {
		function++
	}
	return function
}

func (w *rewriter) added(function int) uint32 { return w.shifted(uint32(len(w.functions) + function)) }

func (w *rewriter) appendCall(out []byte, added int) []byte {
	return appendUint(append(out, opCall), w.added(added))
}

func (w *rewriter) appendCharge(out []byte, amount ...byte) []byte {
	return w.appendCheck(w.appendSubtract(out, amount...))
}

// appendSubtract appends code that takes from the counter what the code in amount yields.
func (w *rewriter) appendSubtract(out []byte, amount ...byte) []byte {
	out = append(appendUint(append(out, opGlobalGet), w.counter()), amount...)
	return appendUint(append(out, opI32Sub, opGlobalSet), w.counter())
}

// appendCheck appends code that refills the counter if it is negative.
func (w *rewriter) appendCheck(out []byte) []byte {
	return append(w.appendCall(append(w.appendIfLeft(out), opElse), addedRefill), opEnd)
}

// appendIfLeft opens "if counter >= 0", since wazero makes the first arm of an if faster.
func (w *rewriter) appendIfLeft(out []byte) []byte {
	return append(appendUint(append(out, opGlobalGet), w.counter()), opI32Const, 0, opI32GeS, opIf, emptyBlock)
}

// reference returns a global that holds a reference to the function. Code reads
// that instead of running ref.func, which in wazero allocates and never frees.
func (w *rewriter) reference(function uint32) uint32 {
	if !w.functions[function].declared {
		refuse("it refers to function %d, which is not declared", function)
	}
	if w.functions[function].reference == 0 {
		if len(w.referred) == maxGlobals {
			refuse("its code refers to more than %d functions", maxGlobals)
		}
		w.referred = append(w.referred, function)
		w.functions[function].reference = w.counter() + uint32(len(w.referred))
		w.cost.count(len(w.functions), variableLoad)
	}
	return w.functions[function].reference
}

// extend adds to the sections all that the rewritten code relies on.
func (w *rewriter) extend() {
	const mutable = 1
	s, firstType := &w.sections, uint32(len(w.types))
	s[importSection].add(appendImport(nil, TickModule, TickName, firstType+addedNothing)...)
	for i, funcType := range addedTypes {
		s[typeSection].add(funcType...)
		s[functionSection].add(appendUint(nil, firstType+uint32(i))...)
		body := slices.Concat([]byte{0}, w.addedCode(i), []byte{opEnd})
		s[codeSection].add(append(appendUint(nil, uint32(len(body))), body...)...)
	}
	s[globalSection].add(typeI32, mutable, opI32Const, 0, opEnd)
	for _, function := range w.referred {
		s[globalSection].add(append(appendUint([]byte{typeFuncref, 0, opRefFunc}, w.shifted(function)), opEnd)...)
	}
	s[exportSection].add(appendUint(append(appendName(nil, Nothing), externFunc), w.added(addedNothing))...)
	for _, global := range append(w.mutable, w.counter()) {
		name := TickModule + ".global." + strconv.Itoa(int(global))
		s[exportSection].add(appendUint(append(appendName(nil, name), externGlobal), global)...)
		w.module.Globals = append(w.module.Globals, name)
	}
}

func (w *rewriter) addedCode(function int) []byte {
	switch {
	case function == addedNothing:
		return appendConst(nil, 0)
	case function == addedRefill:
		return appendUint(append(appendUint([]byte{opCall}, w.tick()), opGlobalSet), w.counter())
	case function == addedChargeLength:
		return append(w.chargeFor(0), opLocalGet, 0)
	case !w.usesMemory: // then there may be none, and the helpers would be invalid
		return nil
	}
	return w.inPieces(function == addedCopy)
}

func (w *rewriter) chargeFor(local byte) []byte {
	return w.appendCharge(nil, opLocalGet, local, opI32Const, lengthShift, opI32ShrU)
}

// inPieces is memory.fill or memory.copy as a loop that can be stopped. An operation
// that is out of bounds may write a part before it traps, which ends the run anyway.
func (w *rewriter) inPieces(copies bool) []byte {
	const to, from, length = 0, 1, 2 // for a fill, from is the value
	var (
		join    = slices.Concat[[]byte]
		get     = func(local byte) []byte { return []byte{opLocalGet, local} }
		size    = appendConst(nil, piece)
		step    = func(local, op byte) []byte { return join(get(local), size, []byte{op, opLocalSet, local}) }
		end     = func(local byte) []byte { return join(get(local), get(length), []byte{opI32Add}) }
		when    = func(test, then []byte) []byte { return join(test, []byte{opIf, emptyBlock}, then, []byte{opEnd}) }
		wraps   = func(local byte) []byte { return join(end(local), get(length), []byte{opI32LtU}) }
		tick    = w.appendCall(nil, addedRefill)
		bulk    = []byte{opMisc, miscMemoryFill, 0}
		fits    = join(wraps(to), []byte{opI32Eqz})
		onePart = join(get(to), get(from), size, bulk, step(to, opI32Add), step(length, opI32Sub))
	)
	if copies {
		bulk = []byte{opMisc, miscMemoryCopy, 0, 0}
		fits = join(wraps(to), wraps(from), []byte{opI32Or, opI32Eqz})
		onePart = join(step(length, opI32Sub), get(to), get(from), []byte{opI32GtU, opIf, emptyBlock},
			end(to), end(from), size, bulk, // the last piece first, since they may overlap
			[]byte{opElse},
			get(to), get(from), size, bulk, step(to, opI32Add), step(from, opI32Add),
			[]byte{opEnd})
	}
	again := []byte{opBr, 2} // past two ifs, to the loop
	return join(
		[]byte{opLoop, emptyBlock},
		when(join(get(length), size, []byte{opI32GtU}), when(fits, join(onePart, tick, again))),
		[]byte{opEnd},
		w.chargeFor(length), get(to), get(from), get(length), bulk)
}
