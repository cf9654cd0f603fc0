// Command gen writes the parts of the library that follow from its table. For each face those are the headers, the
// predefined objects, the MPI_ names of the functions, and a stub for each that the front does not define.
// For Fortran they are the include files, the modules, and the wrappers that are not written by hand.
//
//	gen MPI OUT
package main

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/muster-ft/muster/mpi/internal/source"
	"github.com/muster-ft/muster/mpi/internal/table"
)

//go:embed templates
var templates embed.FS

// face is what the C templates see.
type face struct {
	table.Face
	Built map[string]bool
}

func (f face) IsOpenMPI() bool             { return f.Face == table.OpenMPI }
func (f face) Functions() []table.Function { return table.Functions() }
func (f face) Constants() []table.Constant { return table.Constants() }

// Sizes lists those of Open MPI's predefined objects.
func (f face) Sizes() (sizes []string) {
	for _, h := range f.Handles() {
		if !slices.Contains(sizes, h.ObjectBytes) {
			sizes = append(sizes, h.ObjectBytes)
		}
	}
	return sizes
}

func isExtension(name string) bool { return strings.HasPrefix(name, "MPIX_") }

// callbackOwners maps the prefixes of the predefined callbacks to the objects that they serve.
func callbackOwners() map[string]string {
	return map[string]string{"MPI": "Comm", "MPI_COMM": "Comm", "MPI_TYPE": "Type", "MPI_WIN": "Win"}
}

var helpers = template.FuncMap{
	"join":        strings.Join,
	"isExtension": isExtension,
	"kind": func(handleType string) string {
		return "KIND_" + strings.ToUpper(strings.TrimPrefix(handleType, "MPI_"))
	},
	"isWord":         regexp.MustCompile(`^\w+$`).MatchString,
	"callbackOwners": callbackOwners,
	"has":            slices.Contains[[]string],
	"list":           func(items ...string) []string { return items },
	"lower":          strings.ToLower,
	"hasPrefix":      strings.HasPrefix,
	"trimPrefix":     strings.TrimPrefix,
	"trimSuffix":     strings.TrimSuffix,
	"symbol":         symbol,
	"wrapper":        wrapper,
	"guard":          guard,
	"interfaces":     interfaces,
	"interfaces08":   interfaces08,
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: gen MPI OUT")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate(mpi, out string) error {
	built, err := source.Built(filepath.Join(mpi, "front"))
	if err != nil {
		return err
	}
	for _, f := range table.Faces {
		if err := expand("templates/*.in", face{f, built}, filepath.Join(out, f.String())); err != nil {
			return err
		}
	}
	written, err := source.Wrappers(filepath.Join(mpi, "fortran"))
	if err != nil {
		return err
	}
	bindings, err := table.Bindings()
	if err != nil {
		return err
	}
	return expand("templates/fortran/*", fortran{table.OpenMPI, bindings, written}, filepath.Join(out, "fortran"))
}

// expand writes a file for each of the templates whose name ends in ".in".
func expand[Data face | fortran](pattern string, data Data, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, t := range template.Must(template.New("").Funcs(helpers).ParseFS(templates, pattern)).Templates() {
		name, isFile := strings.CutSuffix(t.Name(), ".in")
		if !isFile {
			continue
		}
		var text bytes.Buffer
		if err := t.Execute(&text, data); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
