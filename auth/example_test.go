package auth_test

import (
	"context"
	"fmt"

	"github.com/mcprt/mcprt/auth"
)

// vault is a Provider for an application that holds its users' tokens itself.
type vault map[string]string

func (v vault) Token(_ context.Context, _ auth.Server, account auth.Account) (auth.Token, error) {
	return auth.Token{Value: auth.NewSecret(v[account.Key])}, nil
}

func (vault) Invalidate(context.Context, auth.Server, auth.Account, auth.Token) error { return nil }

func ExampleProvider() {
	var provider auth.Provider = vault{"user-1": "a-token"}
	token, _ := provider.Token(context.Background(), auth.Server{Name: "notes"}, auth.Account{Key: "user-1"})
	fmt.Println(token.Value, token.Value.Reveal())
	// Output: [REDACTED] a-token
}

func ExampleOAuth() {
	ctx := context.Background()
	provider := &auth.OAuth{} // or with Store: auth.NewFileStore(home)
	defer func() { _ = provider.Wait(ctx) }()

	server := auth.Server{Name: "notes", URL: "https://notes.example.com/mcp"}
	if _, err := provider.Token(ctx, server, auth.Account{}); err != nil {
		fmt.Println(err) // the time to offer provider.Login
	}
	// Output: notes: not logged in
}
