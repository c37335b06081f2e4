package sandbox

import (
	"context"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// kernelFunctions holds the functions of extism:host/env. An entry with serve replaces
// Extism's function. Extism's versions call the kernel without the run's context, so a
// loop there could not be stopped. They also copy a block before they check its size.
var kernelFunctions = map[string]struct {
	typ   string
	serve hostFunc
}{
	"alloc":            {typ: "(i64) -> (i64)"},
	"error_get":        {typ: "() -> (i64)"},
	"error_set":        {typ: "(i64) -> ()"},
	"free":             {typ: "(i64) -> ()"},
	"http_headers":     {typ: "() -> (i64)"},
	"http_status_code": {typ: "() -> (i32)"},
	"input_length":     {typ: "() -> (i64)"},
	"input_load_u64":   {typ: "(i64) -> (i64)"},
	"input_load_u8":    {typ: "(i64) -> (i32)"},
	"input_offset":     {typ: "() -> (i64)"},
	"input_set":        {typ: "(i64, i64) -> ()"},
	"length":           {typ: "(i64) -> (i64)"},
	"length_unsafe":    {typ: "(i64) -> (i64)"},
	"load_u64":         {typ: "(i64) -> (i64)"},
	"load_u8":          {typ: "(i64) -> (i32)"},
	"memory_bytes":     {typ: "() -> (i64)"},
	"output_length":    {typ: "() -> (i64)"},
	"output_offset":    {typ: "() -> (i64)"},
	"output_set":       {typ: "(i64, i64) -> ()"},
	"store_u64":        {typ: "(i64, i64) -> ()"},
	"store_u8":         {typ: "(i64, i32) -> ()"},

	"config_get":    {"(i64) -> (i64)", getConfig},
	"get_log_level": {"() -> (i32)", answerZero}, // the lowest
	"http_request":  {"(i64, i64) -> (i64)", refuseHTTP},
	"log_trace":     {"(i64) -> ()", extismLog},
	"log_debug":     {"(i64) -> ()", extismLog},
	"log_info":      {"(i64) -> ()", extismLog},
	"log_warn":      {"(i64) -> ()", extismLog},
	"log_error":     {"(i64) -> ()", extismLog},
	"reset":         {"() -> ()", func(context.Context, *run, []uint64) {}}, // it would clear all memory in one step
	"var_get":       {"(i64) -> (i64)", getVariable},
	"var_set":       {"(i64, i64) -> ()", setVariable},
}

// maxVariables bounds the variables of one run, as Extism does.
const maxVariables = bytesize.MiB

func answerZero(_ context.Context, _ *run, stack []uint64) { stack[0] = 0 }

func getConfig(ctx context.Context, r *run, stack []uint64) {
	key, value := r.block(ctx, "config_get", stack[0]), ""
	if r.Config != nil {
		value = r.Config(ctx, string(key[:min(len(key), maxQuoted)])) // no setting has a longer name
	}
	stack[0] = r.newBlock(ctx, []byte(value))
}

func refuseHTTP(_ context.Context, r *run, _ []uint64) {
	r.abort(fault.New(fault.GuestFault, "the integration tried an HTTP request, which is not allowed").
		WithHint("an integration has no network; it reaches servers with call_tool"))
}

func extismLog(ctx context.Context, r *run, stack []uint64) {
	r.print(r.block(ctx, "log", stack[0]))
	r.kernel(ctx, "free", stack[0])
}

func getVariable(ctx context.Context, r *run, stack []uint64) {
	value := r.variables[r.takeBlock(ctx, "var_get", stack[0])]
	stack[0] = r.newBlock(ctx, []byte(value))
}

func setVariable(ctx context.Context, r *run, stack []uint64) {
	const overhead = 64
	name, value := r.takeBlock(ctx, "var_set", stack[0]), r.takeBlock(ctx, "var_set", stack[1])
	if old, set := r.variables[name]; set {
		r.variablesSize -= overhead + len(name) + len(old)
		delete(r.variables, name)
	}
	if value == "" {
		return
	}
	r.variablesSize += overhead + len(name) + len(value)
	if r.variablesSize > int(maxVariables) {
		r.abort(errVariables)
	}
	if r.variables == nil {
		r.variables = map[string]string{}
	}
	r.variables[name] = value
}

var errVariables = fault.New(fault.Limit, "the guest's variables are over their limit of %s", maxVariables).
	WithHint("they last only for one call, so keep the data in the guest's own memory")

// takeBlock returns a block that holds a variable's name or value, and frees it.
func (r *run) takeBlock(ctx context.Context, function string, offset uint64) string {
	block := r.block(ctx, function, offset)
	if len(block) > int(maxVariables) {
		r.abort(errVariables)
	}
	text := string(block)
	r.kernel(ctx, "free", offset)
	return text
}

// kernel calls one of the kernel's functions, and returns its result if it has one.
func (r *run) kernel(ctx context.Context, function string, argument uint64) uint64 {
	module, ok := ctx.Value(extism.PluginCtxKey("extism")).(api.Module)
	if !ok {
		r.abort(fault.New(fault.GuestFault, "the guest used Extism's memory in its start function, before there is any"))
	}
	stack := []uint64{argument}
	if err := module.ExportedFunction(function).CallWithStack(ctx, stack); err != nil {
		abortIfDone(ctx)
		r.abort(fault.New(fault.GuestFault, "the guest has damaged Extism's memory"))
	}
	return stack[0]
}

func (r *run) kernelMemory() memory { return r.memory.memories[0].data }

// block returns a view of a block in the kernel's memory, or ends the run.
func (r *run) block(ctx context.Context, function string, offset uint64) []byte {
	size := r.kernel(ctx, "length", offset)
	block, ok := r.kernelMemory().at(offset, size)
	if !ok {
		r.abort(outOfBounds(function))
	}
	return block
}

// newBlock copies content into the kernel's memory. For none it returns 0.
func (r *run) newBlock(ctx context.Context, content []byte) uint64 {
	if len(content) == 0 {
		return 0
	}
	offset := r.kernel(ctx, "alloc", uint64(len(content)))
	if offset == 0 || r.kernelMemory().put(offset, content) != success {
		panic(errNoMemory)
	}
	return offset
}
