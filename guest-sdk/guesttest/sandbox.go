package guesttest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	guest "github.com/mcprt/mcprt/guest-sdk"
)

// Sandbox returns a host that runs the package's integration as users will: built
// into a module, installed under name, and called through the mcprt command. It skips
// the test if that is not on the PATH.
//
// The servers listen on the loopback interface, and mcprt gets a temporary home. The
// module is built once for all tests, and its machine code is kept in the system's
// temporary folder until the source changes.
func Sandbox(t testing.TB, name string, servers ...Server) *Host {
	t.Helper()
	h := newHost(t, name, servers)
	if _, err := exec.LookPath("mcprt"); err != nil {
		t.Skipf("guesttest: the sandbox needs the mcprt command: %v", err)
	}
	module, err := built()
	if err != nil {
		t.Fatalf("guesttest: %v", err)
	}
	server := httptest.NewServer(h.handler())
	t.Cleanup(server.Close)
	home := t.TempDir()
	err = errors.Join(
		os.Mkdir(filepath.Join(home, "skills"), 0o700),
		os.WriteFile(filepath.Join(home, "skills", name+".wasm"), module, 0o600))
	if err != nil {
		t.Fatalf("guesttest: %v", err)
	}
	shareCache(home)
	pin := digest(module)
	h.call = func(tool string, arguments guest.JSON) guest.JSON {
		if err := replace(filepath.Join(home, "config.toml"), h.config(server.URL, pin)); err != nil {
			t.Errorf("guesttest: %v", err)
		}
		return h.callCommand(home, tool, arguments)
	}
	return h
}

// replace writes a file in one step, since another call may be reading it.
func replace(path string, data []byte) error {
	if old, _ := os.ReadFile(path); bytes.Equal(old, data) {
		return nil
	}
	temp := path + "." + rand.Text()
	if err := os.WriteFile(temp, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// config points every server that the guest may use at the fakes, so that a name such
// as linear never means the real service. The pin lets it replace a built-in guest.
func (h *Host) config(url, sha256 string) []byte {
	names := map[string]bool{h.name: true}
	config := fmt.Appendf(nil, "[integrations.%s]\nsha256 = %q\n", guest.Quote(h.name), sha256)
	if settings := h.givenSettings(); settings != nil {
		config = fmt.Appendf(config, "settings = %s\n", asTOML(settings))
	}
	if h.servers[h.name].Granted {
		config = fmt.Appendf(config, "servers.%s = [\"*\"]\n", guest.Quote(h.name))
	}
	for _, key := range []string{"servers", "resources"} {
		for server, patterns := range h.manifest.Get(key).Members() {
			if names[server] = true; server != h.name { // to name its own would narrow that
				config = fmt.Appendf(config, "%s.%s = %s\n", key, guest.Quote(server), patterns)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		config = fmt.Appendf(config, "[servers.%s]\nurl = %s\nallow_insecure_http = true\noauth = false\n", guest.Quote(name), guest.Quote(url+"/"+name))
	}
	return config
}

func (h *Host) callCommand(home, tool string, arguments guest.JSON) guest.JSON {
	var trace strings.Builder
	cmd := exec.CommandContext(h.t.Context(), "mcprt", "call", "--json", "--verbose", "--args", "-", "--", h.name, tool)
	cmd.Dir, cmd.Stdin, cmd.Stderr = home, bytes.NewReader(arguments), &trace
	cmd.Env = []string{"MCPRT_HOME=" + home, "HOME=" + home, "USERPROFILE=" + home, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if trace.Len() > 0 {
		h.t.Logf("calling %s:\n%s", tool, &trace)
	}
	if !isObject(out) {
		h.t.Errorf("guesttest: mcprt gave no answer: %v", err)
		return reply(nil, failure(guest.GuestFault, "mcprt gave no answer"))
	}
	return bytes.TrimSpace(out)
}

// JSON-RPC's and MCP's error codes.
const (
	methodNotFound   = -32601
	invalidParams    = -32602
	resourceNotFound = -32002
)

// handler serves each fake at /NAME, in as little of MCP as mcprt needs.
func (h *Host) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{server}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that is cut short has no method
		request := guest.JSON(body)
		if request.Get("id") == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		outcome := h.respond(r.PathValue("server"), request.Get("method").Text(), request.Get("params"))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(guest.Object(member("jsonrpc", guest.Quote("2.0")), member("id", request.Get("id")), outcome))
	})
	return mux
}

// respond returns the result or the error of a JSON-RPC response.
func (h *Host) respond(server, method string, params guest.JSON) guest.Member {
	switch method {
	case "initialize":
		return member("result", guest.JSON(
			`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"guesttest","version":"1"}}`))
	case "tools/list":
		return member("result", h.listTools(server, func(string) bool { return true }))
	case "tools/call":
		call := guest.Call{Server: server, Tool: params.Get("name").Text(), Arguments: params.Get("arguments")}
		result, failed := h.runTool(call)
		if failed != nil {
			h.t.Errorf("guesttest: the tool %s gave an error of kind %s, which only Fake can imitate", call.Tool, failed.Kind)
			return rpcError(invalidParams, failed.Message)
		}
		return member("result", result)
	case "resources/read":
		result, failed := h.readResource(server, params.Get("uri").Text())
		if failed != nil {
			return rpcError(resourceNotFound, failed.Message)
		}
		return member("result", result)
	}
	return rpcError(methodNotFound, "method not found")
}

func rpcError(code int64, message string) guest.Member {
	return member("error", guest.Object(member("code", guest.Int(code)), member("message", guest.Quote(message))))
}
