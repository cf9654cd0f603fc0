package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/mpi/internal/table"
)

// A conversion is the C that one argument needs: statements before and after the call, and what the call is given.
// In them @ stands for the argument's name, $ for its C type, and # for its length. fortran/binding.h has the helpers.
type conversion struct{ parameter, before, passed, after string }

func convert(a table.Argument) (c conversion, regular bool) {
	switch a.Kind {
	case table.Absent:
		return conversion{passed: "0"}, true
	case table.Integer, table.Logical, table.IntegerStatus, table.Status08:
		if a.ByValue {
			return conversion{parameter: "const $ *@", passed: "*@"}, true
		}
		if a.Shape == "" {
			return conversion{parameter: "$ *@", passed: "@"}, true
		}
		fallthrough
	case table.Pointer:
		return conversion{parameter: "void *@", passed: "@"}, true
	case table.Buffer:
		return conversion{parameter: "void *@", passed: "buffer_to_c(@)"}, true
	case table.Status, table.Statuses:
		return conversion{parameter: "void *@", passed: "status_to_c(@)"}, true
	case table.Weights:
		return conversion{parameter: "int *@", passed: "weights_to_c(@)"}, true
	case table.Index:
		return conversion{"int *@", "*@ = MPI_UNDEFINED;", "@", "*@ += *@ >= 0;"}, true
	case table.Indices:
		return conversion{"int *@", "# = 0;", "@", "for (int i = 0; i < #; i++) @[i]++;"}, true
	case table.String, table.Name:
		if a.Const {
			return conversion{"const char *@", "OWNED char *c_@ = " + string(a.Kind) + "_to_c(@, @_length);", "c_@", ""}, true
		}
		return conversion{"char *@", "char c_@[LONGEST_STRING + 1] = \"\";", "c_@", "string_to_fortran(@, @_length, c_@);"}, true
	case table.Narrow:
		return convertNarrow(a), true
	case table.Object:
		return convertHandle(a), a.Shape == "" || a.Length != ""
	}
	return conversion{}, false
}

func convertNarrow(a table.Argument) conversion {
	switch {
	case a.ByValue:
		return conversion{parameter: "const int *@", passed: "*@"}
	case a.Shape != "":
		return conversion{"const int *@", "ARRAY_OF($, c_@, #, @[i]);", "c_@", ""}
	}
	return conversion{"int *@", "$ c_@ = 0;", "&c_@", "*@ = (int)c_@;"}
}

// convertHandle writes a handle back after an error too, since some calls that fail still give or free one.
func convertHandle(a table.Argument) conversion {
	prefix := "P" + strings.Replace(a.Type, "Datatype", "Type", 1)
	c := conversion{parameter: "MPI_Fint *@"}
	switch {
	case a.ByValue:
		c.passed = prefix + "_f2c(*@)"
	case a.Shape == "":
		c.before, c.passed, c.after = "$ c_@ = "+prefix+"_f2c(*@);", "&c_@", "if (c_@) *@ = "+prefix+"_c2f(c_@);"
		if a.Intent == "out" {
			c.before = "$ c_@ = " + strings.ToUpper(a.Type) + "_NULL;"
		}
	default:
		element := prefix + "_f2c(@[i])"
		if a.Intent == "out" {
			element = "NULL"
		}
		c.before, c.passed = "ARRAY_OF($, c_@, #, "+element+");", "c_@"
		c.after = "for (int i = 0; i < c_@_count; i++) if (c_@[i]) @[i] = " + prefix + "_c2f(c_@[i]);"
	}
	if a.Intent == "in" {
		c.after = ""
	}
	return c
}

// wrapper returns the C function that Fortran calls. Every argument comes by reference, and then the strings' lengths.
func wrapper(b table.Binding) (string, error) {
	var parameters, lengths, before, passed, after []string
	for _, a := range b.Arguments {
		c, regular := convert(a)
		if !regular {
			return "", fmt.Errorf("%s needs a rule in fortran.txt for %s, or a wrapper in mpi/fortran", b.Name, a.Name)
		}
		fill := strings.NewReplacer("@", a.Name, "$", a.Type, "#", a.Length).Replace
		parameters, passed = append(parameters, fill(c.parameter)), append(passed, fill(c.passed))
		before, after = append(before, fill(c.before)), append(after, fill(c.after))
		if a.Kind == table.String || a.Kind == table.Name {
			lengths = append(lengths, fill("int @_length"))
		}
	}
	result, call := "void", "P"+b.Name+"("+strings.Join(passed, ", ")+")"
	switch {
	case b.HasError():
		parameters, call = append(parameters, "MPI_Fint *ierror"), "give_code(ierror, "+call+")"
	case b.IsFunction():
		result, call = b.Result, "return "+call
	}
	list := join(", ", parameters, lengths)
	if list == "" {
		list = "void"
	}
	return fmt.Sprintf("EXPORT %s %s(%s)\n{\n\t%s\n}\n", result, symbol(b.Name), list, join("\n\t", before, []string{call + ";"}, after)), nil
}

// guard returns the C function that mpi_f08 calls with descriptors. It goes on through the name that a profiler may define.
func guard(b table.Binding) string {
	var parameters, passed, gaps []string
	request := "NULL"
	for _, a := range b.Arguments {
		parameter, value := "void *"+a.Name, a.Name
		if a.Gapless {
			parameter, value = "const struct descriptor *"+a.Name, a.Name+"->address"
			gaps = append(gaps, "has_gaps("+a.Name+")")
		}
		if a.Type == "MPI_Request" {
			request = a.Name
		}
		parameters, passed = append(parameters, parameter), append(passed, value)
	}
	return fmt.Sprintf(`EXPORT void %[1]s_f08_(%[2]svoid *);
EXPORT void %[1]s_f08ts_(%[3]s, MPI_Fint *ierror)
{
	if (%[4]s)
		refuse_gaps(%[5]q, %[6]s, ierror);
	else
		%[1]s_f08_(%[7]s, ierror);
}
`, strings.ToLower(b.Name), strings.Repeat("void *, ", len(passed)), join(", ", parameters), join(" || ", gaps), b.Name, request, join(", ", passed))
}

// symbol is the name of a function's wrapper: gfortran's for its PMPI_ twin.
func symbol(name string) string { return "p" + strings.ToLower(name) + "_" }

// join leaves out the empty items.
func join(separator string, lists ...[]string) string {
	return strings.Join(slices.DeleteFunc(slices.Concat(lists...), func(item string) bool { return item == "" }), separator)
}
