package hostfuncs

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A pendingCall was started by the guest, and is not yet collected or cancelled.
type pendingCall struct {
	id     int
	cancel context.CancelFunc
	lease  *quota.Lease // of its request and its result
	result json.RawMessage
	err    error
}

var null = json.RawMessage("null")

func number(n int) json.RawMessage { return strconv.AppendInt(nil, int64(n), 10) }

func (r *Run) start(ctx context.Context, req request) []byte {
	r.lastID++
	call := &pendingCall{id: r.lastID, lease: quota.From(ctx)}
	ctx, call.cancel = context.WithCancel(ctx)
	r.pending[call.id] = call
	r.running.Go(func() {
		call.result, call.err = r.ask(ctx, callTool, req)
		select {
		case r.finished <- call:
		case <-ctx.Done():
		}
	})
	return r.reply(nil, number(call.id), nil)
}

// wait collects the first of the given calls to finish, or of all if the
// request has no "ids". It answers null when its timeout passes first.
func (r *Run) wait(ctx context.Context, req request, clock *quota.Clock) []byte {
	wanted := map[int]bool{}
	for _, id := range req.ids {
		if wanted[id] = true; r.pending[id] == nil {
			return r.reply(nil, nil, notPending(id))
		}
	}
	var timeout <-chan time.Time
	if req.timeoutMS != nil {
		timeout = time.After(time.Duration(*req.timeoutMS) * time.Millisecond)
	} else if len(r.pending) == 0 || req.ids != nil && len(req.ids) == 0 {
		return r.reply(nil, nil, fault.New(fault.InvalidArguments, "there is no call to wait for"))
	}

	for {
		if i := slices.IndexFunc(r.ready, func(c *pendingCall) bool { return req.ids == nil || wanted[c.id] }); i >= 0 {
			call := r.ready[i]
			r.forget(call)
			return r.reply(rawjson.Object{{Name: "id", Value: number(call.id)}}, call.result, call.err)
		}
		var call *pendingCall
		clock.Await(func() {
			select {
			case call = <-r.finished:
			case <-timeout:
			case <-ctx.Done():
			}
		})
		if call == nil {
			return r.reply(nil, null, nil)
		}
		if r.pending[call.id] != nil { // else it was cancelled as it finished
			r.ready = append(r.ready, call)
		}
	}
}

func (r *Run) cancel(req request) []byte {
	call := r.pending[req.id]
	if call == nil {
		return r.reply(nil, nil, notPending(req.id))
	}
	r.forget(call)
	return r.reply(nil, null, nil)
}

func (r *Run) forget(call *pendingCall) {
	call.cancel()
	r.holdReply(call.lease)
	delete(r.pending, call.id)
	r.ready = slices.DeleteFunc(r.ready, func(c *pendingCall) bool { return c == call })
}

func notPending(id int) error { return fault.New(fault.InvalidArguments, "call %d is not pending", id) }
