package meter

// A flow follows the control flow of one function. It knows how long a path has
// gone unpaid, and how much work the function is for the compiler.
//
// Some of that work grows faster than the code, since the compiler keeps for
// each basic block the values that are live in it, and the addresses that are
// known to be in bounds. A small module can be built to exploit that.
type flow struct {
	path
	labels []label
	height int // of the operand stack

	load
	blocks         int
	setIn          []int // the block in which each local was last set
	crossing       int   // how many locals are read in another block than set them
	mutable        int   // globals
	loops, deepest int   // how many loops are open now, and the most so far
	callsFresh     bool  // a call can be reached from the entry without a charge
}

// A path is what is known of all the ways to one place in the code.
type path struct {
	reached bool
	unpaid  int  // steps since the last charge, on the longest way
	called  bool // one of the ways has a call since its last charge
	fresh   bool // one of the ways has had no charge since the function's entry
	known   int  // accesses, weighted, and branches, on the shortest way
}

var nowhere = path{}

func (p path) join(other path) path {
	switch {
	case !other.reached:
		return p
	case !p.reached:
		return other
	}
	return path{true, max(p.unpaid, other.unpaid), p.called || other.called, p.fresh || other.fresh, min(p.known, other.known)}
}

// A label is an open block, loop or if, or the function itself.
type label struct {
	op       byte
	arity    funcType
	height   int  // of the stack below it
	skipped  path // past an if's first arm
	arrived  path // by branches to it
	arrivals int
}

const crosses = -1 // in setIn

func (f *flow) enter(signature *funcType, locals, globals, mutable int) {
	*f = flow{
		path:   path{reached: true},
		labels: append(f.labels[:0], label{arity: funcType{results: signature.results}}),
		setIn:  append(f.setIn[:0], make([]int, locals)...),
		load:   functionLoad,
		blocks: 1, mutable: mutable,
	}
	f.add(signature.params, valueLoad)
	f.add(locals+globals, variableLoad)
	f.charged()
	f.fresh = true
}

func (f *flow) apply(e effect) {
	f.height = max(f.height+e.pushes, f.labels[len(f.labels)-1].height)
	f.unpaid += steps[e.class]
	f.add(1, classLoad[e.class])
	if e.class == access {
		f.known += accessWeight
	}
}

func (f *flow) local(op byte, index uint32) {
	switch at := &f.setIn[index]; {
	case *at == crosses:
	case op != opLocalGet:
		*at = f.blocks
	case *at != f.blocks:
		*at = crosses
		f.crossing++
	}
	f.apply(effect{[...]int{1, -1, 0}[op-opLocalGet], free})
}

func (f *flow) call(params, results int) {
	f.apply(effect{results - params, free})
	f.unpaid += steps[heavy] + params + results
	f.add(1, callLoad)
	f.add(params+results, valueLoad)
	f.add(f.mutable, reloadLoad)
}

// callGuest is a call that may lead to any of the module's functions.
func (f *flow) callGuest(signature *funcType) {
	f.call(signature.params, signature.results)
	if f.called { // the second may be to a function that runs without a check
		f.unpaid += longestTail
	}
	f.called, f.callsFresh = true, f.callsFresh || f.fresh
}

// bulk is an operation on length bytes, which is compiled to a loop of its own.
func (f *flow) bulk(length int) {
	f.call(3, 0)
	f.unpaid += length / stepsPerUnit
	f.add(1, bulkLoad)
	for range 3 {
		f.newBlock()
	}
}

// charged accounts for the code of a charge: a test, and a call in an if.
func (f *flow) charged() {
	f.call(0, 0)
	f.unpaid, f.called, f.fresh = 0, false, false
	for range 3 {
		f.newBlock()
	}
}

func (f *flow) newBlock() {
	f.blocks++
	f.known++
	f.add(1, blockLoad)
	f.add(f.known, knownLoad)
	f.add(f.height, operandLoad)
}

func (f *flow) open(op byte, arity funcType) {
	l := label{op: op, arity: arity}
	switch op {
	case opIf:
		f.apply(effect{-1, simple})
		l.skipped = f.path
		f.newBlock()
		f.newBlock()
	case opLoop:
		f.loops++
		f.deepest = max(f.deepest, f.loops)
		f.newBlock()
	}
	l.height = max(0, f.height-arity.params)
	f.labels = append(f.labels, l)
	f.add(1, blockLoad)
	f.add(arity.params+arity.results, valueLoad)
}

func (f *flow) jump(l *label) {
	f.unpaid++
	l.arrived = l.arrived.join(f.path)
	f.newBlock()
	f.known-- // that block is on the way to the label, not to the next instruction
	l.arrivals++
	f.add(l.arrivals, arrivalLoad)
	f.add(max(l.arity.params, l.arity.results), valueLoad)
}

func (f *flow) otherwise() {
	l := &f.labels[len(f.labels)-1]
	if l.op != opIf {
		refuse("it has an else without an if")
	}
	f.jump(l)
	f.path, f.height, l.skipped, l.op = l.skipped, l.height+l.arity.params, nowhere, opElse
}

func (f *flow) close() {
	l := f.labels[len(f.labels)-1]
	f.labels, f.height = f.labels[:len(f.labels)-1], l.height+l.arity.results
	if l.op == opLoop {
		f.loops--
	} else {
		f.path = f.path.join(l.arrived).join(l.skipped)
	}
	f.newBlock()
}

// total returns the function's load, once all of it has been read.
func (f *flow) total() load {
	total := f.load
	total.add(f.crossing*f.blocks, localLoad)
	return total
}

// repeated is the time, as working memory, that the compiler spends in going
// over the locals again for each level of loops.
func (f *flow) repeated() int64 {
	return int64(f.deepest) * int64(f.crossing) * int64(f.blocks) * localLoad.working / 3
}
