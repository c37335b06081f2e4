package wasmtest

import (
	"encoding/binary"
	"strings"
)

// A Misdeed is something that a guest does without end.
type Misdeed struct {
	Name string
	// EndsItself is the part of the message for one that meets another limit before
	// that of its time, or "".
	EndsItself string
	// OnlyExtism is true if a native guest has no way to do it.
	OnlyExtism bool

	code func(g guest) string
}

// A Place is where in a guest a misdeed is done.
type Place int

// The places. A guest that does it InCall has the operation "op".
const (
	InCall Place = iota
	InDescribe
	InInitialize
	InStart
)

// The functions of a hostile guest.
const (
	log = iota
	outputJSON
	outputNote
	callTool
	start
	randomGet
	fdWrite
	pollOneoff
	alloc // this and the next two do nothing in a native guest
	storeU64
	varSet
	recurse // (depth)
	descend // (depth), and then touch a page for each on the way back
	misdeed
)

const (
	drop, get, end, fill = "\x1A", "\x20\x00", "\x0B", "\xFC\x0B\x00"
	add, sub, multiply   = "\x6A", "\x6B", "\x6C"
	store                = "\x36\x02\x00"
	page                 = 1 << 16

	manifest = `{"operations":[{"name":"op"}]}`
	request  = `{"server":"none","tool":"t","arguments":{"a":"`
	// Where a hostile guest's data is, after the manifest.
	sleepAt, requestAt = 64, 128
)

func call(function int) string   { return "\x10" + Uint(function) }
func forever(code string) string { return "\x03\x40" + code + "\x0C\x00" + end }

// A guest is one kind of guest, that may use size bytes for its misdeed.
type guest struct {
	extism bool
	size   int32
}

// grown starts by taking the memory.
func (g guest) grown(code string) string { return I32(g.size/page) + "\x40\x00" + drop + code }

// flood sends a message of mostly zeros to a host function for ever.
func (g guest) flood(function int, size int32) string {
	if g.extism {
		return I64(size) + call(alloc) + "\x24\x00" + forever("\x23\x00"+call(function)+drop)
	}
	return g.grown(forever(I32(0) + I32(size) + call(function) + drop))
}

// largeRequest floods a function with a valid request, where the guest can.
func (g guest) largeRequest(function int, size int32) string {
	const closing = '"' | '}'<<8 | '}'<<16 | ' '<<24
	from := requestAt + int32(len(request))
	if g.extism {
		return g.flood(function, size)
	}
	return g.grown(I32(from) + I32('x') + I32(size) + fill + I32(requestAt+size-4) + I32(closing) + store +
		forever(I32(requestAt)+I32(size)+call(function)+drop))
}

// Misdeeds returns every way that we know to keep a guest busy, or to take memory.
func Misdeeds() []Misdeed {
	touch := get + I32(4096) + add + "\x22\x00" + get + store
	return []Misdeed{
		{Name: "a loop", code: func(guest) string { return forever("") }},
		{Name: "recursion without a loop", code: func(guest) string { return I32(100) + call(recurse) }},
		{Name: "endless recursion", EndsItself: "stack overflowed", code: func(guest) string { return I32(-1) + call(recurse) }},
		{Name: "unwinding a deep stack", code: func(g guest) string { return g.grown(forever(I32(min(g.size/4096, 40_000)) + call(descend))) }},
		{Name: "page faults", code: func(g guest) string {
			return g.grown("\x03\x40" + strings.Repeat(touch, 256) + get + I32(g.size-257*4096) + "\x49\x0D\x00" + end + forever(""))
		}},
		{Name: "filling memory", code: func(g guest) string { return g.grown(forever(I32(0) + I32(1) + I32(g.size) + fill)) }},
		{Name: "copying memory", code: func(g guest) string { return g.grown(forever(I32(1) + I32(0) + I32(g.size) + "\xFC\x0A\x00\x00")) }},
		{Name: "growing memory", code: func(guest) string { return forever(I32(1) + "\x40\x00" + drop) }},
		{Name: "growing a table", code: func(guest) string {
			grow := func(n int32) string { return "\xD0\x70" + I32(n) + "\xFC\x0F\x00" + drop }
			return forever(grow(100_000_000) + grow(1000) + I32(0) + "\xD0\x70\xFC\x10\x00\xFC\x11\x00")
		}},
		{Name: "making references", code: func(guest) string { return forever(I32(0) + "\xD2" + Uint(misdeed) + "\x26\x00") }},
		{Name: "sleep", code: func(guest) string {
			return forever(I32(sleepAt) + I32(1024) + I32(1) + I32(2048) + call(pollOneoff) + drop)
		}},
		{Name: "randomness", code: func(g guest) string { return g.grown(forever(I32(0) + I32(g.size) + call(randomGet) + drop)) }},
		{Name: "printing", code: func(g guest) string {
			return g.grown(I32(1028) + I32(g.size) + store + forever(I32(1)+I32(1024)+I32(1024)+I32(0)+call(fdWrite)+drop))
		}},
		{Name: "logging", code: func(g guest) string { return g.flood(log, min(g.size, 32<<20)) }},
		{Name: "output", code: func(g guest) string { return g.flood(outputJSON, min(g.size, 32<<20)) }},
		{Name: "notes", EndsItself: "the integration's ", code: func(g guest) string { return g.flood(outputNote, 1) }},
		{Name: "small requests", code: func(g guest) string { return g.largeRequest(callTool, 100) }},
		{Name: "large requests", code: func(g guest) string { return g.largeRequest(start, min(g.size/4, 32<<20)) }},
		{Name: "a long name in a request", code: func(g guest) string {
			const ending = '"' | ':'<<8 | '0'<<16 | '}'<<24
			if size := min(g.size/4, 32<<20); !g.extism {
				return g.grown(I32(0) + I32('\\') + I32(size) + fill + I32(0) + I32('{'|'"'<<8|'a'<<16|'a'<<24) + store + I32(size-4) + I32(ending) + store +
					forever(I32(0)+I32(size)+call(callTool)+drop))
			}
			return forever("")
		}},
		{Name: "a loop in the kernel", OnlyExtism: true, code: func(guest) string {
			// The first block's size becomes minus that of its header, so the next is itself.
			return I64(8) + call(alloc) + I64(-8) + "\x7C" + I64(-12) + call(storeU64) + forever(I64(8)+call(alloc)+I64(0)+call(varSet))
		}},
	}
}

