package settings

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

func TestCheckpointsAreReadAsTyped(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, c := range []struct {
		dirText, everyText, dir string
		every                   time.Duration
	}{
		{"", "", "", 0},
		{` "my runs/a" `, "'10 min'", "my runs/a", 10 * time.Minute},
		{"~/saved\r\n", "90", "/home/me/saved", 90 * time.Second},
		{"s3://bucket/a//b", "0:01:30", "s3://bucket/a//b", 90 * time.Second},
		{"Off", "Default", "", 0},
		{"./off", "0", "./off", 0},
	} {
		t.Setenv("MUSTER_CHECKPOINTS", c.dirText)
		t.Setenv("MUSTER_CHECKPOINT_EVERY", c.everyText)
		if dir, every, err := Checkpoints(); dir != c.dir || every != c.every || err != nil {
			t.Errorf("%+v gives %q, %v and %v", c, dir, every, err)
		}
	}
	for _, bad := range []string{"-1s", "100 steps"} {
		t.Setenv("MUSTER_CHECKPOINT_EVERY", bad)
		if _, _, err := Checkpoints(); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "MUSTER_CHECKPOINT_EVERY") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}
