package notion

import (
	"errors"
	"time"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

const (
	maxRetries  = 3
	maxWaiting  = 30 * time.Second // in all, for one call to the guest
	defaultWait = time.Second
)

// A retrier repeats reads that Notion turned away with a rate limit. The generic guest
// follows the same rules for the tools that it passes through.
type retrier struct{ waited time.Duration }

// callAll is guest.CallAll with retries, for calls that only read. A call that asks for a longer wait
// than is left keeps its error.
func (r *retrier) callAll(calls ...guest.Call) []guest.Outcome {
	outcomes := guest.CallAll(calls)
	for range maxRetries {
		var again []guest.Call
		var places []int
		var longest time.Duration
		for i, outcome := range outcomes {
			if wait, limited := rateLimit(outcome.Err); limited && r.waited+wait <= maxWaiting {
				again, places, longest = append(again, calls[i]), append(places, i), max(longest, wait)
			}
		}
		if len(again) == 0 {
			break
		}
		guest.Log("rate-limited; waiting " + longest.String())
		guest.Pause(longest)
		r.waited += longest
		for i, outcome := range guest.CallAll(again) {
			outcomes[places[i]] = outcome
		}
	}
	return outcomes
}

// rateLimit reports whether err is Notion's rate limit, and the wait it asks for.
func rateLimit(err error) (time.Duration, bool) {
	failure, ok := errors.AsType[*guest.Error](err)
	if !ok {
		return 0, false
	}
	detail := failure.Result.Get("structuredContent", "error")
	wait := defaultWait
	if seconds, ok := detail.Get("retry_after_seconds").Float(); ok {
		wait = time.Duration(min(max(seconds, 0), time.Hour.Seconds()) * float64(time.Second))
	}
	return wait, detail.Get("code").Text() == "rate_limited"
}
