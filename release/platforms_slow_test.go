//go:build slow

package release

import "testing"

// One platform has the files of macOS and the other those of arm64.
func TestSlowOtherPlatformsTypeCheck(t *testing.T) {
	for _, platform := range []string{"darwin/amd64", "linux/arm64"} {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			if len(load(t, platform, "./...")) == 0 {
				t.Error("no package was checked")
			}
		})
	}
}
