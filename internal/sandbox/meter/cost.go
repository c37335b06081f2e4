package meter

import "fmt"

// A load is what something costs the compiler, in bytes. The figures are fitted
// to wazero 1.12 on amd64, over modules that each repeat one construct. The
// sandbox's tests compile the largest of each that is allowed.
type load struct {
	// working memory is needed until the function is done. It also stands for time.
	working int64
	// output is machine code, which is kept.
	output int64
}

func (l *load) add(n int, each load) {
	l.working += int64(n) * each.working
	l.output += int64(n) * each.output
}

var (
	classLoad    = [...]load{free: {20, 0}, simple: {1000, 4}, checked: {5000, 110}, access: {4000, 54}, heavy: {6000, 140}}
	callLoad     = load{1200, 20}
	valueLoad    = load{500, 10} // passed to or from a function or a block
	reloadLoad   = load{200, 0}  // a mutable global, after each call
	blockLoad    = load{900, 3}
	bulkLoad     = load{18000, 300} // beside its call and its blocks
	functionLoad = load{12000, 100}
	variableLoad = load{30, 2} // a local or a global, which each function declares anew
	itemLoad     = load{300, 30}
	typeLoad     = load{2000, 20} // for each parameter and result
	arrivalLoad  = load{1, 0}     // for each earlier branch to the same label

	// These are for each block that a thing is carried through.
	knownLoad   = load{8, 0}
	operandLoad = load{30, 0}
	localLoad   = load{170, 4}
)

const (
	// accessWeight is what a known address costs a block, against an earlier branch.
	accessWeight = 4

	// What the compiler holds at once, as multiples of the module and of its output.
	moduleCopies = 5
	outputCopies = 4

	maxWorking = 1 << 30 // for one function
	// All the working memory, which is used again for each function, may add up
	// to freeWorking, and then so much for each byte of code.
	freeWorking    = 128 << 20
	workingPerByte = 3000
)

// A cost is what compiling a module will take, as far as it has been read.
type cost struct {
	load
	budget, allWorking int64 // the limits
	held, heaviest     int64
}

func (c *cost) begin(budget int64, fileSize int, sections map[byte][]byte) {
	*c = cost{budget: budget, allWorking: freeWorking + workingPerByte*int64(len(sections[codeSection])), held: int64(fileSize)}
	for _, content := range sections {
		c.hold(len(content))
	}
}

// hold accounts for bytes of the rewritten module.
func (c *cost) hold(bytes int) {
	c.held += moduleCopies * int64(bytes)
	c.check()
}

func (c *cost) count(n int, each load) {
	c.add(n, each)
	c.check()
}

// function accounts for a function. again is the work of the compiler's repeated passes.
func (c *cost) function(index int, l load, again int64) {
	if l.working+again > maxWorking {
		panic(refusal{fmt.Errorf("%w: function %d is too long, or has too many branches and variables", ErrCostly, index)})
	}
	c.heaviest = max(c.heaviest, l.working)
	c.working += again
	c.count(1, l)
}

func (c *cost) check() {
	// The most memory is in use in the heaviest function, or else at the end.
	peak := c.held + max(c.heaviest+c.output, outputCopies*c.output)
	switch {
	case c.working > c.allWorking:
		panic(refusal{fmt.Errorf("%w: the work is out of all proportion to its code", ErrCostly)})
	case peak > c.budget:
		panic(refusal{ErrBudget})
	}
}
