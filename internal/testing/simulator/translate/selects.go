package translate

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
)

// rewriteSelects turns each select into a switch on sched.Select, whose cases begin with their operations. It
// is a pass of its own because it moves the channels' expressions, which must have been translated first.
func rewriteSelects(source []byte) ([]byte, error) {
	fset := token.NewFileSet()
	tree, err := parser.ParseFile(fset, "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	e := &editor{file: fset.File(tree.Pos()), source: source}
	for node := range ast.Preorder(tree) {
		if s, ok := node.(*ast.SelectStmt); ok {
			e.rewriteSelect(s)
		}
	}
	return e.result(), nil
}

func (e *editor) rewriteSelect(s *ast.SelectStmt) {
	var names, channels, cases []string
	for _, statement := range s.Body.List {
		clause := statement.(*ast.CommClause)
		if clause.Comm == nil {
			continue
		}
		channel, direction := channelOf(clause.Comm)
		name := fmt.Sprintf("_channel%d", len(names))
		e.replace(clause.Pos(), clause.Comm.Pos(), fmt.Sprintf("case %d: ", len(names)))
		e.replace(channel.Pos(), channel.End(), name)
		e.replace(clause.Colon, clause.Colon+1, ";")
		names, channels, cases = append(names, name), append(channels, e.text(channel)), append(cases, sched+direction+"("+name+")")
	}
	hasDefault := len(names) < len(s.Body.List)
	header := fmt.Sprintf("switch %s := %s; %sSelect(%v, %s) {",
		strings.Join(names, ", "), strings.Join(channels, ", "), sched, hasDefault, strings.Join(cases, ", "))
	if !hasDefault {
		header += ` default: panic("unreachable");` // so that it can still be a function's last statement
	}
	e.replace(s.Pos(), s.Body.Lbrace+1, header)
}

func channelOf(operation ast.Stmt) (channel ast.Expr, direction string) {
	if send, ok := operation.(*ast.SendStmt); ok {
		return send.Chan, "Out"
	}
	return receiveOf(operation).X, "In"
}

// receiveOf takes the statement of a case that does not send.
func receiveOf(operation ast.Stmt) *ast.UnaryExpr {
	if assignment, ok := operation.(*ast.AssignStmt); ok {
		return assignment.Rhs[0].(*ast.UnaryExpr)
	}
	return operation.(*ast.ExprStmt).X.(*ast.UnaryExpr)
}
