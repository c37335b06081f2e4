package syntax

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

var repeat = strings.Repeat

func nest(open, inner, shut string) func(int) string {
	return func(n int) string { return repeat(open, n) + inner + repeat(shut, n) }
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// hostile holds texts whose cost to esbuild grows faster than n.
var hostile = map[string]func(n int) string{
	"parentheses":      nest("(", "1", ")"),
	"blocks":           nest("{", "", "}"),
	"templates":        nest("`${", "1", "}`"),
	"functions":        nest("function f(){", "", "}"),
	"classes":          nest("class A{static{", "", "}}"),
	"namespaces":       nest("namespace A{export ", "const a=1", "}"),
	"dotted namespace": func(n int) string { return "namespace " + repeat("A.", n) + "A{export const a=1}" },
	"negations":        nest("!", "a", ""),
	"assignments":      nest("a=", "a", ""),
	"arrows":           nest("a=>", "a", ""),
	"members":          nest("", "a", ".a"),
	"calls":            nest("", "a", "()"),
	"commas":           nest("", "a", ",a"),
	"bare commas":      nest("", "[]", ",[]"),
	"far returns":      func(n int) string { return repeat("return;", n) + repeat(" ", 8*n) + "export{}" },
	"repeated flags":   func(n int) string { return "/a/" + repeat("g", 2*n) },
	"labels":           func(n int) string { return numbered("a%[1]d:", n) + "a" },
	"else":             nest("if(a)a,a;else ", "a", ""),
	"ifs":              nest("if(a)\n", "a", ""),
	"tall brackets":    func(n int) string { return nest("(", "a", repeat(".a", 900)+")")(n) },
	"hidden by quotes": nest(`(")",`, "1", ")"),
	"hidden by a slash": func(n int) string {
		return "a++ /" + nest("(", "1", ")")(n) + "/ 1"
	},
	"hidden by a regexp":  func(n int) string { return "let a: T\n/`/;" + nest("(", "1", ")")(n) + "//`" },
	"hidden by a comment": func(n int) string { return "a <!-- `\n" + nest("(", "1", ")")(n) + "//`" },
	"slashes":             nest("a()/(1/", "1", ")"),
	"comparisons":         nest("a<", "a", ""),
	"type arguments":      nest("a<a,", "a", ""),
	"casts":               nest("<a>", "a", ""),
	"function types":      func(n int) string { return "let a:" + nest("(a:", "a", ")=>a")(n) },
	"arrows in ternaries": nest("a?(b):c=>", "d", ""),
	"the same, bracketed": nest("a?(b):c<d,e>=>(", "d", "):e"),
	"infer":               func(n int) string { return "type A=" + nest("[infer U extends ", "a", "?1:2]")(n) },
	"doubling enum":       func(n int) string { return `enum E{a0="ab",` + numbered("a%[2]d=a%[1]d+a%[1]d,", n) + "}" },
	"doubling enums":      func(n int) string { return `enum E0{a="ab"}` + numbered("enum E%[2]d{a=`${E%[1]d.a}${E%[1]d.a}`}", n) },
	"inlined enum":        func(n int) string { return `enum E{a="` + repeat("a", 8*n) + `"}` + repeat("E.a;", n) },
	"joined enum":         func(n int) string { return `enum E{a="` + repeat("a", 64*n) + `"}` + repeat("E.a+", n) + "1" },
	"long enum name":      func(n int) string { return "enum " + repeat("E", 8*n) + "{" + numbered("a%[1]d,", n) + "}" },
	"joined strings":      func(n int) string { return `"` + repeat("a", 200_000) + `"` + repeat(`+"a"`, n) },
	"hoisting": func(n int) string {
		return repeat("for(;;)", 100) + nest("{", "var "+numbered("a%[1]d,", n)+"a", "}")(50)
	},
	"numbered names":  func(n int) string { return "let a" + numbered(",a%[2]d", n) + ";" + repeat("{let a}", n) },
	"shadowed names":  nest("for(let a;;)", "a", ""),
	"far notes":       func(n int) string { return "let a;" + repeat("\n", 8*n) + "let " + repeat("a,", n) + "a" },
	"far strict mode": func(n int) string { return repeat("01;", n) + repeat(" ", 8*n) + "export{}" },
	"long line":       func(n int) string { return "let a;" + repeat(" ", 8*n) + repeat("let a;", n) },
	"big integer":     func(n int) string { return "enum E{a=0x" + repeat("f", n) + "n};a=0x" + repeat("f", n) + "n==1n" },
	"cases":           func(n int) string { return "switch(a){" + numbered("case %[1]d:", n) + "}" },
	"errors without names": func(n int) string {
		return "class A{constructor(){}" + repeat(" ", 8*n) + repeat("new(){};", n) + "};" + repeat("[]=>{};this=this;", n)
	},
}

// atBound returns the largest text of a kind that esbuild is given, and that text as often as it fits.
func atBound(grow func(int) string) (n int, once, often string) {
	isRefused := func(code string) bool {
		_, err := measure(code)
		return err != nil
	}
	high := 1
	for !isRefused(grow(high)) {
		high *= 2
	}
	n = sort.Search(high, func(n int) bool { return isRefused(grow(n + 1)) })
	once = grow(n) + "\n;"
	times := sort.Search(int(MaxSize)/len(once), func(times int) bool { return isRefused(repeat(once, times+1)) })
	return n, grow(n), repeat(once, times)
}

// The stack's limit is lowered, so that too deep a recursion ends the test. Time is bounded in tests/limits.
func TestNoTextAtTheBoundExhaustsTheHost(t *testing.T) {
	if testing.Short() {
		t.Skip("esbuild takes seconds over some of these")
	}
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 20))
	for name, grow := range hostile {
		n, once, often := atBound(grow)
		for _, code := range []string{once, often} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			began := time.Now()
			if _, err := Strip(code); err != nil && err.Kind == fault.Limit {
				t.Errorf("%s: %+v", name, err)
			}
			runtime.ReadMemStats(&after)
			allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
			t.Logf("%-20s n=%-6d %6d bytes %5d ms %4d MiB", name, n, len(code), time.Since(began).Milliseconds(), allocated)
			if allocated > 1024 {
				t.Errorf("%s allocated %d MiB in all", name, allocated)
			}
		}
	}
}

