package release

import (
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const (
	record        = "api.txt"
	recordCommand = "go test ./release -run API -update"
)

var update = flag.Bool("update", false, "rewrite "+record)

// publicPackages loads all that a user can import. The rest are programs and tests.
func publicPackages(t *testing.T) []*source {
	public := func(s *source) bool {
		dir, ours := local(s.ImportPath)
		return ours && s.Name != "main" && !strings.Contains("/"+dir+"/", "/internal/")
	}
	var paths []string
	for _, s := range list(t, "linux/amd64", "./...") {
		if public(s) {
			paths = append(paths, s.ImportPath)
		}
	}
	return slices.DeleteFunc(load(t, "linux/amd64", paths...), func(s *source) bool { return !public(s) })
}

func TestAPI(t *testing.T) {
	var lines []string
	for _, s := range publicPackages(t) {
		lines = append(lines, describe(s.types)...)
		for _, name := range leaked(s.types) {
			t.Errorf("an alias in %s exposes %s, which needs an alias of its own so that it is recorded", s.Name, name)
		}
		for _, name := range undocumented(s.files) {
			t.Errorf("%s.%s has no comment", s.Name, name)
		}
	}
	slices.Sort(lines)
	if *update {
		check(t, os.WriteFile(record, []byte(strings.Join(lines, "\n")+"\n"), 0o666))
	}
	text, err := os.ReadFile(record)
	check(t, err)
	promised := strings.Split(strings.TrimSpace(string(text)), "\n")
	if broken := without(promised, lines); broken != "" {
		t.Errorf("these are promised in %s, and have been removed or changed:\n%s\nKeep them, and add a new name. Record additions with: %s",
			record, broken, recordCommand)
	}
	// Whoever adds to an internal type may not know that an alias makes it public.
	if exposed := without(aboutAliases(lines), promised); exposed != "" {
		t.Errorf("an alias makes these public for good. Unexport them, or record them with: %s\n%s", recordCommand, exposed)
	}
	if added := without(lines, promised); added != "" {
		t.Logf("these are new; record them with: %s\n%s", recordCommand, added)
	}
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

// describe gives a line for each promise, such that a compatible change only adds lines. So a struct has a
// line for each field, while an interface, which a new method would break, has one in all.
func describe(p *types.Package) (lines []string) {
	dir, _ := local(p.Path())
	add := func(format string, args ...any) { lines = append(lines, dir+": "+fmt.Sprintf(format, args...)) }
	for _, name := range p.Scope().Names() {
		if !ast.IsExported(name) {
			continue
		}
		switch object := p.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const %s %s = %s", name, spell(p, object.Type()), object.Val().ExactString())
		case *types.Var:
			add("var %s %s", name, spell(p, object.Type()))
		case *types.Func:
			add("func %s%s", name, signature(p, object.Signature()))
		case *types.TypeName:
			if internalType(object.Type()) != nil {
				add("type %s = %s", name, spell(p, object.Type()))
			}
			for _, line := range describeType(p, types.Unalias(object.Type())) {
				add("type %s%s", name, line)
			}
		}
	}
	return lines
}

func describeType(p *types.Package, t types.Type) (lines []string) {
	head := " "
	if named, ok := t.(*types.Named); ok {
		head = typeParameters(p, named.TypeParams()) + " "
	}
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+signature(p, method.Signature()))
		}
		return []string{head + "interface { " + strings.Join(methods, "; ") + " }"}
	case *types.Struct:
		lines = append(lines, head+"struct")
		// Where users hold only pointers, the fields may become anything.
		if types.Comparable(t) && types.NewMethodSet(t).Len() == types.NewMethodSet(types.NewPointer(t)).Len() {
			lines = append(lines, " is comparable")
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, " field "+field.Name()+" "+spell(p, field.Type()))
			}
		}
	default:
		lines = append(lines, head+spell(p, underlying))
	}
	onValue := types.NewMethodSet(t)
	for selected := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selected.Obj().(*types.Func); method.Exported() {
			kind := " method "
			if onValue.Lookup(nil, method.Name()) == nil {
				kind = " method *"
			}
			lines = append(lines, kind+method.Name()+signature(p, method.Signature()))
		}
	}
	return lines
}

func spell(p *types.Package, t types.Type) string {
	// To use an alias in place of the type that it stands for changes nothing for users.
	if named := internalType(t); named != nil {
		t = named
	}
	if function, ok := t.(*types.Signature); ok {
		return "func" + signature(p, function)
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == p {
			return ""
		}
		if dir, ours := local(other.Path()); ours {
			return path.Base(dir)
		}
		return other.Path()
	})
}

// signature leaves out the names of parameters, which may change.
func signature(p *types.Package, s *types.Signature) string {
	tuple := func(vars *types.Tuple, variadic bool) string {
		var spelt []string
		for v := range vars.Variables() {
			spelt = append(spelt, spell(p, v.Type()))
		}
		if last := len(spelt) - 1; variadic {
			spelt[last] = "..." + strings.TrimPrefix(spelt[last], "[]")
		}
		return "(" + strings.Join(spelt, ", ") + ")"
	}
	return typeParameters(p, s.TypeParams()) + tuple(s.Params(), s.Variadic()) + strings.TrimSuffix(" "+tuple(s.Results(), false), " ()")
}

func typeParameters(p *types.Package, list *types.TypeParamList) string {
	var spelt []string
	for parameter := range list.TypeParams() {
		spelt = append(spelt, parameter.Obj().Name()+" "+spell(p, parameter.Constraint()))
	}
	return strings.TrimSuffix("["+strings.Join(spelt, ", ")+"]", "[]")
}

// conventional are the methods of error and Stringer, which need neither a comment nor an example.
var conventional = []string{"Error", "Unwrap", "String"}

// undocumented lists exported names with no comment.
func undocumented(files []*ast.File) (names []string) {
	note := func(name string, comments ...*ast.CommentGroup) {
		if ast.IsExported(name) && !slices.ContainsFunc(comments, func(c *ast.CommentGroup) bool { return c != nil }) {
			names = append(names, name)
		}
	}
	for _, file := range files {
		for _, declaration := range file.Decls {
			switch d := declaration.(type) {
			case *ast.FuncDecl:
				if d.Recv == nil {
					note(d.Name.Name, d.Doc)
				} else if d.Name.IsExported() && !slices.Contains(conventional, d.Name.Name) {
					note(strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*")+"."+d.Name.Name, d.Doc)
				}
			case *ast.GenDecl:
				for _, spec := range d.Specs {
					switch s := spec.(type) {
					case *ast.TypeSpec:
						note(s.Name.Name, d.Doc, s.Doc)
					case *ast.ValueSpec:
						note(s.Names[0].Name, d.Doc, s.Doc, s.Comment)
					}
				}
			}
		}
	}
	return names
}
