// Package env reads the environment's variables as people type them.
package env

import (
	"fmt"
	"os"
	"strings"
)

// Get returns a variable's value, unquoted.
func Get(name string) string { return Unquote(os.Getenv(name)) }

// Unquote drops the spaces and quotes round a value, which `docker run --env-file` and Compose's lists
// pass on as they were typed, and the byte order mark of a file that held it.
func Unquote(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	for _, quote := range []string{`"`, `'`} {
		if len(text) >= 2 && strings.HasPrefix(text, quote) && strings.Index(text[1:], quote) == len(text)-2 {
			return strings.TrimSpace(text[1 : len(text)-1])
		}
	}
	return text
}

// Path is Get for the name of a file.
func Path(name string) string { return ExpandHome(Get(name)) }

// ExpandHome expands a leading ~, which no shell has if it was quoted or came after --flag=.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// ParseSwitch reads a yes or a no.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "t", "yes", "y", "on", "enable", "enabled":
		return true, nil
	case "0", "false", "f", "no", "n", "off", "disable", "disabled", "none":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither 1 nor 0", text)
}
