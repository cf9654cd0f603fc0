// Command gen writes the parts of the C library that follow from its table: for each face the headers, the
// predefined objects, the MPI_ names of the functions, and a stub for each that the front does not define.
//
//	gen FRONT OUT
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

// face is what the templates see.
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

var helpers = template.FuncMap{
	"join":        strings.Join,
	"isExtension": func(name string) bool { return strings.HasPrefix(name, "MPIX_") },
	"kind": func(handleType string) string {
		return "KIND_" + strings.ToUpper(strings.TrimPrefix(handleType, "MPI_"))
	},
	"isWord": regexp.MustCompile(`^\w+$`).MatchString,
	"callbackOwners": func() map[string]string {
		return map[string]string{"MPI": "Comm", "MPI_COMM": "Comm", "MPI_TYPE": "Type", "MPI_WIN": "Win"}
	},
	"has": slices.Contains[[]string],
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: gen FRONT OUT")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate(front, out string) error {
	built, err := source.Built(front)
	if err != nil {
		return err
	}
	all := template.Must(template.New("").Funcs(helpers).ParseFS(templates, "templates/*"))
	for _, f := range table.Faces {
		dir := filepath.Join(out, f.String())
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		for _, t := range all.Templates() {
			name, isFile := strings.CutSuffix(t.Name(), ".in")
			if !isFile {
				continue
			}
			var text bytes.Buffer
			if err := t.Execute(&text, face{f, built}); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
