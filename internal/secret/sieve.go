package secret

import (
	"iter"
	"math"
)

// A sieve finds the parts of a message that could hold a secret, so that only those are searched.
//
// However a secret is escaped, it is a run of its own bytes and of the bytes of escapes, and the
// run is no shorter than the secret. Ordinary JSON has few such runs. The texts that a sieve is
// made from must therefore include each secret with its escapes undone.
type sieve struct {
	inRun    [256]bool
	shortest int
}

func newSieve(texts []string) sieve {
	const escapes = "\\%\r\nnrtu0123456789abcdefABCDEF" // the bytes of the escapes of JSON and URLs, and those that [unescape] drops
	s := sieve{shortest: math.MaxInt32}
	for _, text := range texts {
		s.shortest = min(s.shortest, len(text))
	}
	for _, text := range append(texts, escapes) {
		for i := range len(text) {
			s.inRun[text[i]] = true
		}
	}
	s.inRun[' '] = s.inRun[' '] || s.inRun['+'] // unescape takes a space for a plus
	return s
}

// suspects yields the runs that are long enough, several at a time. Each run comes with the
// byte that ends it, so that two runs do not join. A batch is valid only until the next.
func (s *sieve) suspects(data []byte) iter.Seq[[]byte] {
	const batchSize = 32 << 10
	return func(yield func([]byte) bool) {
		var batch []byte
		for start := 0; len(data)-start >= s.shortest; {
			// A run from start would cover this window. Any other byte in it moves the start past that byte.
			end := start + s.shortest
			other := end - 1
			for other >= start && s.inRun[data[other]] {
				other--
			}
			if other >= start {
				start = other + 1
				continue
			}
			for end < len(data) && s.inRun[data[end]] {
				end++
			}
			end = min(end+1, len(data))
			batch, start = append(batch, data[start:end]...), end
			if len(batch) >= batchSize {
				if !yield(batch) {
					return
				}
				batch = batch[:0]
			}
		}
		yield(batch)
	}
}
