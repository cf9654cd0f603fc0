// Package translate makes Go source run on package sched. It changes only what would reach the real runtime or
// the outside world: go statements, channel operations, ranges over maps, and the names that a table lists. Every
// line keeps its number, so that stack traces and coverage refer to the original.
package translate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Rules say what to translate, and into what.
type Rules struct {
	// Sched is the import path of package sched.
	Sched string
	// Wanted chooses the packages.
	Wanted func(importPath string) bool
	// Moved gives a new import path to each package of another module, whose own files cannot be replaced.
	Moved map[string]string
	// Names gives what stands for each name, as "import/path.Name". What stands for itself is "".
	Names map[string]string
	// Strict are the packages whose functions and types must be in Names.
	Strict []string
	// Bodies gives the statement that stands for each function, by its types.Func.FullName.
	Bodies map[string]string
}

// File is a translated file.
type File struct {
	Package, Name string
	Text          []byte
}

// listed is a package as the go command describes it.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

// Program translates the wanted packages among those that main needs.
func Program(dir, main string, rules *Rules) ([]File, error) {
	packages, err := list(dir, main)
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	for _, p := range packages {
		exports[p.ImportPath] = p.Export
	}
	t := &translator{Rules: rules, fset: token.NewFileSet(), replaced: map[string]bool{}}
	t.imports = importer.ForCompiler(t.fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, p := range packages {
		if rules.Wanted(p.ImportPath) {
			t.translate(p)
		}
	}
	for name := range rules.Bodies {
		if !t.replaced[name] {
			t.errs = append(t.errs, fmt.Errorf("there is no function %s to stand in for", name))
		}
	}
	return t.files, errors.Join(t.errs...)
}

func list(dir, main string) (packages []listed, err error) {
	var complaint bytes.Buffer
	cmd := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles", main)
	cmd.Dir, cmd.Stderr = dir, &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &complaint)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
}

type translator struct {
	*Rules
	fset     *token.FileSet
	imports  types.Importer
	replaced map[string]bool // of Bodies
	files    []File
	errs     []error
}

func (t *translator) translate(p listed) {
	var sources [][]byte
	var trees []*ast.File
	for _, name := range p.GoFiles {
		path := filepath.Join(p.Dir, name)
		source, readErr := os.ReadFile(path)
		tree, err := parser.ParseFile(t.fset, path, source, parser.SkipObjectResolution)
		if err = errors.Join(readErr, err); err != nil {
			t.errs = append(t.errs, err)
			return
		}
		sources, trees = append(sources, source), append(trees, tree)
	}
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{},
		Defs: map[*ast.Ident]types.Object{}, Implicits: map[ast.Node]types.Object{},
	}
	if _, err := (&types.Config{Importer: t.imports}).Check(p.ImportPath, t.fset, trees, info); err != nil {
		t.errs = append(t.errs, err)
		return
	}
	for i, tree := range trees {
		r := &rewriter{translator: t, info: info, editor: editor{file: t.fset.File(tree.Pos()), source: sources[i]}}
		text, err := rewriteSelects(r.rewrite(tree))
		if err != nil {
			t.errs = append(t.errs, fmt.Errorf("%s, once translated: %w", r.file.Name(), err))
		}
		t.files = append(t.files, File{Package: p.ImportPath, Name: p.GoFiles[i], Text: text})
	}
}
