package meter

import (
	"cmp"
	"maps"
	"slices"
)

// A dispatch is straightened before it is metered, and the result is as untrusted as
// the input. A forward jump becomes a branch out of its case's block, which needs no
// charge. The cases of an innermost loop that calls nothing get a loop of their own, which
// saves about as much as its charge costs:
//
//	end  loop  block … block  local.get N  if … br_table … end  HEAD  end CASE …  end
//
// A jump into these cases from elsewhere goes to that loop with the local as it was
// set. A jump to the head sets it to 0, which skips the table.

// A loop is the cases from head to last. Those after the head have their blocks inside it.
type loop struct{ head, last int }

// A straightener writes a dispatch anew.
type straightener struct {
	dispatch
	out    []byte
	copied int     // how much of the code has been written
	loopOf []*loop // for each case, or nil
	// outer counts, for each case and for the end, the earlier cases whose block is in no loop.
	outer []int
}

// straighten returns the code of d's function, which is good until the next call.
func (s *straightener) straighten() []byte {
	s.findLoops()
	s.out = append(s.out[:0], s.code[:s.blocksAt]...)
	s.openBlocks(s.outer[len(s.cases)])
	s.out = appendUint(append(s.out, opLocalGet), s.local)
	s.out = appendUint(append(s.out, opBrTable), uint32(len(s.table)-1))
	for _, to := range s.table {
		s.out = appendUint(s.out, uint32(s.outer[s.entrance(to)]))
	}
	s.copied = s.casesAt
	exits := s.exits
	for i, code := range s.cases {
		l := s.loopOf[i]
		if l != nil && l.head == i {
			s.openLoop(l)
		}
		for ; len(exits) > 0 && exits[0].from == i; exits = exits[1:] {
			s.branch(exits[0])
		}
		s.copyTo(code.end)
		if l != nil && l.last == i {
			s.out = append(s.out, opEnd)
		}
	}
	s.copyTo(len(s.code))
	return s.out
}

// findLoops takes the loops that end first, and leaves out any loops that overlap
// them. A loop with a call would gain too little to pay for its code.
func (s *straightener) findLoops() {
	// The case for values outside the table can be in no loop, since no table could list its values.
	cases, other := len(s.cases), s.table[len(s.table)-1]
	byHead := map[int]loop{}
	for _, e := range s.exits {
		if e.lastCall < e.to && e.to <= e.from && e.from < other {
			byHead[e.to] = loop{e.to, e.from}
		}
	}
	loops := slices.SortedFunc(maps.Values(byHead), func(a, b loop) int { return cmp.Or(a.last-b.last, b.head-a.head) })

	s.loopOf, s.outer = append(s.loopOf[:0], make([]*loop, cases)...), append(s.outer[:0], 0)
	free := 0
	for i, l := range loops {
		if l.head < free {
			continue
		}
		for free = l.head; free <= l.last; free++ {
			s.loopOf[free] = &loops[i]
		}
	}
	for i := range cases {
		s.outer = append(s.outer, s.outer[i])
		if s.entrance(i) == i {
			s.outer[i+1]++
		}
	}
}

// entrance returns the case by whose block another is reached from outside its loop.
func (s *straightener) entrance(to int) int {
	if l := s.loopOf[to]; l != nil {
		return l.head
	}
	return to
}

func (s *straightener) openLoop(l *loop) {
	s.selectHead() // for the case before, which may run on into it
	s.copyTo(s.cases[l.head].start + 1)
	s.out = append(s.out, opLoop, emptyBlock)
	s.openBlocks(l.last - l.head)
	first, _ := slices.BinarySearch(s.table, l.head+1)
	end, _ := slices.BinarySearch(s.table, l.last+1)
	if first == end {
		return
	}
	s.out = append(appendUint(append(s.out, opLocalGet), s.local), opIf, emptyBlock)
	s.out = append(appendConst(appendUint(append(s.out, opLocalGet), s.local), int32(first)), opI32Sub)
	s.out = appendUint(append(s.out, opBrTable), uint32(end-first))
	for _, to := range s.table[first:end] {
		s.out = appendUint(s.out, uint32(to-l.head))
	}
	s.out = append(s.out, 0, opEnd) // any other value selects the head
}

func (s *straightener) branch(e exit) {
	// These count the labels from e's case outwards, to the first that is in no loop.
	l, inLoop, cases := s.loopOf[e.from], 0, len(s.cases)
	if l != nil {
		inLoop = l.last - e.from + 1
	}
	outside := inLoop - s.outer[e.from+1]

	s.copyTo(e.start - 1)
	var depth int
	switch within := l != nil && l.head <= e.to && e.to <= l.last; {
	case e.to > cases:
		depth = outside + s.outer[cases] + e.to - cases
	case within && e.to > e.from:
		depth = e.to - e.from - 1
	case within:
		depth = inLoop - 1
		if e.to == l.head {
			s.selectHead()
		}
	case e.to > e.from:
		depth = outside + s.outer[s.entrance(e.to)]
	default:
		depth = outside + s.outer[cases]
	}
	s.copyTo(e.start)
	s.out, s.copied = appendUint(s.out, uint32(e.nest+depth)), e.end
}

func (s *straightener) selectHead() {
	s.out = appendUint(append(s.out, opI32Const, 0, opLocalSet), s.local)
}

func (s *straightener) openBlocks(n int) {
	for range n {
		s.out = append(s.out, opBlock, emptyBlock)
	}
}

func (s *straightener) copyTo(end int) {
	s.out, s.copied = append(s.out, s.code[s.copied:end]...), end
}
