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
	start       = "_start"

	goBuild = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"
)

// isExtism reports whether a module is to be run on Extism. A plugin that has no input and no
// output need not import anything of Extism's.
func isExtism(m *meter.Module) bool {
	importsFrom := func(modules ...string) bool {
		return slices.ContainsFunc(m.Imports, func(f meter.Func) bool { return slices.Contains(modules, f.Module) })
	}
	if importsFrom(extismKernel, extismUser) {
		return true
	}
	return !importsFrom(nativeModule, quickJSModule) && !exports(m, handle) && len(extismEntries(m)) > 0
}

func exports(m *meter.Module, name string) bool {
	return slices.ContainsFunc(m.Exports, func(f meter.Func) bool { return f.Name == name })
}

// toolchainPrefixes start the names of the exports that compilers and their runtimes add for themselves.
var toolchainPrefixes = []string{"__", "asyncify_", "emscripten_", "_emscripten_", "cabi_", "hs_", "mono_", "wizer.", "wizer-"}

// extismEntries returns the functions that a plugin's author meant to be called. Many libraries
// export _start too, so it counts only if the author exported nothing else.
func extismEntries(m *meter.Module) (names []string) {
	toolchains := []string{initialize, start, "stackSave", "go_scheduler"}
	if exports(m, "go_scheduler") {
		toolchains = append(toolchains, "resume")
	}
	isLibrary := false
	for _, f := range m.Exports {
		switch {
		case slices.Contains(toolchains, f.Name):
		case slices.ContainsFunc(toolchainPrefixes, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) }):
		case isEntry(f):
			names = append(names, f.Name)
		case !slices.Contains([]string{"main", "malloc", "calloc", "realloc", "free", "stackAlloc", "stackRestore"}, f.Name): // programs export these too
			isLibrary = true
		}
	}
	if names == nil && !isLibrary && slices.ContainsFunc(m.Exports, func(f meter.Func) bool { return f.Name == start && isEntry(f) }) {
		return []string{start}
	}
	return names
}

func isEntry(f meter.Func) bool { return f.Type == "() -> (i32)" || f.Type == "() -> ()" }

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
	types := map[string]string{}
	for _, f := range m.Exports {
		types[f.Name] = f.Type
	}
	switch {
	case types[initialize] != "" && !strings.HasPrefix(types[initialize], "()"):
		return fault.New(fault.GuestFault, "the module exports %s with the type %.64s", initialize, types[initialize]).WithHint("declare it as () -> ()")
	case extism: // it needs no export
	case types[start] != "" && types[initialize] == "":
		return fault.New(fault.GuestFault, "the module was built as a program, and a guest must be a library").
			WithHint("build Go with: %s; C with -mexec-model=reactor; Rust as a cdylib", goBuild)
	case types[handle] != "(i32) -> ()":
		return fault.New(fault.GuestFault, "the module does not export handle(request_len: i32), and is not an Extism module").
			WithHint("in Go, start from mcprt new; in another language, export handle, which reads its request with read_message and answers with output_json")
	case m.Memory != "memory":
		return fault.New(fault.GuestFault, `the module does not export its memory as "memory"`).WithHint("have the linker export it, as with -Wl,--export-memory")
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
	case f.Module == "env" && f.Name == "abort":
		return missing.WithHint("in AssemblyScript, write an abort function of your own, and build with --use abort=FILE/FUNCTION")
	case f.Module == "env" && strings.HasPrefix(f.Name, "extism_"):
		return missing.WithHint("it was built for Extism before 1.0; build it with a current PDK")
	case extism && f.Module != nativeModule && (f.Module != extismUser || !slices.Contains(functions, f.Name)):
		return missing.WithHint("%s", spell.Hint(f.Name, functions,
			"it needs a host function or a second module from the application that it was written for; mcprt offers only "+strings.Join(functions, ", ")))
	case f.Module != hostModule:
		return missing.WithHint("it can import from %s and from WASI preview 1", hostModule)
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
