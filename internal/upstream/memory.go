package upstream

import (
	"context"
	"io"
	"time"
)

// This file charges results to the memory quota, and keeps them out of memory while the quota
// is full. The time that a result waits does not count against any call's tool_timeout.

const (
	// resultCopies is how many copies of a result are in memory on its way to a guest.
	resultCopies = 3
	// smallResult is the size up to which a result is free. Its call paid for it on admission.
	smallResult = 64 << 10
)

// charge has the caller's lease pay for a result that has reached size bytes.
// beforeWait, unless nil, is called if the lease has to wait for memory.
func (x *exchange) charge(ctx context.Context, size int64, beforeWait func()) error {
	if x.call == nil || size <= max(smallResult, x.charged) {
		return nil
	}
	more := size - x.charged
	x.charged = size
	return x.from.Lease.Grow(ctx, resultCopies*more, func(wait func()) {
		if beforeWait != nil {
			beforeWait()
		}
		x.waitsForMemory.Store(true)
		defer x.waitsForMemory.Store(false)
		defer x.call.Pause()()
		wait()
	})
}

// awaitMemory stops the reading of a stream that all calls share, for as long as a result
// from that stream waits for memory.
func (s *session) awaitMemory() {
	for calls := s.callsToDelay(); len(calls) > 0; calls = s.callsToDelay() {
		var resumes []func()
		for _, call := range calls {
			resumes = append(resumes, call.Pause())
		}
		time.Sleep(10 * time.Millisecond)
		for _, resume := range resumes {
			resume()
		}
	}
}

// callsToDelay returns the calls that awaitMemory delays, or none if the stream must be read.
// The stream must be read if it owes an answer to the job whose memory the other jobs wait for.
// It must also be read if it owes a listing, which that job may need.
func (s *session) callsToDelay() (calls []*operation) {
	isFull := false
	for _, x := range s.underWay() {
		if x.method == methodListen {
			continue
		}
		if x.call == nil || x.from.Lease.Overdrawn() {
			return nil
		}
		calls, isFull = append(calls, x.call), isFull || x.waitsForMemory.Load()
	}
	if !isFull {
		return nil
	}
	return calls
}

// A chargedBody is the HTTP response to one exchange, which pays for the response as it is read.
type chargedBody struct {
	io.ReadCloser
	ctx       context.Context
	exchange  *exchange
	limit     int64 // the max_message_size
	size      int64
	isSpooled bool
}

func (b *chargedBody) Read(p []byte) (int, error) {
	// The charge stops at limit, because only one message of a long stream is in memory at a time.
	if err := b.exchange.charge(b.ctx, min(b.size/smallResult*smallResult, b.limit), b.spool); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p)
	b.size += int64(n)
	return n, err
}

func (b *chargedBody) spool() {
	if !b.isSpooled {
		b.ReadCloser, b.isSpooled = newSpool(b.ReadCloser, b.limit), true
	}
}
