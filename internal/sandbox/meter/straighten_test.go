package meter

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// goFunction has the shape that Go gives, and starts at the case that its argument
// selects. Each case records in memory that it ran.
func (g generator) goFunction() string {
	cases, outside := 1+g.IntN(12), g.IntN(3)
	table := []string{"\x00"}
	for to := range cases {
		for range g.IntN(3) {
			table = append(table, wasmtest.Uint(to))
		}
	}
	code := arg + "\x21\x01" + strings.Repeat("\x02\x40", outside) + "\x03\x40" + strings.Repeat("\x02\x40", cases) +
		"\x20\x01\x0E" + wasmtest.Uint(len(table)-1) + strings.Join(table, "")
	for open := cases - 1; open >= 0; open-- {
		code += "\x0B" + g.mix() + i32(0) + arg + "\x36\x00\x00"
		for range g.IntN(4) {
			set := i32(g.Int32N(int32(len(table)+2))-1) + "\x21\x01"
			jump := set + "\x0C"
			switch g.IntN(12) {
			case 0, 3: // a call, with the local as scratch
				code += set + "\x20\x01\x10\x02" + arg + "\x6A\x21\x00"
			case 1: // out of a block around the loop, if there is one
				if outside > 0 {
					code += g.coin() + g.coin() + "\x71\x0D" + wasmtest.Uint(open+1+g.IntN(outside))
				}
			case 2:
				code += "\x02\x40" + again + g.coin() + "\x71\x45\x0D\x00\x03\x40" + jump + wasmtest.Uint(open+2) + "\x0B\x0B"
			default:
				code += again + g.coin() + "\x71\x04\x40" + jump + wasmtest.Uint(open+1) + "\x0B"
			}
		}
	}
	return code + strings.Repeat("\x0B", 1+outside) + i32(1)
}

// straightened returns a function's body as it is metered, or nil if that is as it was.
func straightened(body []byte) []byte {
	w := &rewriter{reader: reader{data: body}, globals: maxGlobals}
	for range w.count() {
		w.uint()
		w.valueType()
	}
	if !w.readDispatch(&w.straightener.dispatch) {
		return nil
	}
	return w.straightener.straighten()
}

func bodies(wasm []byte) (all [][]byte) {
	r := reader{data: splitSections(reader{data: wasm[len(header):]})[codeSection]}
	for range r.count() {
		all = append(all, r.bytes(r.uint()))
	}
	return all
}

func TestStraightenedFunctionsComputeTheSame(t *testing.T) {
	for seed := range uint64(500) {
		module := moduleWithF(generator{rand.New(rand.NewPCG(seed, 1))}.goFunction(), nil)
		module.Pages = 1
		wasm := module.Bytes()
		if straightened(bodies(wasm)[0]) == nil {
			t.Fatalf("seed %d was left as it was", seed)
		}
		if got, _ := same(t, wasm, seed%16); !strings.HasPrefix(got, "[") {
			t.Errorf("seed %d: %s", seed, got)
		}
	}
}

func TestEveryWayRoundAStraightenedFunctionIsCharged(t *testing.T) {
	const rounds = 10
	jump := func(to int32, label int) string {
		return "\x04\x40" + i32(to) + "\x21\x01\x0C" + wasmtest.Uint(label) + "\x0B"
	}
	countDown, call := arg+i32(1)+"\x6B\x22\x00", arg+"\x10\x00\x1A"
	// These are the first three of four cases. A jump that is never taken decides which get a loop.
	for name, cases := range map[string][3]string{
		"to a loop's head":      {"", "", countDown + jump(1, 2)},
		"to within a loop":      {"", "", i32(0) + jump(0, 2) + call + countDown + jump(1, 2)},
		"into another loop":     {"", i32(0) + jump(0, 3), countDown + jump(1, 2)},
		"round a call, in none": {"", call, countDown + jump(1, 2)},
	} {
		wasm := withF("\x03\x40"+strings.Repeat("\x02\x40", 4)+"\x20\x01\x0E\x03\x00\x01\x02\x03\x0B"+strings.Join(cases[:], "\x0B")+"\x0B\x0B"+i32(1), nil)
		if straightened(bodies(wasm)[0]) == nil {
			t.Fatalf("%s: it was left as it was", name)
		}
		if got, ticks := same(t, wasm, rounds*Refill); !strings.HasPrefix(got, "[1]") || ticks < rounds {
			t.Errorf("%s: got %s after %d ticks", name, got, ticks)
		}
	}
}

func TestOnlyGosShapeIsStraightened(t *testing.T) {
	function := func(table, last string) []byte {
		return bodies(withF("\x03\x40\x02\x40\x02\x40\x20\x01\x0E\x01"+table+"\x0B"+last+"\x0B\x0B"+i32(1), nil))[0]
	}
	const sorted = "\x00\x01"
	jump := i32(0) + "\x21\x01\x0C\x01"
	if straightened(function(sorted, jump)) == nil {
		t.Fatal("the shape itself was left as it was")
	}
	for name, body := range map[string][]byte{
		"a table that starts late":  function("\x01\x01", jump),
		"a table that goes round":   function("\x00\x02", jump),
		"a case reads the local":    function(sorted, "\x20\x01\x1A"+jump),
		"it may not have set it":    function(sorted, arg+"\x04\x40"+arg+"\x21\x01\x0B\x20\x01\x1A"+jump),
		"another arm has set it":    function(sorted, arg+"\x04\x40"+arg+"\x21\x01\x05\x20\x01\x1A\x0B"+jump),
		"a jump to a computed case": function(sorted, arg+"\x21\x01\x0C\x01"),
		"a jump that sets another":  function(sorted, i32(0)+"\x21\x02\x0C\x01"),
		"a branch to a case":        function(sorted, "\x0C\x00"),
		"a second table":            function(sorted, arg+"\x0E\x00\x01"),
		"a long function":           function(sorted, strings.Repeat("\x01", maxDispatch)+jump),
	} {
		if straightened(body) != nil {
			t.Errorf("%s was straightened", name)
		}
	}
}

// A Go release that changed the shape would make every Go guest slower, and break nothing.
func TestGoStillGivesThatShape(t *testing.T) {
	start, dispatches := regexp.MustCompile(`\x03\x40(\x02\x40)+\x20\x00\x0E`), 0
	for i, body := range bodies(integrations.Operations()) {
		if start.Match(body) {
			if dispatches++; straightened(body) == nil {
				t.Errorf("function %d was left as it was", i)
			}
		}
	}
	if dispatches < 500 {
		t.Errorf("only %d functions dispatch", dispatches)
	}
}
