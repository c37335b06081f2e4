package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestErrorsIsSeesKindAndCause(t *testing.T) {
	err := fmt.Errorf("outer: %w", In(New(Transport, "reading: %w", io.EOF), "acme"))
	if !errors.Is(err, Transport) || !errors.Is(err, io.EOF) || errors.Is(err, Timeout) {
		t.Errorf("errors.Is misjudges %v", err)
	}
	if got := From(err, Usage).Message; got != "acme: reading: EOF" {
		t.Errorf("message = %q", got)
	}
}

func TestAfterSendNeverInvitesARetry(t *testing.T) {
	for kind, want := range map[Kind]Kind{
		Transport: OutcomeUnknown, Timeout: OutcomeUnknown, Protocol: OutcomeUnknown, Capacity: OutcomeUnknown,
		Limit: Limit, Cancelled: Cancelled, Denied: Denied,
	} {
		before := New(kind, "x")
		if after := AfterSend(before); after.Kind != want || !after.MayHaveRun || before.MayHaveRun {
			t.Errorf("%s became %+v", kind, after)
		}
	}
}

func TestInterrupted(t *testing.T) {
	for cause, want := range map[error]Kind{io.EOF: Cancelled, New(Limit, "too long"): Limit} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		if got := Interrupted(ctx).Kind; got != want {
			t.Errorf("cause %v: kind = %s, want %s", cause, got, want)
		}
	}
}

func TestExcerptCutsBetweenCharacters(t *testing.T) {
	if got := Excerpt("héllo", 2) + Excerpt("ab", 2); got != "hé…ab" {
		t.Errorf("got %q", got)
	}
}
