package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// internalType returns the type of one of our internal packages that t is or stands for, or nil.
func internalType(t types.Type) *types.Named {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return nil
	}
	if dir, ours := local(named.Obj().Pkg().Path()); !ours || !strings.Contains("/"+dir+"/", "/internal/") {
		return nil
	}
	return named
}

// aboutAliases returns the lines that describe a type for which there is a line such as "p: type A = q.B".
func aboutAliases(lines []string) []string {
	subject := regexp.MustCompile(`^\S+ type \w+ `)
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		start := subject.FindString(line)
		return start == "" || !slices.ContainsFunc(lines, func(other string) bool { return strings.HasPrefix(other, start+"= ") })
	})
}

// leaked lists the internal types that p's aliases mention, and that have no alias there. Users could reach
// their fields and methods, and nothing would record those.
func leaked(p *types.Package) (names []string) {
	var aliased []*types.Named
	for _, name := range p.Scope().Names() {
		if object, ok := p.Scope().Lookup(name).(*types.TypeName); ok && object.Exported() && internalType(object.Type()) != nil {
			aliased = append(aliased, internalType(object.Type()))
		}
	}
	var visit func(types.Type)
	visitMethods := func(t types.Type) {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				visit(method.Type())
			}
		}
	}
	visit = func(t types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			if internalType(t) != nil && !slices.Contains(aliased, t) {
				names = append(names, spell(p, t))
			}
			for argument := range t.TypeArgs().Types() {
				visit(argument)
			}
		case *types.Struct:
			for field := range t.Fields() {
				if field.Exported() || field.Embedded() {
					visit(field.Type())
				}
			}
		case *types.Interface:
			visitMethods(t)
		case *types.Signature:
			visit(t.Params())
			visit(t.Results())
		case *types.Tuple:
			for v := range t.Variables() {
				visit(v.Type())
			}
		case *types.Map:
			visit(t.Key())
			visit(t.Elem())
		case interface{ Elem() types.Type }:
			visit(t.Elem())
		}
	}
	for _, named := range aliased {
		visit(named.Underlying())
		visitMethods(types.NewPointer(named))
	}
	return names
}

func TestWhatAnAliasExposesIsSeen(t *testing.T) {
	compile := func(path, text string, imported *types.Package) *types.Package {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "", text, 0)
		check(t, err)
		config := types.Config{Importer: importer(func(string) *types.Package { return imported })}
		p, err := config.Check(module+"/"+path, positions, []*ast.File{file}, nil)
		check(t, err)
		return p
	}
	inner := compile("internal/inner", `package inner
		type (Known int; Field int; Result int; Hidden int)
		type T struct { K Known; F []*Field; h Hidden }
		func (*T) M() (r Result) { return }`, nil)
	outer := compile("outer", `package outer; import "inner"; type (A = inner.T; K = inner.Known; Own struct{ X A })`, inner)

	if got, want := leaked(outer), []string{"inner.Field", "inner.Result"}; !slices.Equal(got, want) {
		t.Errorf("%q are said to leak, and not %q", got, want)
	}
	lines := aboutAliases(describe(outer))
	if !slices.Contains(lines, "outer: type A method *M() (inner.Result)") || strings.Contains(strings.Join(lines, "\n"), "Own") {
		t.Errorf("the aliases' lines are %q", lines)
	}
}
