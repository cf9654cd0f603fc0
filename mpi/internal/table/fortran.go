package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Kind says how an argument is declared in Fortran, and how it becomes C's.
type Kind string

// The kinds. A parameter's C type gives the first eight, and only a rule gives the rest.
const (
	Integer  Kind = "integer" // of the width that C has
	Object   Kind = "handle"
	Buffer   Kind = "buffer"
	String   Kind = "string" // blanks at both ends are dropped
	Status   Kind = "status"
	Status08 Kind = "derived-status" // of mpi_f08's type in every binding
	Callback Kind = "callback"
	Unknown  Kind = "unknown"

	Absent        Kind = "absent" // Fortran has no such argument
	Logical       Kind = "logical"
	Address       Kind = "address" // an integer that is as wide as one
	Pointer       Kind = "pointer" // an address or a C_PTR
	Detached      Kind = "detached"
	Narrow        Kind = "narrow" // a plain integer for C's MPI_Aint
	Name          Kind = "name"   // a string whose leading blanks count
	Strings       Kind = "strings"
	StringTable   Kind = "string-table"
	Statuses      Kind = "statuses"
	IntegerStatus Kind = "integer-status" // an array in every binding
	Weights       Kind = "weights"
	Index         Kind = "index" // counts from 1
	Indices       Kind = "indices"
)

// An Argument is a parameter as Fortran has it.
type Argument struct {
	Name string
	Kind Kind
	// Type is C's, without const, pointers or brackets.
	Type string
	// Shape is "" for a scalar.
	Shape                string
	ByValue, Const, Kept bool
	Intent, Length       string
	// Gapless is set for a buffer that must be the program's own memory, and not the compiler's copy of it.
	Gapless bool
}

// A Binding is a function as Fortran has it.
type Binding struct {
	Result, Name string
	Arguments    []Argument
	// Removed ones are older than mpi_f08, which lacks them.
	Removed bool
}

// IsFunction is false for a subroutine.
func (b Binding) IsFunction() bool { return b.Result != "int" }

// HasError reports whether the last argument in Fortran is ierror.
func (b Binding) HasError() bool { return !b.IsFunction() && b.Name != "MPI_Pcontrol" }

// RefusesGaps reports whether an argument is Gapless.
func (b Binding) RefusesGaps() bool {
	return slices.ContainsFunc(b.Arguments, func(a Argument) bool { return a.Gapless })
}

type rule struct {
	functions, parameters *regexp.Regexp
	settings              []string
}

// settings returns those of the rules that match.
func settings(rules []rule, function, parameter string) map[string]string {
	found := map[string]string{}
	_, function, _ = strings.Cut(function, "_")
	for _, r := range rules {
		if r.parameters.MatchString(parameter) && r.functions.MatchString(function) {
			for _, setting := range r.settings {
				key, value, _ := strings.Cut(setting, "=")
				found[key] = value
			}
		}
	}
	return found
}

// Bindings returns the functions that Fortran has.
func Bindings() (all []Binding, err error) {
	var rules []rule
	for _, row := range rows("fortran.txt") {
		rules = append(rules, rule{regexp.MustCompile("^(" + row[0] + ")$"), regexp.MustCompile("^(" + row[1] + ")$"), row[2:]})
	}
	handles := OpenMPI.HandleTypes()
	for _, f := range Functions() {
		only := settings(rules, f.Name, "-")["only"]
		if only == "c" {
			continue
		}
		b := Binding{Result: f.Result, Name: f.Name, Removed: only == "mpi"}
		for _, parameter := range f.Parameters {
			if parameter == "void" || parameter == "..." {
				continue
			}
			a := parseArgument(parameter, handles)
			if a.apply(settings(rules, f.Name, a.Name)); a.Kind == Unknown {
				return nil, fmt.Errorf("%s: fortran.txt needs a rule for %q", f.Name, parameter)
			}
			b.Arguments = append(b.Arguments, a)
		}
		all = append(all, b)
	}
	return all, nil
}

var declaration = regexp.MustCompile(`^(const )?(\w+) ?(\**) ?(\w+)(\[\](?:\[(\d)\])?)?$`)

func parseArgument(parameter string, handles []string) Argument {
	match := declaration.FindStringSubmatch(parameter)
	if match == nil {
		return Argument{Kind: Unknown}
	}
	a := Argument{Const: match[1] != "", Type: match[2], Name: match[4], ByValue: match[3]+match[5] == ""}
	if match[5] != "" && a.Type != "char" {
		a.Shape = strings.TrimPrefix(match[6]+",*", ",")
	}
	switch {
	case len(match[3]) > 1 || match[3] != "" && match[5] != "":
		a.Kind = Unknown
	case slices.Contains([]string{"int", "MPI_Fint", "MPI_Aint", "MPI_Offset", "MPI_Count"}, a.Type):
		a.Kind = Integer
	case slices.Contains(handles, a.Type):
		a.Kind = Object
	case strings.HasSuffix(a.Type, "_function"):
		a.Kind = Callback
	default:
		kinds := map[string]Kind{"void": Buffer, "char": String, "MPI_Status": Status, "MPI_F08_status": Status08}
		if a.Kind = kinds[a.Type]; a.Kind == "" {
			a.Kind = Unknown
		}
	}
	return a
}

func (a *Argument) apply(settings map[string]string) {
	if kind, found := settings["kind"]; found {
		a.Kind = Kind(kind)
	}
	if a.Kind == Weights {
		a.Shape = "*"
	}
	switch intent, found := settings["intent"]; {
	case a.Kind == Callback:
	case a.ByValue || a.Const:
		a.Intent = "in"
	case slices.Contains([]Kind{Buffer, Detached, Status, Statuses, IntegerStatus}, a.Kind): // a call may leave part as it was
	case found:
		a.Intent = intent
	case a.Shape == "":
		a.Intent = "out"
	}
	if name, found := settings["name"]; found {
		a.Name = strings.ReplaceAll(name, "$0", a.Name)
	}
	a.Length, a.Kept = settings["length"], a.Kind == Buffer || settings["kept"] == "yes"
	a.Gapless = a.Kind == Buffer && settings["gaps"] == "no"
}

// HandleTypes returns the names of the types of handles.
func (f Face) HandleTypes() (all []string) {
	for _, h := range f.Handles() {
		all = append(all, h.Type)
	}
	return slices.Compact(all)
}
