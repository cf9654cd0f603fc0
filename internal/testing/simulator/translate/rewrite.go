package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// sched begins a name of package sched in a translated file.
const sched = "_sched."

// rewriter translates one file, but for its selects.
type rewriter struct {
	*translator
	editor
	info     *types.Info
	selected map[ast.Node]bool       // the operations of selects
	kept     map[*types.PkgName]bool // the imports that are still used
	added    map[string]bool         // import paths
}

func (r *rewriter) rewrite(tree *ast.File) []byte {
	r.selected, r.kept, r.added = map[ast.Node]bool{}, map[*types.PkgName]bool{}, map[string]bool{r.Sched: true}
	ast.Inspect(tree, r.visit)
	for _, spec := range tree.Imports {
		name := r.info.PkgNameOf(spec)
		if moved, ok := r.Moved[name.Imported().Path()]; ok {
			r.replace(spec.Path.Pos(), spec.Path.End(), strconv.Quote(moved))
		} else if !r.kept[name] {
			r.replace(spec.Pos(), spec.Path.Pos(), "_ ")
		}
	}
	for _, added := range slices.Sorted(maps.Keys(r.added)) {
		r.insert(tree.Name.End(), fmt.Sprintf("; import _%s %q", path.Base(added), added))
	}
	return append(r.result(), "var _ = "+sched+"Go\n"...)
}

func (r *rewriter) refuse(node ast.Node, what string) {
	r.errs = append(r.errs, fmt.Errorf("%v: %s is not simulated", r.fset.Position(node.Pos()), what))
}

func (r *rewriter) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.SelectorExpr:
		return !r.qualifiedName(n)
	case *ast.Ident:
		if v, ok := r.info.Uses[n].(*types.Var); ok && v.Kind() == types.PackageVar && isShared(v.Type()) {
			r.replace(n.Pos(), n.End(), "(*"+sched+"Local(&"+n.Name+"))")
		}
	case *ast.FuncDecl:
		r.function(n)
	case *ast.GoStmt:
		r.goStatement(n)
	case *ast.CommClause:
		if _, sends := n.Comm.(*ast.SendStmt); sends {
			r.selected[n.Comm] = true
		} else if n.Comm != nil {
			r.selected[receiveOf(n.Comm)] = true
		}
	case *ast.SendStmt:
		if !r.selected[n] {
			r.wrap(n.Chan, sched+"Room")
		}
	case *ast.UnaryExpr:
		r.receive(n)
	case *ast.RangeStmt:
		r.rangeStatement(n)
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			r.store(target)
		}
	case *ast.IncDecStmt:
		r.store(n.X)
	}
	return true
}

// qualifiedName reports whether a selector names something of another package.
func (r *rewriter) qualifiedName(n *ast.SelectorExpr) bool {
	qualifier, _ := n.X.(*ast.Ident)
	imported, ok := r.info.Uses[qualifier].(*types.PkgName)
	if !ok {
		return false
	}
	from := imported.Imported().Path()
	standIn, listed := r.Names[from+"."+n.Sel.Name]
	if _, constant := r.info.Uses[n.Sel].(*types.Const); !listed && !constant && slices.Contains(r.Strict, from) {
		r.refuse(n, from+"."+n.Sel.Name)
	}
	if standIn == "" {
		r.kept[imported] = true
		return true
	}
	r.added[standIn[:strings.LastIndex(standIn, ".")]] = true
	r.replace(n.Pos(), n.End(), "_"+path.Base(standIn))
	return true
}

// isShared reports a type for what goroutines share. Each process needs its own package variables of such types.
func isShared(t types.Type) bool {
	switch t := t.(type) {
	case *types.Array:
		return isShared(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return isShared(field.Type()) })
	case *types.Named:
		from := t.Obj().Pkg()
		return from != nil && (from.Path() == "sync" || from.Path() == "sync/atomic") || isShared(t.Underlying())
	}
	return false
}

func (r *rewriter) function(n *ast.FuncDecl) {
	name := r.info.Defs[n.Name].(*types.Func).FullName()
	if body, ok := r.Bodies[name]; ok {
		r.replaced[name] = true
		r.insert(n.Body.Lbrace+1, " if true { "+strings.ReplaceAll(body, "sched.", sched)+" };")
	}
}

func (r *rewriter) goStatement(n *ast.GoStmt) {
	switch call := n.Call; len(call.Args) {
	case 0:
		r.replace(n.Pos(), call.Pos(), sched+"Go(")
		r.replace(call.Lparen, call.Lparen+1, "")
	case 1:
		r.replace(n.Pos(), call.Pos(), sched+"Go1(")
		r.replace(call.Lparen, call.Lparen+1, ", ")
	default:
		r.refuse(n, "a go statement with several arguments")
	}
}

func (r *rewriter) receive(n *ast.UnaryExpr) {
	if n.Op != token.ARROW || r.selected[n] {
		return
	}
	function := "Recv("
	if _, two := r.info.TypeOf(n).(*types.Tuple); two {
		function = "RecvOK("
	}
	r.replace(n.Pos(), n.X.Pos(), sched+function)
	r.insert(n.End(), ")")
}

func (r *rewriter) rangeStatement(n *ast.RangeStmt) {
	switch t := r.info.TypeOf(n.X).Underlying().(type) {
	case *types.Chan:
		r.wrap(n.X, sched+"Each")
	case *types.Map:
		if isOrdered(t.Key()) {
			r.wrap(n.X, sched+"Ordered")
		} else {
			r.wrap(n.X, sched+"Unordered")
		}
	}
}

// store notes the order in which a map's keys appear, if they have none of their own.
func (r *rewriter) store(target ast.Expr) {
	if element, ok := target.(*ast.IndexExpr); ok {
		if m, ok := r.info.TypeOf(element.X).Underlying().(*types.Map); ok && !isOrdered(m.Key()) {
			r.wrap(element.Index, sched+"Key")
		}
	}
}

func isOrdered(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsOrdered != 0
}
