package release

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"testing"
)

// Types are left out: a program gets them from the functions, and need not name them.
func TestExamplesShowAllOfFT(t *testing.T) {
	loaded := load(t, "linux/amd64", "./ft")
	ft := loaded[len(loaded)-1]
	shown := usedInExamples(t, ft)
	for _, name := range ft.types.Scope().Names() {
		object := ft.types.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		if _, isType := object.(*types.TypeName); !isType {
			if !shown[object] {
				t.Errorf("no example shows ft.%s", name)
			}
			continue
		}
		for method := range object.Type().(*types.Named).Methods() {
			if method.Exported() && !shown[method] && !slices.Contains(conventional, method.Name()) {
				t.Errorf("no example shows ft.%s.%s", name, method.Name())
			}
		}
	}
}

// usedInExamples returns all that a package's example files refer to, and checks that go test runs each example.
func usedInExamples(t *testing.T, s *source) map[types.Object]bool {
	paths, err := filepath.Glob(filepath.Join(s.Dir, "example*_test.go"))
	check(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		check(t, err)
		files = append(files, file)
	}
	for _, example := range doc.Examples(files...) {
		if example.Output == "" {
			t.Errorf("Example%s has no output, so it is never run", example.Name)
		}
	}

	known := map[string]*types.Package{}
	addWithImports(known, s.types)
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: importer(func(path string) *types.Package { return known[path] })}
	_, err = config.Check(s.ImportPath+"_test", positions, files, &info)
	check(t, err)
	used := map[types.Object]bool{}
	for _, object := range info.Uses {
		if function, ok := object.(*types.Func); ok {
			object = function.Origin()
		}
		used[object] = true
	}
	return used
}

func addWithImports(known map[string]*types.Package, p *types.Package) {
	if known[p.Path()] == nil {
		known[p.Path()] = p
		for _, imported := range p.Imports() {
			addWithImports(known, imported)
		}
	}
}
