package pipe

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// This file deals with a server's questions. mcprt's own question, whether a call may be sent, never
// reaches the program, which a model may have written. Such a call waits for an approval.

// decline answers for a program that takes no questions.
func (s *server) decline(ctx context.Context, question core.Question) (json.RawMessage, error) {
	if question.Method != core.MethodElicit {
		return nil, fault.Cancelled
	}
	asked := strings.TrimSpace(fault.Excerpt(terminal.Line(question.Message), 300) + " " + question.URL)
	s.log.WarnContext(ctx, "declined a question from "+question.Server+": "+asked,
		"hint", "to answer, give call_tool a function as ask, or use mcprt call on a terminal")
	return nil, fault.Denied
}

// ask puts a question to the program.
func (c *call) ask(ctx context.Context, question core.Question) (json.RawMessage, error) {
	if question.Method != core.MethodElicit {
		return nil, fault.Cancelled
	}
	number, answered := c.lastQuestion.Add(1), make(chan json.RawMessage, 1)
	c.questions.Store(number, answered)
	defer c.questions.Delete(number)
	c.out.send(c.ID, member("question", map[string]any{
		"number": number, "server": question.Server, "message": question.Message, "schema": question.Schema, "url": question.URL,
	}))
	select {
	case content := <-answered:
		if content == nil {
			return nil, fault.Denied
		}
		return content, nil
	case <-ctx.Done():
		return nil, fault.Interrupted(ctx)
	}
}

// answer ignores an answer to a question that has been withdrawn.
func (s *server) answer(req request) {
	if answered, isOpen := s.questions.LoadAndDelete(req.Question); isOpen {
		answered.(chan json.RawMessage) <- req.Arguments
	}
}
