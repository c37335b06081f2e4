package main

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
)

// A service stands for someone else's MCP server and its issuer. It keeps a list of
// tasks for each user, and knows its users by their bearer tokens alone.
type service struct {
	*httptest.Server

	mu    sync.Mutex
	users map[string]string   // by token
	tasks map[string][]string // by user
}

type newTask struct {
	Task string `json:"task"`
}

type taskList struct {
	Tasks []string `json:"tasks"`
}

func startService(tasks map[string][]string) *service {
	s := &service{users: map[string]string{}, tasks: tasks}
	server := mcp.NewServer(&mcp.Implementation{Name: "tasks", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "list", Description: "List your tasks.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, s.list)
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Add a task, and list them all."}, s.add)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	s.Server = httptest.NewServer(mcpauth.RequireBearerToken(s.verify, nil)(handler))
	return s
}

func (s *service) issue(user string) auth.Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := rand.Text()
	s.users[token] = user
	return auth.NewSecret(token)
}

// expire ends a user's tokens without telling their holder.
func (s *service) expire(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.users, func(_, owner string) bool { return owner == user })
}

func (s *service) verify(_ context.Context, token string, _ *http.Request) (*mcpauth.TokenInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, ok := s.users[token]
	if !ok {
		return nil, mcpauth.ErrInvalidToken
	}
	return &mcpauth.TokenInfo{UserID: user, Expiration: time.Now().Add(time.Hour)}, nil
}

func (s *service) list(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, taskList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return nil, taskList{slices.Clone(s.tasks[req.Extra.TokenInfo.UserID])}, nil
}

func (s *service) add(_ context.Context, req *mcp.CallToolRequest, in newTask) (*mcp.CallToolResult, taskList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := req.Extra.TokenInfo.UserID
	s.tasks[user] = append(s.tasks[user], in.Task)
	return nil, taskList{slices.Clone(s.tasks[user])}, nil
}
