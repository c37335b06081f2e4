// Command bare makes one call with the Go SDK and nothing else, for the benchmark to
// compare with. Its arguments are a URL, a token and the text to echo.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type bearer string

func (token bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(req)
}

func main() {
	if err := call(context.Background(), os.Args[1], bearer(os.Args[2]), os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func call(ctx context.Context, url string, token bearer, text string) error {
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: token}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bare", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"text": text}})
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result.StructuredContent)
	}
	return errors.Join(err, session.Close())
}