func TestHostileTextsAreRefused(t *testing.T) {
	for name, grow := range hostile {
		if _, err := Strip(grow(30_000)); (err == nil || err.Kind != fault.Limit) && name != "big integer" {
			t.Errorf("%s: got %+v", name, err)
		}
	}
}

func TestOrdinaryCodeIsWithinTheBound(t *testing.T) {
	const part = "const row%[1]d: Map<string, number[]> = flag ? load(%[2]d) : new Map()\n" +
		"if (total() / 2 < limit && /^a\"/.test(name)) out.push(`${round((a + b) / 2)}/%[1]d`, (x: number) => x / 3)\n"
	for _, code := range []string{numbered(part, 400), "enum E {a0," + numbered("a%[2]d = a%[1]d + 1,", 100) + "}", numbered("const v%[1]d: number = %[2]d;\n", 3000)} {
		if _, err := Strip(code); err != nil {
			t.Errorf("%d bytes: %+v", len(code), err)
		}
	}
}

func TestEsbuildReadsNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	path := filepath.ToSlash(filepath.Join(dir, "a.json"))
	if err := os.WriteFile(path, []byte(`{"version":3,"sources":["PRIVATE"],"mappings":"AAAA"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	bundle := func(code string) (Program, *Error) {
		return Bundle("a.ts", map[string][]byte{"a.ts": []byte(code)}, func(_, _ string) (string, error) { return "", os.ErrNotExist })
	}
	if program, err := bundle("export default 1\n//# sourceMappingURL=file://" + path); err != nil || strings.Contains(string(program.Map.encoded), "PRIVATE") {
		t.Errorf("a source map: got %+v, %+v", program.Map, err)
	}
	for _, load := range []string{
		`import("./" + a)`, "import(`./${a}.json`)", `import(("./" + a))`, `import.defer("./" + a)`, `require("./" + a)`, `(require)("./" + a)`,
		`(require as any)("./" + a)`, `require!("./" + a)`, `module.require("./" + a)`, `\u0072equire("./" + a)`, `import("./a.json")`,
	} {
		if _, err := bundle("\nexport default (a) => " + load); err == nil || err.Line != 2 || strings.Contains(err.Text, "glob") {
			t.Errorf("%s: got %+v", load, err)
		}
	}
}

// FuzzStrip repeats and nests pieces up to the bound, since the costs that matter show only at size.
func FuzzStrip(f *testing.F) {
	for _, seed := range [][3]string{{"(", "1", ")"}, {"a?(b):c=>", "d", ""}, {"a<", "a", ""}, {"x/(", "`", "/"}, {"enum E{a=", "b+b", "}"}} {
		f.Add(seed[0], seed[1], seed[2], uint16(40))
	}
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 20))
	f.Fuzz(func(t *testing.T, open, inner, shut string, n uint16) {
		code := nest(open, inner, shut)(min(int(n), int(MaxSize)/max(1, len(open+shut))))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = Strip(code)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 1024 {
			t.Errorf("%d MiB were allocated", allocated)
		}
	})
}

// FuzzRewrite checks that every line stays where it was.
func FuzzRewrite(f *testing.F) {
	for _, seed := range []string{"export default\nasync () => 1", "try { a } catch { b }", "```js\n1\n```", "function f() {}\n", "export { a as default }", "f<A>(1)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, code string) {
		rewritten, _ := Rewrite(code)
		unfenced, _ := Unfence(code)
		HasTypeArguments(code)
		if want := lineEnds(code); lineEnds(rewritten) != want && lineEnds(rewritten) != want+"\n" || strings.Count(unfenced, "\n") != strings.Count(code, "\n") {
			t.Errorf("got %q and %q", rewritten, unfenced)
		}
	})
}
