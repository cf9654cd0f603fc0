package settings

import (
	"fmt"
	"regexp"
)

// customName has a dot. So the launcher, which cannot know what a program adds, still catches a misspelt
// built-in name, and no transport that Muster gains later can clash with a program's own.
var customName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)+$`)

const maxCustomName = 64

// CheckCustomTransport refuses a name that lacks the form of one that a program adds.
func CheckCustomTransport(name string) error {
	if len(name) > maxCustomName || !customName.MatchString(name) {
		return fmt.Errorf("%q is not a name such as acme.fabric: up to %d lower-case letters, digits, - and _, with a dot", name, maxCustomName)
	}
	return nil
}
