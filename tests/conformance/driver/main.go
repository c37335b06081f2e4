// Command driver is the client that the conformance suite runs. It does what a
// user would, through mcprt's public API, and knows nothing of the protocol: it
// adds the server, calls each tool, and logs in when an error says to.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/runtime"
)

// A scenario is what the suite tells a client, beside the server's address.
type scenario struct {
	Name         string `json:"name"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	PrivateKey   string `json:"private_key_pem"`
	Issuer       string `json:"issuer"`
	ToolCalls    []call `json:"toolCalls"`
	WorkloadJWT  string `json:"valid_jwt"`
	IDToken      string `json:"idp_id_token"`
	IDPIssuer    string `json:"idp_issuer"`
	IDPClientID  string `json:"idp_client_id"`
}

type call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// arguments are for the tools that need some, where the suite gives none.
var arguments = map[string]json.RawMessage{"add_numbers": json.RawMessage(`{"a":2,"b":3}`)}

const name, maxLogins = "suite", 3

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, url string) error {
	var s scenario
	if text := os.Getenv("MCP_CONFORMANCE_CONTEXT"); text != "" {
		if err := json.Unmarshal([]byte(text), &s); err != nil {
			return err
		}
	}
	home, err := os.MkdirTemp("", "mcprt-driver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := s.configure(home, url); err != nil {
		return err
	}
	acceptDefaults := func(context.Context, runtime.Elicitation) (json.RawMessage, error) { return nil, nil }
	rt, err := runtime.Open(&runtime.Options{Home: home, WorkDir: home, Elicit: acceptDefaults})
	if err != nil {
		return err
	}
	defer rt.Close()

	for logins := 0; ; logins++ {
		err := s.use(ctx, rt)
		if logins == maxLogins || !errors.Is(err, runtime.NotEnabled) && !errors.Is(err, runtime.Authorization) {
			return err
		}
		if _, err := rt.Login(ctx, name, &auth.LoginOptions{Visit: visit}); err != nil {
			return err
		}
	}
}

func (s scenario) configure(home, url string) error {
	type entry struct {
		URL               string `json:"url"`
		AllowInsecureHTTP bool   `json:"allow_insecure_http"`
		ClientID          string `json:"client_id,omitempty"`
		ClientSecret      string `json:"client_secret,omitempty"`
		PrivateKeyFile    string `json:"private_key_file,omitempty"`
		Issuer            string `json:"issuer,omitempty"`
		ClientMetadataURL string `json:"client_metadata_url,omitempty"`
		ClientCredentials bool   `json:"client_credentials,omitempty"`
		AssertionFile     string `json:"assertion_file,omitempty"`
		IDPIssuer         string `json:"idp_issuer,omitempty"`
		IDPClientID       string `json:"idp_client_id,omitempty"`
	}
	e := entry{URL: url, AllowInsecureHTTP: true, ClientID: s.ClientID, ClientSecret: s.ClientSecret, Issuer: s.Issuer}
	switch os.Getenv("MCP_CONFORMANCE_SCENARIO") {
	case "auth/basic-cimd":
		e.ClientMetadataURL = "https://conformance-test.local/client-metadata.json" // a name, which nothing fetches
	case "auth/client-credentials-jwt":
		e.ClientCredentials, e.PrivateKeyFile = true, "key.pem"
	case "auth/client-credentials-basic":
		e.ClientCredentials = true
	case "auth/wif-jwt-bearer", "auth/enterprise-managed-authorization":
		e.AssertionFile, e.IDPIssuer, e.IDPClientID = "assertion.jwt", s.IDPIssuer, s.IDPClientID
	}
	settings, err := json.Marshal(map[string]map[string]entry{"mcpServers": {name: e}})
	return errors.Join(err,
		os.WriteFile(filepath.Join(home, "settings.json"), settings, 0o600),
		os.WriteFile(filepath.Join(home, "key.pem"), []byte(s.PrivateKey), 0o600),
		os.WriteFile(filepath.Join(home, "assertion.jwt"), []byte(cmp.Or(s.WorkloadJWT, s.IDToken)), 0o600),
		os.Symlink(os.Getenv("DRIVER_CACHE"), filepath.Join(home, "cache")))
}

func (s scenario) use(ctx context.Context, rt *runtime.Runtime) error {
	tools, err := rt.Tools(ctx, name)
	if err != nil {
		return err
	}
	calls := s.ToolCalls
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "json-schema-2020-12-preservation" { // it asks for its first tool's schema back
		calls = []call{{"json_schema_echo", fmt.Appendf(nil, `{"schema":%s}`, tools[0].InputSchema)}}
	} else if calls == nil {
		for _, tool := range tools {
			calls = append(calls, call{tool.Name, arguments[tool.Name]})
		}
	}
	for _, c := range calls {
		// Some of the suite's arguments do not fit its own schemas.
		if _, err := rt.Call(ctx, runtime.Request{Integration: name, Tool: c.Name, Arguments: c.Arguments, SkipValidation: true}); err != nil {
			return err
		}
	}
	return nil
}

// visit is the browser. The suite's issuers approve without a user.
func visit(_ context.Context, address string) error {
	page, err := http.Get(address)
	if err == nil {
		err = page.Body.Close()
	}
	return err
}
