package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/job/settings"
)

// Checkpoints returns where ranks that are given a Config's Env keep theirs, or "".
func Checkpoints(env []string) string {
	return settings.ParseCheckpoints(ranksValue(env, "MUSTER_CHECKPOINTS"))
}

// withCheckpoints adds to a Config's Env what a job with checkpoints needs.
func withCheckpoints(env []string) ([]string, error) {
	place := Checkpoints(env)
	if place == "" {
		return env, nil
	}
	env = slices.Clone(env)
	// A wrapper script may give each rank a working directory of its own.
	if storage.Scheme(place) == "" {
		path, err := filepath.Abs(place)
		if err != nil {
			return nil, fmt.Errorf("checkpoints in %s: %w", place, err)
		}
		env = append(env, "MUSTER_CHECKPOINTS="+path)
	}
	// A version that is skipped, or a write that fails, is reported at this level and nowhere else.
	if ranksValue(env, "MUSTER_LOG") == "" {
		env = append(env, "MUSTER_LOG=error")
	}
	return env, nil
}

// ranksValue is what a rank would read from a variable.
func ranksValue(env []string, name string) string {
	value := os.Getenv(name)
	for _, entry := range env {
		if text, found := strings.CutPrefix(entry, name+"="); found {
			value = text
		}
	}
	return settings.Unquote(value)
}
