package meter

import "bytes"

// Go compiles a function to one loop that starts by dispatching on a local, and
// every jump, even a forward one, to setting that local and going round:
//
//	loop  block … block  local.get N  br_table …        i32.const K  local.set N  br LOOP
//
// So every jump would look like a backward one, and be charged. But if the block
// that K selects is still open, branching straight out of it does the same, needs
// no charge, and saves the dispatch too.

// A dispatch is the start of such a loop.
type dispatch struct {
	loop    int // its place among the labels
	local   uint32
	targets []int // the same, for each value of the local
	// open is how many labels have stayed open since the dispatch.
	open int
}

// noteDispatch looks ahead from the head of the innermost loop.
func (b *body) noteDispatch() {
	loop, ahead := len(b.labels)-1, b.reader
	depth := loop
	for bytes.HasPrefix(ahead.data[ahead.pos:], []byte{opBlock, emptyBlock}) {
		ahead.pos, depth = ahead.pos+2, depth+1
	}
	if b.labels[loop].arity != (funcType{}) || ahead.byte() != opLocalGet {
		return
	}
	d := dispatch{loop: loop, local: ahead.uint(), open: depth + 1}
	if ahead.byte() != opBrTable {
		return
	}
	for range min(ahead.count(), maxLocals) {
		d.targets = append(d.targets, depth-int(ahead.index("label", depth+1)))
	}
	b.dispatch = d
}

// shortcut returns where a branch to the given label would go next, if that is
// known, and otherwise the label itself.
func (b *body) shortcut(target int, last assignment) int {
	d := b.dispatch
	if target != d.loop || !last.made || last.local != d.local || int64(last.value) >= int64(len(d.targets)) {
		return target
	}
	if next := d.targets[last.value]; d.loop < next && next < min(d.open, len(b.labels)) {
		return next
	}
	return target
}

// An assignment is a constant that the last two instructions put in a local.
type assignment struct {
	made         bool
	local, value uint32
}
