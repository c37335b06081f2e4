package surface

import (
	"fmt"
	"go/ast"
	"go/doc"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/mcprt/mcprt/"

// promised are the packages whose API is kept.
var promised = []string{module + "runtime", module + "auth/...", module + "guest-sdk/...", module + "policies", module + "state/...", module + "postgres"}

func TestGoAPI(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax}, promised...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load the packages: ", err)
	}
	l := listing{t: t, seen: map[*types.TypeName]bool{}}
	for _, p := range loaded {
		if isInternal(p.Types) {
			continue
		}
		checkComments(t, p)
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				l.current = qualified(object)
				l.object(object)
			}
		}
	}
	slices.Sort(l.lines)
	compare(t, "api.txt", slices.Compact(l.lines))
}

func isInternal(p *types.Package) bool {
	return p != nil && slices.Contains(strings.Split(p.Path(), "/"), "internal")
}

// checkComments fails for each exported name for which go doc shows no comment. A constant
// or a variable may share the comment of its group.
func checkComments(t *testing.T, p *packages.Package) {
	docs, err := doc.NewFromFiles(p.Fset, p.Syntax, p.PkgPath)
	if err != nil {
		t.Fatal(err)
	}
	check := func(name, comment string) {
		if comment == "" {
			t.Errorf("go doc %s %s shows no comment", p.PkgPath, name)
		}
	}
	check("", docs.Doc)
	values, funcs := slices.Concat(docs.Consts, docs.Vars), docs.Funcs
	for _, typ := range docs.Types {
		check(typ.Name, typ.Doc)
		values, funcs = slices.Concat(values, typ.Consts, typ.Vars), slices.Concat(funcs, typ.Funcs, typ.Methods)
	}
	for _, f := range funcs {
		if f.Recv == "" || f.Name != "Error" { // the error interface documents that method
			check(strings.TrimLeft(f.Recv+"."+f.Name, "*."), f.Doc)
		}
	}
	for _, group := range values {
		for _, spec := range group.Decl.Specs {
			value := spec.(*ast.ValueSpec)
			check(value.Names[0].Name, group.Doc+value.Doc.Text()+value.Comment.Text())
		}
	}
}

// A listing has a line for each thing that a program can refer to.
type listing struct {
	t       *testing.T
	current string // the exported name that is being listed
	lines   []string
	seen    map[*types.TypeName]bool
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

// checkPublic fails for an internal type, since go doc cannot show it and no program can name it.
func (l *listing) checkPublic(object *types.TypeName) {
	if isInternal(object.Pkg()) {
		l.t.Errorf("%s exposes the internal type %s", l.current, qualified(object))
	}
}

func (l *listing) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		l.add("%s const %s = %s", qualified(object), l.spell(object.Type()), object.Val())
	case *types.TypeName:
		if spelled := l.spell(object.Type()); object.IsAlias() && spelled != qualified(object) {
			l.add("%s = %s", qualified(object), spelled)
		}
	case *types.Var:
		l.add("%s var %s", qualified(object), l.spell(object.Type()))
	default:
		l.add("%s %s", qualified(object), l.spell(object.Type()))
	}
}

// spell writes a type without the names of parameters, and lists those of ours in it.
func (l *listing) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Alias:
		if p := t.Obj().Pkg(); p == nil || !strings.HasPrefix(p.Path(), module) {
			return types.TypeString(t, (*types.Package).Name)
		}
		l.checkPublic(t.Obj())
		return l.spell(types.Unalias(t))
	case *types.Named:
		return l.named(t) + l.list("[", slices.Collect(t.TypeArgs().Types()), "]")
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Chan:
		l.spell(t.Elem()) // only to check it
	case *types.Struct:
		for f := range t.Fields() {
			if f.Exported() {
				l.spell(f.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			l.spell(method.Type())
		}
	case *types.Signature:
		var generic string
		for p := range t.TypeParams().TypeParams() {
			generic += fmt.Sprintf("[%s %s]", p, l.spell(p.Constraint()))
		}
		end := map[bool]string{true: "..."}[t.Variadic()] + ")"
		return "func" + generic + "(" + l.list("", typesOf(t.Params()), "") + end + l.list(" (", typesOf(t.Results()), ")")
	}
	return types.TypeString(t, (*types.Package).Name)
}

func typesOf(tuple *types.Tuple) (all []types.Type) {
	for v := range tuple.Variables() {
		all = append(all, v.Type())
	}
	return all
}

func (l *listing) list(open string, all []types.Type, end string) string {
	if len(all) == 0 {
		return ""
	}
	var spelled []string
	for _, t := range all {
		spelled = append(spelled, l.spell(t))
	}
	return open + strings.Join(spelled, ", ") + end
}

func (l *listing) named(t *types.Named) string {
	object := t.Origin().Obj()
	if object.Pkg() == nil {
		return object.Name()
	}
	l.checkPublic(object)
	name := qualified(object)
	if !l.seen[object] && strings.HasPrefix(object.Pkg().Path(), module) {
		l.seen[object] = true
		l.members(name, t.Origin())
	}
	return name
}

func (l *listing) members(name string, t *types.Named) {
	receiver := types.Type(types.NewPointer(t))
	switch under := t.Underlying().(type) {
	case *types.Struct:
		l.add("%s struct", name)
		for i := range under.NumFields() {
			if f := under.Field(i); f.Exported() {
				l.add("%s", strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, f.Name(), l.spell(f.Type()), under.Tag(i))))
			}
		}
	case *types.Interface: // one more method would break those who implement it
		receiver = t
		l.add("%s interface with %d methods", name, under.NumMethods())
	default:
		l.add("%s %s", name, l.spell(under))
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			l.add("%s.%s method%s", name, method.Obj().Name(), strings.TrimPrefix(l.spell(method.Type()), "func"))
		}
	}
}