// Guest returns a module that does the misdeed, within the given memory limit.
func (m Misdeed) Guest(extism bool, place Place, memoryLimit int32) []byte {
	const wasi, kernel = "wasi_snapshot_preview1", "extism:host/env"
	const fourToI32 = "\x60\x04\x7F\x7F\x7F\x7F\x01\x7F"
	host, hostType := "mcprt.v1", PairToI32
	if extism {
		host, hostType = "extism:host/user", I64ToI64
	}
	module := Module{Pages: 1, Exports: []string{"\x07misdeed\x00" + Uint(misdeed)}, Sections: map[byte]string{
		4: "\x01\x70\x00\x01", 6: "\x01\x7E\x01" + I64(0) + end,
	}}
	for _, name := range []string{"log", "output_json", "output_note", "call_tool", "start"} {
		module.Imports = append(module.Imports, Import{host, name, hostType})
	}
	module.Imports = append(module.Imports, Import{wasi, "random_get", PairToI32}, Import{wasi, "fd_write", fourToI32}, Import{wasi, "poll_oneoff", fourToI32})
	for _, f := range []Import{{kernel, "alloc", I64ToI64}, {kernel, "store_u64", FromI64Pair}, {kernel, "var_set", FromI64Pair}} {
		if extism {
			module.Imports = append(module.Imports, f)
		} else {
			module.Funcs = append(module.Funcs, Func{Type: f.Type, Code: "\x00"})
		}
	}

	data := make([]byte, requestAt)
	copy(data, manifest)
	binary.LittleEndian.PutUint64(data[sleepAt+24:], 3600e9)
	module.Data = string(data) + request
	deeper := func(function int) string { return get + I32(1) + sub + call(function) }
	module.Funcs = append(module.Funcs,
		Func{Type: FromI32, Code: get + "\x04\x40" + deeper(recurse) + deeper(recurse) + end},
		Func{Type: FromI32, Code: get + "\x04\x40" + deeper(descend) + end + get + I32(4096) + multiply + get + store},
		Func{Type: Void, Locals: 1, Code: m.code(guest{extism, memoryLimit - 2<<20})})

	return place.into(module, extism).Bytes()
}

func (p Place) into(module Module, extism bool) Module {
	do := call(misdeed)
	switch p {
	case InStart:
		module.Sections[8] = Uint(misdeed)
	case InInitialize:
		module.Funcs = append(module.Funcs, Func{Export: "_initialize", Type: Void, Code: do})
	}
	entry := Func{Export: "handle", Type: FromI32, Code: do}
	if extism {
		if entry = (Func{Export: "op", Type: ToI32, Code: do + I32(0)}); p == InDescribe {
			entry.Export = "describe"
		}
	} else if p == InCall { // a request to describe is the shorter
		entry.Code = get + I32(50) + "\x49\x04\x40" + I32(0) + I32(int32(len(manifest))) + call(outputJSON) + drop + "\x0F" + end + do
	}
	module.Funcs = append(module.Funcs, entry)
	return module
}
