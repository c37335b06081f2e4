package surface

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/mcprt/mcprt/"

// promised are the packages whose API is kept, with every type of ours that they expose.
var promised = []string{module + "runtime", module + "auth", module + "guest-sdk/...", module + "policies"}

func TestGoAPI(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, promised...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load the packages: ", err)
	}
	l := listing{names: map[*types.TypeName]string{}, seen: map[*types.TypeName]bool{}}
	var exported []types.Object
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() && !strings.Contains(p.PkgPath, "/internal/") {
				exported = append(exported, object)
			}
		}
	}
	for _, object := range exported {
		l.noteAlias(object)
	}
	for _, object := range exported {
		l.object(object)
	}
	slices.Sort(l.lines)
	compare(t, "api.txt", slices.Compact(l.lines))
}

// A listing has a line for each thing that a program can refer to.
type listing struct {
	lines []string
	names map[*types.TypeName]string // internal types go by their public alias
	seen  map[*types.TypeName]bool
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func (l *listing) noteAlias(object types.Object) {
	alias, ok := object.Type().(*types.Alias)
	if _, isType := object.(*types.TypeName); !ok || !isType {
		return
	}
	if named, ok := types.Unalias(alias).(*types.Named); ok && strings.Contains(named.Obj().Pkg().Path(), "/internal/") && l.names[named.Obj()] == "" {
		l.names[named.Obj()] = qualified(object)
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
		l.noteAlias(t.Obj())
		return l.spell(types.Unalias(t))
	case *types.Named:
		return l.named(t) + l.list("[", slices.Collect(t.TypeArgs().Types()), "]")
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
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
	name := l.names[object]
	if name == "" {
		name = qualified(object)
	}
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
