package sandbox

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// The names of the guest ABI, which docs/guest-abi.md specifies.
const (
	nativeModule = "mcprt.v1"
	extismKernel = "extism:host/env"
	extismUser   = "extism:host/user"

	readMessage = "read_message"
	handle      = "handle"
	initialize  = "_initialize"

	goBuild = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"
)

func isExtism(m *meter.Module) bool {
	return slices.ContainsFunc(m.Imports, func(f meter.Func) bool { return f.Module == extismKernel || f.Module == extismUser })
}

// extismEntries leaves out the exports that toolchains add for themselves.
func extismEntries(m *meter.Module) []string {
	var names []string
	for _, f := range m.Exports {
		if f.Type == "() -> (i32)" && !strings.HasPrefix(f.Name, "__") && f.Name != initialize && f.Name != "_start" {
			names = append(names, f.Name)
		}
	}
	return names
}

// checkABI turns the mistakes that people make in building a guest into errors
// that name the fix, before any time is spent on compiling it.
func checkABI(m *meter.Module, opts Options) error {
	if opts.Prelude != "" {
		return checkQuickJS(m)
	}
	extism := isExtism(m)
	for _, f := range m.Imports {
		if err := checkImport(f, extism, opts.Functions); err != nil {
			return err
		}
	}
	exports := map[string]string{}
	for _, f := range m.Exports {
		exports[f.Name] = f.Type
	}
	switch {
	case exports[initialize] != "" && !strings.HasPrefix(exports[initialize], "()"):
		return fault.New(fault.GuestFault, "the module exports %s with the type %.64s", initialize, exports[initialize]).WithHint("declare it as () -> ()")
	case extism: // it needs no export
	case exports["_start"] != "" && exports[initialize] == "":
		return fault.New(fault.GuestFault, "the module was built as a program, and a guest must be a library").
			WithHint("build Go with: %s; C with -mexec-model=reactor; Rust as a cdylib", goBuild)
	case exports[handle] != "(i32) -> ()":
		return fault.New(fault.GuestFault, "the module does not export handle(request_len: i32), and is not an Extism module").
			WithHint("in Go, import the guest SDK; for other languages, see docs/guest-abi.md")
	case m.Memory != "memory":
		return fault.New(fault.GuestFault, `the module does not export its memory as "memory"`).WithHint("see docs/guest-abi.md")
	}
	return nil
}

func checkImport(f meter.Func, extism bool, functions []string) error {
	const newerHost = "it may need a newer mcprt"
	hostModule, want := nativeModule, "(i32, i32) -> (i32)"
	if extism {
		hostModule, want = extismUser, "(i64) -> (i64)"
	}
	missing := fault.New(fault.GuestFault, "the module imports %.64q from %.64q, which the host does not offer", f.Name, f.Module)
	switch {
	case f.Module == wasiModule:
		want = wasiType(f.Name, f.Type)
		if want == "" {
			return missing.WithHint("it is not part of WASI preview 1")
		}
	case f.Module == extismKernel:
		want = kernelFunctions[f.Name].typ
		if want == "" {
			return missing.WithHint("%s", spell.Hint(f.Name, slices.Sorted(maps.Keys(kernelFunctions)), newerHost))
		}
	case f.Module == "gojs":
		return missing.WithHint("it was built for a browser; build it with: %s", goBuild)
	case f.Module != hostModule:
		return missing.WithHint("it can import from %s and from WASI preview 1; see docs/guest-abi.md", hostModule)
	case !extism && f.Name == readMessage:
		want = "(i32) -> ()"
	case !slices.Contains(functions, f.Name):
		return missing.WithHint("%s", spell.Hint(f.Name, functions, newerHost))
	}
	if f.Type != want {
		return fault.New(fault.GuestFault, "the module imports %s with the type %.64s", f.Name, f.Type).WithHint("declare it as %s", want)
	}
	return nil
}
