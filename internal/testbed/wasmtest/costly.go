package wasmtest

import (
	"slices"
	"strings"
)

// Costly returns, by name, ways to make a valid native guest that strains a
// compiler. Each repeats one construct n times.
func Costly() map[string]func(n int) Module {
	const block, load, brIf, call = "\x02\x40", "\x28\x02\x00", get + "\x0D\x00", get + "\x10\x00"
	repeat := strings.Repeat
	each := func(n int, code func(i int) string) string {
		var all strings.Builder
		for i := range n {
			all.WriteString(code(i))
		}
		return all.String()
	}
	guest := func(locals int, code string, more ...Func) Module {
		return Module{Pages: 1, Funcs: append([]Func{{Export: "handle", Type: FromI32, Locals: locals, Code: code}}, more...)}
	}
	with := func(m Module, sections map[byte]string) Module {
		m.Sections = sections
		return m
	}
	repeated := func(code string) func(int) Module {
		return func(n int) Module { return guest(0, repeat(code, n)) }
	}
	chained := func(code string) func(int) Module {
		return func(n int) Module { return guest(0, get+get+repeat(code, n)+store) }
	}
	setLocals := func(n int) string { return each(n, func(i int) string { return "\x3F\x00\x21" + Uint(1+i) }) }
	useLocals := func(n int) string { return each(n, func(i int) string { return get + "\x20" + Uint(1+i) + store }) }
	differing := func(n int) string {
		return block + each(n, func(i int) string { return brIf + "\x3F\x00\x21" + Uint(1+i) }) + end + useLocals(n)
	}
	globals := func(n int) string { return List(slices.Repeat([]string{"\x7F\x01" + I32(0) + end}, n)...) }
	values := Uint(1000) + repeat("\x7F", 1000)

	return map[string]func(int) Module{
		"arithmetic":  chained(get + "\x6C"),
		"comparisons": chained("\x45"),
		"sizes":       chained("\x3F\x00\x73"),
		"divisions":   chained(get + "\x6D"),
		"conversions": chained("\xB3\xA9"),
		"loads":       chained(load),
		"vectors":     chained("\xFD\x11\xFD\xF9\x01\xFD\x62\xFD\x1B\x00"),
		"calls":       repeated(call),
		"fills":       repeated(get + get + I32(8) + "\xFC\x0B\x00"),
		"blocks":      repeated(block + brIf + end),
		"ifs":         repeated(get + "\x04\x40" + call + end),
		"loops":       repeated("\x03\x40" + brIf + end),
		"indirect calls": func(n int) Module {
			return with(repeated(get+get+"\x11\x00\x00")(n), map[byte]string{4: "\x01\x70\x00\x01"})
		},
		"branches":      func(n int) Module { return guest(0, block+repeat(brIf, n)+end) },
		"nested blocks": func(n int) Module { return guest(0, repeat(block, n)+repeat(brIf+end, n)) },
		"nested loops":  func(n int) Module { return guest(0, repeat("\x03\x40", n)+repeat(brIf+end, n)) },
		"a wide table":  func(n int) Module { return guest(0, block+get+"\x0E"+Uint(n)+repeat("\x00", n+1)+end) },
		"loads between branches": func(n int) Module {
			return guest(0, block+repeat(get+load+"\x22\x00\x0D\x00", n)+end)
		},
		"locals across branches": func(n int) Module {
			return guest(n, setLocals(n)+repeat(block+brIf+end, n)+useLocals(n))
		},
		"locals that differ by branch": func(n int) Module { return guest(n, differing(n)) },
		"functions full of such locals": func(n int) Module {
			return guest(0, "", slices.Repeat([]Func{{Type: FromI32, Locals: 60, Code: differing(60)}}, n)...)
		},
		"locals in nested loops": func(n int) Module {
			return guest(n, repeat("\x03\x40", n)+useLocals(n)+setLocals(n/2)+repeat(brIf+end, n))
		},
		"operands across branches": func(n int) Module {
			return guest(0, repeat("\x3F\x00", 2*n)+repeat(block+brIf+end, n)+repeat(store, n))
		},
		"operands across calls": func(n int) Module { return guest(0, repeat("\x3F\x00", 2*n)+repeat(call, n)+repeat(store, n)) },
		"globals across calls":  func(n int) Module { return with(repeated(call)(n), map[byte]string{6: globals(1000)}) },
		"wide calls": func(n int) Module {
			return guest(0, repeat(get, 1000)+repeat("\x10\x01", n)+repeat(drop, 1000), Func{Type: "\x60" + values + values, Code: "\x00"})
		},
		"wide types": func(n int) Module {
			return guest(0, "", slices.Repeat([]Func{{Type: "\x60" + values + values, Code: "\x00"}}, n)...)
		},
		"functions": func(n int) Module {
			return Module{Pages: 1, Sections: map[byte]string{
				1: List(FromI32), 3: Uint(n) + repeat("\x00", n), 10: Uint(n) + repeat("\x02\x00"+end, n),
			}, Exports: []string{"\x06handle\x00\x00"}}
		},
		"functions with many locals": func(n int) Module {
			return guest(0, "", slices.Repeat([]Func{{Type: Void, Locals: 50_000}}, n)...)
		},
		"functions full of loads": func(n int) Module {
			return guest(0, "", slices.Repeat([]Func{{Type: I32ToI32, Code: get + repeat(load, 200)}}, n)...)
		},
		"table entries": func(n int) Module {
			return with(guest(0, ""), map[byte]string{4: "\x01\x70\x00" + Uint(n), 9: "\x01\x00" + I32(0) + end + Uint(n) + repeat("\x00", n)})
		},
		"data segments": func(n int) Module {
			return with(guest(0, ""), map[byte]string{11: Uint(n) + repeat("\x01\x00", n)})
		},
	}
}
