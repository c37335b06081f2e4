package web

import (
	"net/http"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file shows the calls that wait for the person's answer, and those that have been made.

const callsShown = 100

// A waitingCall has its arguments as JSON, in which no value can pass for another argument.
type waitingCall struct {
	core.Approval
	Members []argument
}

type argument struct{ Name, Value string }

func (v *visit) approvals() error {
	pending, err := v.session.Approvals(v.r.Context())
	if err != nil {
		return err
	}
	waiting := make([]waitingCall, len(pending))
	for i, request := range pending {
		w := &waiting[i]
		w.Approval = request
		w.Identity = "you" // a person sees only their own
		members, err := rawjson.Parse(request.Arguments)
		if err != nil && len(request.Arguments) > 0 { // there were too many to keep whole
			w.Members = []argument{{"", string(request.Arguments)}}
			continue
		}
		for _, m := range members {
			w.Members = append(w.Members, argument{string(rawjson.String(m.Name)) + ": ", string(m.Value)})
		}
	}
	return v.show(http.StatusOK, "approvals", "Approvals", waiting)
}

func (v *visit) answer() error {
	answer := v.r.PostFormValue("answer")
	if answer != "approved" && answer != "denied" {
		return fault.New(fault.Usage, "choose Approve or Deny")
	}
	if _, err := v.session.Answer(v.r.Context(), v.r.PostFormValue("id"), answer == "approved", nil); err != nil {
		return err
	}
	return v.redirect("/approvals?done=" + answer)
}

func (v *visit) calls() error {
	entries, err := v.RecentCalls(v.r.Context(), config.IdentityOf(v.person.Account()), callsShown)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "calls", "Recent calls", entries)
}
