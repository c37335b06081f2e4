package sandbox

import (
	"bytes"
	"context"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/sandbox/meter"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// quickJSModule is where QuickJS imports its hooks from.
const quickJSModule = "env"

const (
	// jsStack is where recursion becomes a RangeError. The module has 1 MiB.
	jsStack = 768 * bytesize.KiB
	// jsMaxStack is maxStack with room for that many of the interpreter's large frames.
	// They take about 18 MiB, and a stack that doubles may have twice that.
	jsMaxStack = 40 * bytesize.MiB
	// jsRoom is free heap that goes into the snapshot. A script that fits in it does not
	// grow the memory, so its instance can go back to the pool.
	jsRoom = 2 * bytesize.MiB
)

// quickJS drives the quickjs-wasi build of QuickJS.
//
// The prelude is evaluated before the snapshot is taken. Its value is a function,
// which is given an object of the host functions, each from a string to a string.
// It returns an object with the functions of [jsHandles].
type quickJS struct {
	prelude   string
	functions []string
	// program, unless nil, is passed to the prelude's function load before the snapshot is taken.
	program []byte
}

// Library is a host function of QuickJS whose reply is JavaScript. It returns the value of that code,
// which stacks then show as a part of the prelude.
const Library = "library"

// With returns a module that shares the machine code of m, which must be QuickJS, and has a snapshot of
// its own. The prelude loads program into that snapshot. The caller must close the module.
func (m *Module) With(program []byte) *Module {
	base := m.engine.(*nativeEngine)
	driver := base.driver.(quickJS)
	driver.program = program
	return &Module{reserve: m.reserve, engine: &nativeEngine{runtime: base.runtime, compiled: base.compiled, facts: base.facts, driver: driver, borrowed: true}}
}

// A jsValue is the address of a value in the guest's memory.
type jsValue = uint64

// jsHandles are the values that outlast a snapshot.
type jsHandles struct {
	start    jsValue // start(input) begins a run
	idle     jsValue // idle() is called when no job is left, and returns false to end the run
	rejected jsValue // rejected(promise, reason) is told of a rejection that has no handler
	handled  jsValue // handled(promise, reason) is told that it has one now
	failed   jsValue // failed(exception) ends the run with an exception that nothing caught

	undefined jsValue
	scratch   uint64 // room for the arguments of a call, or for a string's length
}

const scratchSize = 8

// A jsRun calls QuickJS for one run. Once a call has failed, later calls do nothing.
type jsRun struct {
	*run
	in         *instance
	err        error
	serving    bool
	rejections []rejection
}

// A rejection waits to be reported until the job that caused it has ended.
type rejection struct{ report, promise, reason jsValue }

func checkQuickJS(m *meter.Module) error {
	if isExtism(m) || !slices.ContainsFunc(m.Exports, func(f meter.Func) bool { return f.Name == "qjs_init" }) {
		return fault.New(fault.GuestFault, "the module is not QuickJS")
	}
	return nil
}

// attach readies r for QuickJS, and makes a lack of memory end the run. A script could
// otherwise catch the error, and QuickJS often has no room left in which to describe it.
func attach(r *run, in *instance) *jsRun {
	r.js, r.memory.refused = &jsRun{run: r, in: in}, func() { r.stop(r.outOfMemory()) }
	r.maxStack = jsMaxStack
	return r.js
}

func (q quickJS) setUp(ctx context.Context, r *run, in *instance) error {
	js := attach(r, in)
	js.do(ctx, initialize)
	js.do(ctx, "qjs_init")
	js.do(ctx, "qjs_set_max_stack_size", uint64(jsStack))
	js.do(ctx, "qjs_set_promise_rejection_handler", 1)
	in.js.undefined, in.js.scratch = js.do(ctx, "qjs_get_undefined"), js.do(ctx, "wasm_malloc", scratchSize)

	text := func(s string) uint64 { return js.copyIn(ctx, []byte(s)) }
	host := js.do(ctx, "qjs_new_object")
	for _, name := range q.functions {
		js.do(ctx, "qjs_set_prop_string", host, text(name), js.do(ctx, "qjs_new_host_function", text(name), uint64(len(name)), 1))
	}
	prelude := js.checked(ctx, js.evaluate(ctx, []byte(q.prelude)))
	hooks := js.checked(ctx, js.apply(ctx, prelude, host))
	hook := func(name string) jsValue { return js.do(ctx, "qjs_get_prop_string", hooks, text(name)) }
	in.js.start, in.js.idle, in.js.failed = hook("start"), hook("idle"), hook("failed")
	in.js.rejected, in.js.handled = hook("rejected"), hook("handled")
	if q.program != nil {
		js.consume(ctx, hook("load"), js.newString(ctx, q.program))
	}

	js.do(ctx, "qjs_run_gc") // or each run might start with a collection
	js.do(ctx, "wasm_free", js.do(ctx, "wasm_malloc", uint64(jsRoom)))
	return js.err
}

func (quickJS) enter(ctx context.Context, r *run, in *instance) error {
	js := attach(r, in)
	js.consume(ctx, in.js.start, js.newString(ctx, r.Input))
	for more := true; more && js.err == nil; {
		switch {
		case len(js.rejections) > 0:
			first := js.rejections[0]
			js.rejections = js.rejections[1:]
			js.consume(ctx, first.report, first.promise, first.reason)
		case js.do(ctx, "qjs_is_job_pending") == 0:
			more = js.consume(ctx, in.js.idle)
		case int32(js.do(ctx, "qjs_execute_pending_job")) < 0:
			js.fail(ctx)
		}
	}
	return js.err
}

// do calls an export whose parameters and result, if it has one, are 32-bit integers.
func (js *jsRun) do(ctx context.Context, export string, args ...uint64) uint64 {
	if js.err != nil {
		return 0
	}
	var stack [4]uint64
	copy(stack[:], args)
	js.err = js.in.export(export).CallWithStack(ctx, stack[:])
	if js.err == nil {
		js.err = ctx.Err() // it may have been refused memory
	}
	if js.err != nil {
		return 0
	}
	return uint64(uint32(stack[0]))
}

func (js *jsRun) put(ptr uint64, content []byte) {
	if js.err == nil && (ptr == 0 || js.guestMemory().put(ptr, content) != success) {
		js.err = errNoMemory
	}
}

// copyIn returns the address of a copy of text, which ends in a zero.
func (js *jsRun) copyIn(ctx context.Context, text []byte) uint64 {
	ptr := js.do(ctx, "wasm_malloc", uint64(len(text))+1)
	js.put(ptr, text)
	js.put(ptr+uint64(len(text)), []byte{0})
	return ptr
}

func (js *jsRun) newString(ctx context.Context, text []byte) jsValue {
	ptr := js.copyIn(ctx, text)
	defer js.do(ctx, "wasm_free", ptr)
	return js.do(ctx, "qjs_new_string", ptr, uint64(len(text)))
}

// evaluate returns the value of the host's own code, which must call no host function.
func (js *jsRun) evaluate(ctx context.Context, code []byte) jsValue {
	text, name := js.copyIn(ctx, code), js.copyIn(ctx, []byte("prelude"))
	defer js.do(ctx, "wasm_free", text)
	defer js.do(ctx, "wasm_free", name)
	return js.do(ctx, "qjs_eval", text, uint64(len(code)), name, 0)
}

// withText passes use a view of a value as a string.
func (js *jsRun) withText(ctx context.Context, value jsValue, use func([]byte)) {
	ptr := js.do(ctx, "qjs_get_string_len", value, js.in.js.scratch)
	size, _ := js.guestMemory().at(js.in.js.scratch, 4) // it was allocated
	if text, ok := js.guestMemory().at(ptr, uint64(little.Uint32(size))); ok && ptr != 0 {
		use(text)
		js.do(ctx, "qjs_free_cstring", ptr)
	} else if js.err == nil {
		js.err = fault.New(fault.GuestFault, "%s gave a value that cannot be read", js.Subject)
	}
}

// checked fails if value stands for an exception. It is only for setting up: to
// describe a script's exception is to run its code. See [jsRun.serve].
func (js *jsRun) checked(ctx context.Context, value jsValue) jsValue {
	if js.do(ctx, "qjs_is_exception", value) != 0 {
		js.withText(ctx, js.do(ctx, "qjs_get_exception"), func(text []byte) {
			js.err = fault.New(fault.GuestFault, "the prelude failed: %s", firstLine(string(text)))
		})
	}
	return value
}

// fail ends the run with the pending exception. Even a correct prelude lets an
// exception out, since this build of QuickJS lets no code catch an InternalError.
func (js *jsRun) fail(ctx context.Context) {
	js.apply(ctx, js.in.js.failed, js.do(ctx, "qjs_get_exception"))
	if js.err == nil {
		js.err = fault.New(fault.GuestFault, "%s broke its environment", js.Subject)
	}
}

// apply calls a function with one or two arguments, or none.
func (js *jsRun) apply(ctx context.Context, function jsValue, args ...jsValue) jsValue {
	list := make([]byte, 0, scratchSize)
	for _, arg := range args {
		list = little.AppendUint32(list, uint32(arg))
	}
	js.put(js.in.js.scratch, list)
	return js.do(ctx, "qjs_call", function, js.in.js.undefined, uint64(len(args)), js.in.js.scratch)
}

// consume is apply that frees the arguments, and reports whether the result is truthy.
func (js *jsRun) consume(ctx context.Context, function jsValue, args ...jsValue) bool {
	result := js.apply(ctx, function, args...)
	if js.do(ctx, "qjs_is_exception", result) != 0 {
		js.fail(ctx)
	}
	truthy := js.do(ctx, "qjs_get_bool", result) != 0
	for _, value := range append(args, result) {
		js.do(ctx, "qjs_free_value", value)
	}
	return truthy
}

// quickJSFunction serves one of the hooks that QuickJS imports.
func quickJSFunction(name string) hostFunc {
	switch name {
	case "host_call":
		return func(ctx context.Context, r *run, stack []uint64) {
			stack[0] = r.js.serve(ctx, string(r.view(name, stack[0], uint64(uint32(stack[1])))), uint32(stack[3]), stack[4])
		}
	case "host_promise_rejection":
		return func(_ context.Context, r *run, stack []uint64) {
			report := r.js.in.js.rejected
			if uint32(stack[2]) != 0 {
				report = r.js.in.js.handled
			}
			r.js.rejections = append(r.js.rejections, rejection{report, uint64(uint32(stack[0])), uint64(uint32(stack[1]))})
		}
	}
	// So the time zone is UTC, and no module is ever found.
	return func(_ context.Context, _ *run, stack []uint64) { stack[0] = 0 }
}

// serve runs a host function. It takes only a string, since converting anything
// else would run JavaScript, which might come here again. An export that wazero
// enters twice writes over its own stack.
func (js *jsRun) serve(ctx context.Context, function string, argc uint32, argv uint64) jsValue {
	var request jsValue
	if argc == 1 {
		request = uint64(little.Uint32(js.view(function, argv, 4)))
	}
	if request == 0 || js.serving || js.do(ctx, "qjs_is_string", request) == 0 {
		js.abort(fault.New(fault.GuestFault, "%s misused %.64s", js.Subject, function))
	}
	js.serving = true
	var reply []byte
	js.withText(ctx, request, func(text []byte) {
		js.checkMessage(uint64(len(text)))
		reply = bytes.Join(js.call(ctx, function, text), nil)
	})
	var value jsValue
	if function == Library {
		value = js.evaluate(ctx, reply)
	} else {
		value = js.newString(ctx, reply)
	}
	js.serving = false
	if js.err != nil {
		panic(js.err)
	}
	return value
}
