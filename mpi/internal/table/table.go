// Package table holds the one description of MPI from which both faces of the C library are generated.
package table

import (
	"embed"
	"slices"
	"strings"
)

//go:embed *.txt
var files embed.FS

// A Face is a binary interface.
type Face int

// The faces, in the order of the table's columns.
const (
	OpenMPI Face = iota
	MPICH
)

// Faces lists them all.
var Faces = []Face{OpenMPI, MPICH}

func (f Face) String() string { return [...]string{"openmpi", "mpich"}[f] }

// A Function is declared by both faces.
type Function struct {
	Result, Name string
	Parameters   []string
}

// An Undeclared function is only exported. Same, if set, is the declared function that it stands for.
type Undeclared struct{ Name, Same string }

// A Constant has a C expression for each face.
type Constant struct {
	Name   string
	Values []string
}

// A Handle is a predefined one.
type Handle struct {
	Type, Name string
	// Object and ObjectBytes describe what Open MPI exports for it, and Index is its Fortran handle there.
	Object, ObjectBytes, Index string
	// Value is MPICH's, or "" if it has none.
	Value string
	// Family and Size are a datatype's.
	Family, Size string
}

// rows returns the words of each line of a file, without comments and blank lines.
func rows(name string) (all [][]string) {
	text, _ := files.ReadFile(name) // it is embedded
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			all = append(all, words)
		}
	}
	return all
}

// Functions returns those that are declared.
func Functions() (all []Function) {
	for _, row := range rows("functions.txt") {
		all = append(all, Function{row[0], row[1], strings.Split(strings.Join(row[2:], " "), ", ")})
	}
	return all
}

// Undeclared returns the functions that the face only exports.
func (f Face) Undeclared() (all []Undeclared) {
	section := ""
	for _, row := range rows("undeclared.txt") {
		switch {
		case row[0] == "=":
			section = row[1]
		case section != f.String():
		case len(row) == 3:
			all = append(all, Undeclared{row[0], row[2]})
		default:
			all = append(all, Undeclared{Name: row[0]})
		}
	}
	return all
}

// Constants returns them all.
func Constants() (all []Constant) {
	for _, row := range rows("constants.txt") {
		all = append(all, Constant{row[0], row[1:]})
	}
	return all
}

// Handles returns those that the face has.
func (f Face) Handles() (all []Handle) {
	var section []string
	for _, row := range rows("handles.txt") {
		if row[0] == "=" {
			section = row
		} else if row = append(slices.Clip(row), "", ""); f == OpenMPI || row[3] != "-" {
			all = append(all, Handle{
				Type: section[1], Name: row[0], Object: row[1], ObjectBytes: section[2], Index: row[2],
				Value: strings.TrimPrefix(row[3], "-"), Family: row[4], Size: row[5],
			})
		}
	}
	return all
}
