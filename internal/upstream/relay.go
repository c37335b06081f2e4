package upstream

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Relay lets a call stop where a 2026-07-28 server, or mcprt, asks a question, so that any
// process can go on from there. It serves one run of a guest.
//
// Going on means running the guest again, and that must repeat no other call. So a call
// stops only if it is the run's only call. Otherwise the questions go to the caller's [Ask].
type Relay struct {
	// Server and Name say which request may stop. Name is a tool's, a prompt's or a resource's.
	Server, Name string
	// From is where to go on, or the zero Pause for a new call.
	From Pause
	// CanAsk reports whether the user can be asked a question. Other questions are declined.
	CanAsk func(Question) bool

	mu        sync.Mutex
	calls     int
	agreed    string
	pause     Pause
	questions map[string]Question
}

// A Pause is all that a server needs to go on with a call.
type Pause struct {
	Rounds int `json:"rounds,omitempty"`
	// State is the server's own. It is not scrubbed of secrets.
	State json.RawMessage `json:"state,omitempty"`
	// Answers are the results of the server's requests, by the server's key for each question.
	Answers map[string]json.RawMessage `json:"answers,omitempty"`
	// Asked is the digest of a call that the user has been asked to confirm, and Agreed that of a call which they have confirmed.
	Asked  string `json:"asked,omitempty"`
	Agreed string `json:"agreed,omitempty"`
}

// confirmationKey is the key of a confirmation, and of its answer.
const confirmationKey = "mcprt_confirm"

// Confirm has the call stop for the user's answer to a question of mcprt's own, and gives that answer once the
// call goes on, as an [Ask] would. digest stands for exactly that call. It reports false if the call cannot stop.
func (r *Relay) Confirm(name, digest string, question Question) (isRelayed bool, _ error) {
	if r == nil {
		return false, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch action := rawjson.Text(rawjson.At(r.From.Answers[confirmationKey], "action")); {
	case r.questions != nil:
		return true, ErrSuspended
	case r.calls > 0 || question.Server != r.Server || name != r.Name || !r.CanAsk(question):
		return false, nil
	case r.From.Agreed == digest, r.From.Asked == digest && action == "accept":
		r.agreed = digest
		return true, nil
	case r.From.Asked == digest && action == "decline":
		return true, fault.Denied
	case r.From.Asked == digest && action != "":
		return true, fault.Cancelled
	}
	r.pause, r.questions = Pause{Rounds: r.From.Rounds, State: r.From.State, Answers: r.serversAnswers(), Asked: digest}, map[string]Question{confirmationKey: question}
	delete(r.pause.Answers, confirmationKey) // an answer that came before the question is none
	return true, ErrSuspended
}

func (r *Relay) serversAnswers() map[string]json.RawMessage {
	answers := maps.Clone(r.From.Answers)
	if r.From.Asked != "" {
		delete(answers, confirmationKey)
	}
	return answers
}

// ErrSuspended has a kind of its own, which is its outcome in the audit log.
var ErrSuspended = fault.New("input_required", "the call goes on once the user has answered")

// Suspended returns where the call stopped, and its questions by key. If there are
// questions, the run's own result must be ignored.
func (r *Relay) Suspended() (Pause, map[string]Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pause, r.questions
}

// claim counts a call, and returns the relay if this is the call that may stop.
func (r *Relay) claim(server, name string) (*Relay, *fault.Error) {
	if r == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.calls == 0 && server == r.Server && name == r.Name
	switch {
	case r.questions != nil:
		return nil, ErrSuspended
	case !own && r.calls == 0 && r.From.Rounds > 0:
		return nil, fault.New(fault.GuestFault, "the guest did not go on with the call that the user has answered")
	}
	r.calls++
	if !own {
		return nil, nil
	}
	return r, nil
}

// resume fills in a call's first request, and returns how many rounds came before it.
func (r *Relay) resume(p *params) int {
	if r == nil {
		return 0
	}
	p.RequestState = r.From.State
	if answers := r.serversAnswers(); len(answers) > 0 {
		p.InputResponses, _ = rawjson.Marshal(answers) // they are valid
	}
	return r.From.Rounds
}

// suspend reports whether the call stops at a result that asks for input.
func (r *Relay) suspend(op *operation, head resultHead, round int) bool {
	if r == nil || len(head.inputRequests) > maxQuestions || !r.isOnlyCall() {
		return false
	}
	pause, questions := Pause{Rounds: round, State: slices.Clone(head.requestState), Answers: map[string]json.RawMessage{}}, map[string]Question{}
	for _, request := range head.inputRequests {
		question, answer, problem := op.readQuestion(methodAndParams(request.Value))
		switch {
		case problem != nil:
			return false
		case answer != nil:
			pause.Answers[request.Name] = answer
		case r.CanAsk(question):
			questions[request.Name] = question
		default: // only an elicitation can be beyond the caller's abilities
			pause.Answers[request.Name] = declined
		}
	}
	for _, question := range questions {
		if op.admit(op, question) != nil {
			return false
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(questions) == 0 || r.calls > 1 {
		return false
	}
	pause.Agreed = r.agreed
	r.pause, r.questions = pause, questions
	return true
}

func (r *Relay) isOnlyCall() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls == 1
}
