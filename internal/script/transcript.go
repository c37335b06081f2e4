package script

import (
	"fmt"
	"strings"
)

// keptOfEachEnd is the bytes that a Transcript keeps of the start, and of the end.
const keptOfEachEnd = 4 << 10

// A Transcript keeps as much of a console as a model should read. The zero value is empty.
type Transcript struct {
	head, tail []byte
	total      int
}

// Add adds a message, as a line.
func (t *Transcript) Add(text string) {
	text += "\n"
	t.total += len(text)
	first := min(len(text), keptOfEachEnd-len(t.head))
	t.head, t.tail = append(t.head, text[:first]...), append(t.tail, text[max(first, len(text)-keptOfEachEnd):]...)
	t.tail = t.tail[max(0, len(t.tail)-keptOfEachEnd):]
}

// String returns the start and the end, and says how much is missing between them.
func (t *Transcript) String() string {
	gap := ""
	if missing := t.total - len(t.head) - len(t.tail); missing > 0 {
		gap = fmt.Sprintf("\n[%d bytes are left out]\n", missing)
	}
	return strings.ToValidUTF8(strings.TrimSuffix(string(t.head)+gap+string(t.tail), "\n"), "") // a cut may split a character
}
