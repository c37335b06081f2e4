//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

//go:embed vitals.go
var vitalsSource []byte

// A workshop is the temporary folder of a run.
type workshop string

func (w workshop) path(name string) string { return filepath.Join(string(w), name) }

// build copies the script engine, and makes the skill, and mcprt with vitals.go laid over its source.
func (w workshop) build() error {
	const mcprt = "github.com/mcprt/mcprt/cmd/mcprt"
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", mcprt).Output()
	if err != nil {
		return fmt.Errorf("finding mcprt's source, which needs the checkout as the working directory: %w", err)
	}
	engine, err := os.ReadFile("tests/interop/node_modules/quickjs-wasi/quickjs.wasm")
	if err := errors.Join(err, os.WriteFile(w.path("quickjs.wasm"), engine, 0o600)); err != nil {
		return fmt.Errorf("copying the script engine, which make soak installs: %w", err)
	}
	added := filepath.Join(strings.TrimSpace(string(source)), "soak_vitals.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {added: w.path("vitals.go")}})
	if err := errors.Join(err, os.WriteFile(w.path("vitals.go"), vitalsSource, 0o600), os.WriteFile(w.path("overlay.json"), overlay, 0o600)); err != nil {
		return err
	}
	if err := harness.GoBuild(mcprt, w.path("mcprt"), "-overlay", w.path("overlay.json")); err != nil {
		return err
	}
	return wasmtest.BuildGuest("github.com/mcprt/mcprt/tests/guests/relay", w.path("relay.wasm"))
}

// skill returns a module that gives versionName(n) in its answers.
func (w workshop) skill(n int) []byte {
	return bytes.ReplaceAll(must(os.ReadFile(w.path("relay.wasm"))), []byte(versionName(0)), []byte(versionName(n)))
}

func versionName(n int) string { return fmt.Sprintf("relay-version-%06d", n) }
