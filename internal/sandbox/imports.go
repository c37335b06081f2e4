package sandbox

import (
	"context"
	"strings"

	"github.com/tetratelabs/wazero/api"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
)

// The modules that imports are redirected to, away from those that Extism provides.
const (
	ownWASI   = "mcprt.wasi"
	ownKernel = "mcprt.extism"
)

func redirect(f meter.Func) string {
	switch {
	case f.Module == wasiModule:
		return ownWASI
	case f.Module == extismKernel && kernelFunctions[f.Name].serve != nil:
		return ownKernel
	}
	return f.Module
}

// A hostFunc serves an import. It finds its arguments in stack, and leaves its
// result there. It may not keep any view of a guest's memory.
type hostFunc func(ctx context.Context, r *run, stack []uint64)

// A hostFunction is a hostFunc as it is offered to one module.
type hostFunction struct {
	module, name    string
	params, results []api.ValueType
	serve           hostFunc
}

// Call implements [api.GoFunction]. A run that has been stopped ends at its next
// host call, and each of those does a bounded amount of work.
func (f hostFunction) Call(ctx context.Context, stack []uint64) {
	r := ctx.Value(runKey{}).(*run)
	r.clock.Yield()
	abortIfDone(ctx)
	f.serve(ctx, r, stack)
}

// hostFunctions returns what a module imports, which [checkABI] has accepted.
func hostFunctions(m *meter.Module) []hostFunction {
	all := []hostFunction{{meter.TickModule, meter.TickName, nil, []api.ValueType{api.ValueTypeI32}, tick}}
	for _, imported := range m.Imports {
		params, results, _ := strings.Cut(imported.Type, "->")
		f := hostFunction{module: redirect(imported), name: imported.Name, params: valueTypes(params), results: valueTypes(results)}
		switch f.module {
		case nativeModule:
			f.serve = nativeFunction(f.name)
		case extismUser:
			f.serve = extismFunction(f.name)
		case quickJSModule:
			f.serve = quickJSFunction(f.name)
		case ownWASI:
			f.serve = wasiFunction(f.name)
		case ownKernel:
			f.serve = kernelFunctions[f.name].serve
		default:
			continue
		}
		all = append(all, f)
	}
	return all
}

// valueTypes reads a list of integer types, such as "(i32, i64)".
func valueTypes(list string) []api.ValueType {
	var types []api.ValueType
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("(, )", r) }) {
		if name == "i64" {
			types = append(types, api.ValueTypeI64)
		} else {
			types = append(types, api.ValueTypeI32)
		}
	}
	return types
}

func tick(ctx context.Context, r *run, stack []uint64) {
	size, err := stackSize(ctx)
	if err != nil {
		r.abort(err)
	}
	r.stack = max(r.stack, size)
	if size > r.maxStack {
		r.abort(fault.New(fault.Limit, "%s's stack overflowed its limit of %s", r.Subject, r.maxStack).WithHint("look for endless recursion in it"))
	}
	stack[0] = meter.Refill
}
