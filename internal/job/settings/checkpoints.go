package settings

import (
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/host/env"
)

// Checkpoints returns the place for checkpoints, or "", and the least time between two writes to it, or zero.
func Checkpoints() (dir string, every time.Duration, err error) {
	err = fill(true, &every, "MUSTER_CHECKPOINT_EVERY", ParseCheckpointEvery)
	return ParseCheckpoints(Variable("MUSTER_CHECKPOINTS")), every, err
}

// ParseCheckpoints reads a path or a URL. It returns "" for a no: a directory called off is ./off.
func ParseCheckpoints(text string) string {
	text = Unquote(text)
	if on, err := ParseSwitch(text); err == nil && !on {
		return ""
	}
	return env.ExpandHome(text)
}

// ParseCheckpointEvery reads a duration. Zero stands for the default.
func ParseCheckpointEvery(text string) (time.Duration, error) {
	switch strings.ToLower(Unquote(text)) {
	case "auto", "default":
		return 0, nil
	}
	return ParseDuration(text)
}
