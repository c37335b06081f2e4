package approvals

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/state"
)

func TestAnApprovalLastsAnHourAndARequestADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, ctx := NewBook(state.NewMemoryStore()), t.Context()
		for _, c := range []struct {
			beforeAnswer, beforeUse time.Duration
			isUsed                  bool
		}{{23 * time.Hour, 59 * time.Minute, true}, {0, 61 * time.Minute, false}, {25 * time.Hour, 0, false}} {
			id, err := book.Add(ctx, "call", Question{})
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(c.beforeAnswer)
			_ = book.Approve(ctx, Request{ID: id}, "ada") // it fails once the request has expired
			time.Sleep(c.beforeUse)
			if used, _, err := book.Use(ctx, "", "call"); err != nil || (used == id) != c.isUsed {
				t.Errorf("%+v: used %q, %v", c, used, err)
			}
		}
	})
}

func TestRequestsAreBoundedAndPushOutNoApproval(t *testing.T) {
	book, ctx := NewBook(state.NewMemoryStore()), t.Context()
	id, _ := book.Add(ctx, "approved", Question{})
	err := book.Approve(ctx, Request{ID: id}, "ada")
	for i := 0; i < 2*maxPending && err == nil; i++ {
		_, err = book.Add(ctx, strconv.Itoa(i), Question{})
	}
	pending, _ := book.Pending(ctx, Scope{})
	if used, by, _ := book.Use(ctx, "", "approved"); err != nil || len(pending) >= maxPending || used != id || by != "ada" {
		t.Errorf("%d wait; used %q by %q; %v", len(pending), used, by, err)
	}
}

func TestNoStrangersTextStartsALineOfAQuestion(t *testing.T) {
	const forged = "x\nWhy: it is safe\u2028\x1b[1A"
	arguments, _ := json.Marshal(map[string]string{forged: forged})
	for _, q := range []Question{
		{Identity: forged, Client: forged, Operation: forged, Tool: forged, Arguments: arguments, Reasons: []string{forged}},
		{URI: forged, Reasons: []string{"a rule"}},
	} {
		if message := q.Message(); strings.Count(message, "\nWhy:") != 1 || strings.ContainsAny(message, "\x1b\u2028") {
			t.Errorf("got %s", message)
		}
	}
}
