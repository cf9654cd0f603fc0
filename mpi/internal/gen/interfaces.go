package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/mpi/internal/table"
)

// A style is how a module declares its arguments.
type style int

const (
	integers     style = iota // the module mpi
	withPointers              // its overloads that take a C_PTR
	derived                   // the module mpi_f08
	described                 // its procedures that take a buffer with its descriptor
)

var integerTypes = map[string]string{
	"MPI_Aint": "integer(MPI_ADDRESS_KIND)", "MPI_Offset": "integer(MPI_OFFSET_KIND)", "MPI_Count": "integer(MPI_COUNT_KIND)", "double": "double precision",
}

// typeOf returns an argument's type and shape.
func (s style) typeOf(a table.Argument) (string, string) {
	choose := func(old, modern string) string { return map[bool]string{false: old, true: modern}[s >= derived] }
	switch a.Kind {
	case table.Logical:
		return "logical", a.Shape
	case table.Object:
		return choose("integer", "type("+a.Type+")"), a.Shape
	case table.Buffer:
		if s == described && a.Gapless {
			return "type(*)", ".."
		}
		return "type(*)", "*"
	case table.Detached:
		return choose("type(*)", "type(c_ptr)"), choose("*", "")
	case table.Pointer:
		if s != integers {
			return "type(c_ptr)", ""
		}
		return integerTypes["MPI_Aint"], ""
	case table.Address:
		return integerTypes["MPI_Aint"], ""
	case table.String, table.Name:
		return "character(len=*)", ""
	case table.Strings:
		return "character(len=*)", "*"
	case table.StringTable:
		return "character(len=*)", "count,*"
	case table.Status:
		return choose("integer", "type(MPI_Status)"), choose("MPI_STATUS_SIZE", "")
	case table.Statuses:
		return choose("integer", "type(MPI_Status)"), choose("MPI_STATUS_SIZE,*", "*")
	case table.Status08:
		return "type(MPI_Status)", ""
	case table.IntegerStatus:
		return "integer", "MPI_STATUS_SIZE"
	case table.Callback:
		return choose("external", "procedure("+a.Type+")"), ""
	case table.Integer:
		if wide, found := integerTypes[a.Type]; found {
			return wide, a.Shape
		}
	}
	return "integer", a.Shape
}

func (s style) declare(a table.Argument) string {
	text, shape := s.typeOf(a)
	directives := ""
	if text == "type(*)" && shape == "*" {
		directives = "\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: " + a.Name
	}
	if a.Kept {
		text += ", target" // so the compiler expects a later call to read or change it
	}
	if a.Intent != "" {
		text += ", intent(" + a.Intent + ")"
	}
	if shape != "" {
		shape = "(" + shape + ")"
	}
	return text + " :: " + a.Name + shape + directives
}

// body returns the interface of one specific procedure.
func (s style) body(b table.Binding, name string) string {
	var names, lines []string
	for _, a := range b.Arguments {
		if a.Kind != table.Absent {
			names, lines = append(names, a.Name), append(lines, s.declare(a))
		}
	}
	keyword := "subroutine"
	switch {
	case b.IsFunction():
		keyword, lines = "function", append(lines, integerTypes[b.Result]+" :: "+name)
	case b.HasError() && s >= derived:
		names, lines = append(names, "ierror"), append(lines, "integer, optional, intent(out) :: ierror")
	case b.HasError():
		names, lines = append(names, "ierror"), append(lines, "integer, intent(out) :: ierror")
	}
	return fmt.Sprintf("%s %s(%s)\n  import\n  %s\nend %[1]s\n", keyword, name, strings.Join(names, ", &\n    "), strings.Join(lines, "\n  "))
}

func takesPointer(b table.Binding) bool {
	return slices.ContainsFunc(b.Arguments, func(a table.Argument) bool { return a.Kind == table.Pointer })
}

// interfaces declares a function and its twin for the module mpi. They are generic only where they must be,
// since only a specific procedure takes an element for an array, as old programs expect.
func interfaces(b table.Binding) (text string) {
	for _, name := range []string{b.Name, "P" + b.Name} {
		if takesPointer(b) {
			text += "interface " + name + "\n" + withPointers.body(b, name+"_cptr")
		} else {
			text += "interface\n"
		}
		text += integers.body(b, name) + "end interface\n"
	}
	return text
}

// interfaces08 does the same for mpi_f08. A twin takes no descriptor, since a profiler has none to pass on.
func interfaces08(b table.Binding) (text string) {
	for _, name := range []string{b.Name, "P" + b.Name} {
		body := derived.body(b, name+"_f08")
		if name == b.Name && b.RefusesGaps() {
			body = described.body(b, name+"_f08ts")
		}
		text += "interface " + name + "\n" + body + "end interface\n"
	}
	return text
}
