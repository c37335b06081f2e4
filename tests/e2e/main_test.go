//go:build unix

// Package e2e drives the built binary, with real sockets, processes and guests.
package e2e

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

var build harness.Build

// TestMain doubles as the stdio server when it is run as "mcptest", and as the
// user's browser when it is run as "browse".
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "mcptest":
		mcptest.Main(os.Args[1:])
		return
	case "browse":
		browse(os.Args[1])
		return
	}
	var err error
	if build, err = harness.New(); err == nil {
		defer build.Remove()
		err = buildFixtures()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func built(name string) string { return filepath.Join(build.Dir, name) }

func buildFixtures() error {
	self, err := os.Executable()
	return errors.Join(err,
		// mcprt runs npm when it needs the engine, and no test here may reach a registry.
		os.Mkdir(built("offline"), 0o700),
		os.WriteFile(built("offline/npm"), []byte("#!/bin/sh\necho there is no registry in these tests; exit 1\n"), 0o700),
		os.Setenv("PATH", built("offline")+":"+os.Getenv("PATH")),
		os.Symlink(self, built("bin/mcptest")),
		os.Symlink(self, built("bin/browse")),
		wasmtest.BuildGuest("../guests/probe", built("probe.wasm")),
		wasmtest.BuildGuest("../guests/extism", built("extism.wasm")),
		wasmtest.Build("../guests/probe", built("program.wasm")),
		os.WriteFile(built("component.wasm"), []byte("\x00asm\x0D\x00\x01\x00"), 0o600),
		os.WriteFile(built("described.wasm"), describedPlugin(), 0o600),
		os.WriteFile(built("suggesting.wasm"), suggesting("https://mcp.acme.example/mcp"), 0o600),
		os.WriteFile(built("prying.wasm"), suggesting("https://mcp.acme.example/${HOME}"), 0o600))
}

// suggesting is a native guest whose manifest suggests a server.
func suggesting(url string) []byte {
	manifest := `{"url":"` + url + `"}`
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "mcprt.v1", Name: "output_json", Type: wasmtest.PairToI32}},
		Funcs:   []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: wasmtest.I32(0) + wasmtest.I32(int32(len(manifest))) + "\x10\x00\x1A"}},
		Pages:   1, Data: manifest,
	}.Bytes()
}

// describedPlugin is an Extism module with a manifest, that answers through the
// kernel one byte at a time.
func describedPlugin() []byte {
	const setAndReturn = "\x10\x02\x41\x00"
	i64 := func(n int) string { return wasmtest.I32(int32(n)) + "\xAD" }
	answer := func(text string) string {
		code := i64(len(text)) + "\x10\x00\x24\x00"
		for i := range len(text) {
			code += "\x23\x00" + i64(i) + "\x7C" + wasmtest.I32(int32(text[i])) + "\x10\x01"
		}
		return code + "\x23\x00" + i64(len(text)) + setAndReturn
	}
	return wasmtest.Module{
		Imports: []wasmtest.Import{
			{Module: "extism:host/env", Name: "alloc", Type: wasmtest.I64ToI64},
			{Module: "extism:host/env", Name: "store_u8", Type: "\x60\x02\x7E\x7F\x00"},
			{Module: "extism:host/env", Name: "output_set", Type: wasmtest.FromI64Pair},
		},
		Funcs: []wasmtest.Func{
			{Export: "describe", Type: wasmtest.ToI32, Code: answer(
				`{"operations":[{"name":"count","description":"Counts.","input_schema":{"properties":{"to":{"type":"integer"}}}},{"name":"absent"}]}`)},
			{Export: "count", Type: wasmtest.ToI32, Code: answer("[1,2]")},
		},
		Sections: map[byte]string{6: "\x01\x7E\x01\x42\x00\x0B"},
	}.Bytes()
}

func TestScripts(t *testing.T) {
	params := importingWithoutEtc(build.Params())
	// serve NAME [OPTION]... starts an mcptest HTTP server at $NAME, with its journal in NAME.log.
	// $NAME_PORT is its port.
	params.Cmds["serve"] = func(ts *testscript.TestScript, _ bool, args []string) {
		journal := ts.MkAbs(args[0] + ".log")
		ts.Check(os.WriteFile(journal, nil, 0o600))
		server := httptest.NewServer(mcptest.Handler(append(args[1:], "journal="+journal)))
		ts.Defer(server.Close)
		ts.Setenv(args[0], server.URL)
		ts.Setenv(args[0]+"_PORT", server.URL[strings.LastIndexByte(server.URL, ':')+1:])
	}
	// resave FILE writes a file again as Windows PowerShell would: UTF-16, with CRLF.
	params.Cmds["resave"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), textfile.EncodeLike([]byte("\xFF\xFE"), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))), 0o600))
	}
	// size FILE prints a file's size, for output that is too long to match.
	params.Cmds["size"] = func(ts *testscript.TestScript, _ bool, args []string) {
		fmt.Fprintln(ts.Stdout(), len(ts.ReadFile(args[0])))
	}
	// saved DIR prints the one file in a folder, whose name cannot be known.
	params.Cmds["saved"] = func(ts *testscript.TestScript, _ bool, args []string) {
		entries, err := os.ReadDir(ts.MkAbs(args[0]))
		if ts.Check(err); len(entries) != 1 {
			ts.Fatalf("%s holds %v, want one file", args[0], entries)
		}
		fmt.Fprint(ts.Stdout(), ts.ReadFile(filepath.Join(args[0], entries[0].Name())))
	}
	testscript.Run(t, params)
	t.Run("daemon", func(t *testing.T) {
		harness.Slow(t, "it runs many of the scripts again")
		testscript.Run(t, throughDaemon(params))
	})
}
