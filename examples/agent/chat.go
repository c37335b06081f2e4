package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

const (
	replyTimeout = 5 * time.Minute // a local model can be slow
	maxReplySize = 4 << 20
)

// An endpoint is as much of a chat-completions client as a tool loop needs.
type endpoint struct {
	baseURL string
	key     auth.Secret
	model   string
}

type chatRequest struct {
	Model    string           `json:"model"`
	Messages []message        `json:"messages"`
	Tools    []toolDefinition `json:"tools,omitempty"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"` // JSON, if the model got it right
	} `json:"function"`
}

type toolDefinition struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// complete returns the model's next message.
func (e endpoint) complete(ctx context.Context, messages []message, tools []runtime.Tool) (message, error) {
	request := chatRequest{Model: e.model, Messages: messages}
	for _, tool := range tools {
		request.Tools = append(request.Tools, toolDefinition{"function", function{tool.Name, tool.Description, tool.InputSchema}})
	}
	body, err := e.post(ctx, request)
	if err != nil {
		return message{}, fmt.Errorf("ask the model: %w", err)
	}
	var reply struct {
		Choices []struct{ Message message }
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return message{}, fmt.Errorf("the endpoint's reply is not a chat completion: %w", err)
	}
	if len(reply.Choices) == 0 {
		return message{}, errors.New("the endpoint's reply has no choices")
	}
	return reply.Choices[0].Message, nil
}

func (e endpoint) post(ctx context.Context, request chatRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(e.baseURL, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if !e.key.IsZero() {
		req.Header.Set("Authorization", "Bearer "+e.key.Reveal())
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReplySize)); err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		detail := string(body)
		if !e.key.IsZero() { // some endpoints quote the key that they reject
			detail = strings.ReplaceAll(detail, e.key.Reveal(), "[REDACTED]")
		}
		return nil, fmt.Errorf("%s: %.300s", resp.Status, oneLine(detail))
	}
	return body, nil
}
