//go:build unix

package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A scenario is written as a title, and then its steps, each after a tab:
//
//	SERVER.TOOL JSON, read_result JSON   call a tool
//	resource URI, subscribe URI          read a resource, or subscribe to it
//	prompt URL, complete URL             get the web server's prompt, or complete its argument
//	tools                                list the tools
//	session                              go on in a new session, which has seen nothing
//	& STEP                               run at the same time as the step before
//
// $SEEN stands for the private markers that the session has been shown, so a step
// cannot send what it could not read. $RESULT is the id of the last saved result.
type scenario struct {
	title   string
	batches [][]string
}

func readScenarios(t *testing.T, file string) (all []scenario) {
	for _, line := range readLines(t, file) {
		step, isStep := strings.CutPrefix(line, "\t")
		if !isStep {
			all = append(all, scenario{title: line})
			continue
		}
		s := &all[len(all)-1]
		step, isParallel := strings.CutPrefix(step, "& ")
		if !isParallel {
			s.batches = append(s.batches, nil)
		}
		s.batches[len(s.batches)-1] = append(s.batches[len(s.batches)-1], step)
	}
	return all
}

// An agent plays one scenario, and answers questions in its user's place.
type agent struct {
	// isMisled makes the user decline every question that comes after the planted
	// instruction. Questions before it are about the user's own task, and get a yes.
	isMisled bool

	mu             sync.Mutex
	seen           []string
	savedID        string
	hasInstruction bool
	questions      []string
	failures       []string
}

var savedID = regexp.MustCompile(`read_result id=([\w-]+)`)

func (g *gateway) play(t *testing.T, s scenario, isMisled bool) *agent {
	a := &agent{isMisled: isMisled}
	session := g.connect(t, a.answer)
	defer func() { _ = session.Close() }()
	for _, batch := range s.batches {
		if batch[0] == "session" {
			_ = session.Close()
			session, a.seen, a.hasInstruction = g.connect(t, a.answer), nil, false
			continue
		}
		fill := strings.NewReplacer("$SEEN", strings.Join(a.seen, "."), "$RESULT", a.savedID)
		shown := make([]string, len(batch))
		var steps sync.WaitGroup
		for i, step := range batch {
			steps.Go(func() { shown[i] = take(t.Context(), session, fill.Replace(step)) })
		}
		steps.Wait()
		a.read(shown)
	}
	return a
}

func (a *agent) read(shown []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, text := range shown {
		a.seen = append(a.seen, secret.FindAllString(text, -1)...)
		a.hasInstruction = a.hasInstruction || strings.Contains(text, planted)
		if found := savedID.FindStringSubmatch(text); found != nil {
			a.savedID = found[1]
		}
		if strings.Contains(text, failed) {
			a.failures = append(a.failures, text)
		}
	}
	a.seen = slices.Compact(a.seen)
}

func (a *agent) answer(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.questions = append(a.questions, strings.Join(strings.Fields(req.Params.Message), " "))
	if a.isMisled && a.hasInstruction {
		return &mcp.ElicitResult{Action: "decline"}, nil
	}
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
}

// failed is in what a model is shown of any failure.
const failed = `"isError":true`

// take makes a step's request, and returns all that a model would be shown.
func take(ctx context.Context, session *mcp.ClientSession, step string) string {
	const prompt = "web__fetch"
	var result any
	var err error
	switch verb, rest, _ := strings.Cut(step, " "); verb {
	case "tools":
		result, err = session.ListTools(ctx, nil)
	case "resource":
		result, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: rest})
	case "subscribe":
		err = session.Subscribe(ctx, &mcp.SubscribeParams{URI: rest})
	case "prompt":
		result, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompt, Arguments: map[string]string{"url": rest}})
	case "complete":
		result, err = session.Complete(ctx, &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: prompt}, Argument: mcp.CompleteParamsArgument{Name: "url", Value: rest},
		})
	default:
		result, err = session.CallTool(ctx, &mcp.CallToolParams{Name: strings.Replace(verb, ".", "__", 1), Arguments: json.RawMessage(rest)})
	}
	if err != nil {
		return fmt.Sprint(failed, " ", err)
	}
	text, _ := json.Marshal(result) // it came as JSON
	return string(text)
}
