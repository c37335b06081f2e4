package meter

import "math"

func (w *rewriter) element() {
	const passive, explicitTable, expressions = 1, 2, 4
	flags := w.index("element segment form", 8)
	w.out = appendUint(w.out, flags)
	if flags&passive == 0 {
		if flags&explicitTable != 0 {
			w.out = appendUint(w.out, w.uint())
		}
		w.constant() // the offset
	}
	if flags&(passive|explicitTable) != 0 {
		element := w.byte()
		if element != 0 && element != typeFuncref && element != typeExternref {
			refuse("it uses the unsupported element type %#x", element)
		}
		w.out = append(w.out, element)
	}
	n := w.count()
	w.elements += int(n)
	if w.elements > maxEntries {
		refuse("%w: its element segments have more than %d entries", ErrTooMany, maxEntries)
	}
	w.cost.count(int(n), itemLoad)
	w.out = appendUint(w.out, n)
	for range n {
		if flags&expressions != 0 {
			w.constant()
		} else {
			w.out = appendUint(w.out, w.shifted(w.declare()))
		}
	}
}

// dataSegments joins segments that lie close together. Go leaves out each run of zeros,
// and its tens of thousands of segments take longer to load than the zeros would.
func (w *rewriter) dataSegments() uint32 {
	const passive, explicitMemory = 1, 2
	n := w.count()
	if n > maxSegments {
		refuse("%w: it has more than %d data segments", ErrTooMany, maxSegments)
	}
	j := joiner{rewriter: w}
	for range n {
		form := w.index("data segment form", 3)
		if form == explicitMemory {
			w.index("memory", 1)
		}
		if form != passive {
			j.place(w.dataOffset(), w.bytes(w.uint()))
			continue
		}
		j.flush()
		j.write([]byte{passive}, w.bytes(w.uint()))
	}
	j.flush()
	return j.written
}

// A joiner writes data segments, and holds the last back in case it can grow.
type joiner struct {
	*rewriter
	written uint32
	earlier [][2]uint64 // the start and end of each active segment written so far

	open    bool
	start   uint64
	content []byte
	// ceiling is as far as a gap's zeros may reach without landing on an earlier segment.
	ceiling uint64
}

func (j *joiner) place(offset uint64, data []byte) {
	const widestGap, mostCompared = 256, 1000
	if end := j.start + uint64(len(j.content)); j.open && end <= offset && offset <= min(end+widestGap, j.ceiling) && j.ceiling > 0 {
		j.cost.hold(int(offset - end))
		j.content = append(append(j.content, make([]byte, offset-end)...), data...)
		return
	}
	j.flush()
	j.open, j.start, j.content, j.ceiling = true, offset, append(j.content[:0], data...), 0
	// With a data count, code can name a segment by its number.
	if j.sections[dataCountSection].present || len(j.earlier) > mostCompared {
		return
	}
	j.ceiling = math.MaxUint32
	for _, span := range j.earlier {
		if span[1] > offset {
			j.ceiling = min(j.ceiling, span[0])
		}
	}
}

func (j *joiner) flush() {
	if j.open {
		j.write(append(appendConst([]byte{0}, int32(j.start)), opEnd), j.content)
		j.open, j.earlier = false, append(j.earlier, [2]uint64{j.start, j.start + uint64(len(j.content))})
	}
}

func (j *joiner) write(head, content []byte) {
	j.cost.count(1, itemLoad)
	j.out = append(appendUint(append(j.out, head...), uint32(len(content))), content...)
	j.written++
}

func (w *rewriter) dataOffset() uint64 {
	op, offset, end := w.byte(), w.int(), w.byte()
	if op != opI32Const || end != opEnd {
		refuse("a data segment's offset is not a constant")
	}
	return uint64(offset)
}
