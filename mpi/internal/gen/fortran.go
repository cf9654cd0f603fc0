package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/mpi/internal/table"
)

// fortran is what the Fortran templates see. The bindings have the binary interface of Open MPI's.
type fortran struct {
	table.Face
	Bindings []table.Binding
	// Written holds the symbols that mpi/fortran defines by hand.
	Written map[string]bool
}

// A parameter is a named constant. Type is set for a handle.
type parameter struct{ Name, Value, Type string }

// Parameters returns the constants and handles that Fortran has: those of the extensions, or the rest.
func (f fortran) Parameters(extensions bool) (all []parameter) {
	for _, h := range f.Handles() {
		all = append(all, parameter{h.Name, h.Index, h.Type})
	}
	// Programs name these even where the compiler has no such numbers.
	all = append(all, parameter{"MPI_INTEGER16", "0", "MPI_Datatype"}, parameter{"MPI_REAL2", "0", "MPI_Datatype"})
	for _, c := range table.Constants() {
		value := c.Values[f.Face]
		number, err := strconv.Atoi(value)
		same := slices.IndexFunc(all, func(p parameter) bool { return p.Name == value })
		field, isField := strings.CutPrefix(c.Name, "MPI_F_")
		switch {
		case same >= 0:
			all = append(all, parameter{c.Name, all[same].Value, all[same].Type})
		case err != nil, strings.HasPrefix(c.Name, "MPI_T_"), c.Name == "MPI_DISPLACEMENT_CURRENT": // the last is an offset
		case field == "STATUS_SIZE":
			all = append(all, parameter{Name: "MPI_STATUS_SIZE", Value: value})
		case isField: // an index, from 1
			all = append(all, parameter{Name: "MPI_" + field, Value: strconv.Itoa(number + 1)})
		case strings.HasPrefix(c.Name, "MPI_MAX_"): // a string has no terminator
			all = append(all, parameter{Name: c.Name, Value: strconv.Itoa(number - 1)})
		default:
			all = append(all, parameter{Name: c.Name, Value: value})
		}
	}
	return slices.DeleteFunc(all, func(p parameter) bool { return isExtension(p.Name) != extensions })
}

// Constant returns the value of one.
func (f fortran) Constant(name string) string {
	all := table.Constants()
	return all[slices.IndexFunc(all, func(c table.Constant) bool { return c.Name == name })].Values[f.Face]
}

// A number is a type that MPI_Sizeof takes. Its name is part of the names of the specific procedures.
type number struct {
	Name, Type string
	Bytes      int
}

func (fortran) Numbers() []number {
	return []number{
		{"character", "character", 1}, {"logical", "logical", 4},
		{"int8", "integer(1)", 1}, {"int16", "integer(2)", 2}, {"int32", "integer(4)", 4}, {"int64", "integer(8)", 8},
		{"real32", "real(4)", 4}, {"real64", "real(8)", 8}, {"real128", "real(16)", 16},
		{"complex32", "complex(4)", 8}, {"complex64", "complex(8)", 16}, {"complex128", "complex(16)", 32},
	}
}

// A rank is one for which MPI_Sizeof has a specific procedure.
type rank struct{ Name, Shape string }

func (fortran) Ranks(highest int) []rank {
	all := []rank{{"scalar", ""}}
	for n := 1; n <= highest; n++ {
		all = append(all, rank{"r" + strconv.Itoa(n), "(" + strings.Repeat("1,", n-1) + "*)"})
	}
	return all
}

// Callbacks maps the predefined callbacks to their interfaces in mpi_f08.
func (fortran) Callbacks() map[string]string {
	all := map[string]string{"MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function"}
	for prefix, owner := range callbackOwners() {
		all[prefix+"_NULL_COPY_FN"], all[prefix+"_DUP_FN"] = "MPI_"+owner+"_copy_attr_function", "MPI_"+owner+"_copy_attr_function"
		all[prefix+"_NULL_DELETE_FN"] = "MPI_" + owner + "_delete_attr_function"
	}
	return all
}

// Symbols maps each name that the library exports to the wrapper that it stands for.
func (f fortran) Symbols() map[string]string {
	all := map[string]string{}
	// Compilers and their flags spell a name in four ways.
	spell := func(name, wrapper string) {
		lower := strings.ToLower(name)
		all[lower], all[lower+"_"], all[lower+"__"], all[strings.ToUpper(name)] = wrapper, wrapper, wrapper, wrapper
	}
	add := func(name, wrapper string) {
		for _, twin := range []string{name, "P" + name} {
			spell(twin, wrapper)
			all[strings.ToLower(twin)+"_f08_"] = wrapper
			if modern := wrapper + "f08_"; f.Written[modern] {
				all[strings.ToLower(twin)+"_f08_"] = modern
			}
		}
		all["o"+strings.ToLower(name)+"_f"] = wrapper // Open MPI's own library for mpi_f08 calls this
	}
	for _, b := range f.Bindings {
		if add(b.Name, symbol(b.Name)); takesPointer(b) {
			add(b.Name+"_cptr", symbol(b.Name))
		}
	}
	for _, u := range f.Undeclared() {
		if _, bound := all[symbol(u.Same)]; bound {
			add(u.Name, symbol(u.Same))
		}
	}
	add("MPI_F_sync_reg", symbol("MPI_F_sync_reg"))
	for name := range f.Callbacks() {
		spell(name, strings.ToLower(name)+"_")
		all["__mpi_f08_callbacks_MOD_"+strings.ToLower(name)] = strings.ToLower(name) + "_"
	}
	for _, n := range f.Numbers() {
		for _, r := range f.Ranks(15) {
			name, wrapper := "mpi_sizeof_"+n.Name+"_"+r.Name+"_", "pmpi_sizeof_"+n.Name+"_scalar_"
			all[name], all["p"+name] = wrapper, wrapper
		}
	}
	return all
}
