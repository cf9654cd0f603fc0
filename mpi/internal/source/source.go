// Package source finds MPI's names in C files.
package source

import (
	"os"
	"path/filepath"
	"regexp"
)

var (
	definition = regexp.MustCompile(`(?m)^\w+ P(MPIX?_\w+)\(`)
	wrapper    = regexp.MustCompile(`(?m)^EXPORT \w+ (pmpix?_\w+)\(`)
	use        = regexp.MustCompile(`\b(MPIX?_[A-Z]_?[a-z]\w*)`)
)

// Built returns the functions that the C files in dir define, by their MPI_ names.
func Built(dir string) (map[string]bool, error) { return find(dir, definition) }

// Wrappers returns the symbols for Fortran that the C files in dir define.
func Wrappers(dir string) (map[string]bool, error) { return find(dir, wrapper) }

// Used returns the functions, and the types, that the C files in dir name.
func Used(dir string) (map[string]bool, error) { return find(dir, use) }

func find(dir string, name *regexp.Regexp) (map[string]bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext != ".c" && ext != ".h" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for _, match := range name.FindAllSubmatch(text, -1) {
			found[string(match[1])] = true
		}
	}
	return found, nil
}
