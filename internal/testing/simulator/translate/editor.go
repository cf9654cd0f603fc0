package translate

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"
)

// editor changes a file's text in place, where printing a changed tree would move its lines.
type editor struct {
	file   *token.File
	source []byte
	edits  []edit
}

type edit struct {
	from, to int
	text     string
}

func (e *editor) replace(from, to token.Pos, text string) {
	e.edits = append(e.edits, edit{e.file.Offset(from), e.file.Offset(to), text})
}

func (e *editor) insert(at token.Pos, text string) { e.replace(at, at, text) }

// wrap makes a node the argument of a call.
func (e *editor) wrap(node ast.Node, function string) {
	e.insert(node.Pos(), function+"(")
	e.insert(node.End(), ")")
}

func (e *editor) text(node ast.Node) string {
	return string(e.source[e.file.Offset(node.Pos()):e.file.Offset(node.End())])
}

// result applies the edits. Those at one place keep their order.
func (e *editor) result() []byte {
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var text []byte
	copied := 0
	for _, edit := range e.edits {
		text = append(append(text, e.source[copied:edit.from]...), edit.text...)
		copied = edit.to
	}
	return append(text, e.source[copied:]...)
}
