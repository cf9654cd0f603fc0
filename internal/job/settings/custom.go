package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// CustomTransport is a transport.Transport. This package lies beneath that one, and cannot name it.
type CustomTransport interface {
	Name() string
	Close() error
}

// customName has a dot. So the launcher, which cannot know what a program adds, still catches a misspelt
// built-in name, and no transport that Muster gains later can clash with a program's own.
var customName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)+$`)

const maxCustomName = 64

// IsCustomTransport reports whether a name has the form of one that a program adds.
func IsCustomTransport(name string) bool {
	return len(name) <= maxCustomName && customName.MatchString(name)
}

// AddTransport adds to CustomTransports.
func (s *Settings) AddTransport(name string, open func() (CustomTransport, error)) error {
	switch {
	case !IsCustomTransport(name):
		return fmt.Errorf("%q is not a name such as acme.fabric: up to %d lower-case letters, digits, - and _, with a dot", name, maxCustomName)
	case open == nil:
		return errors.New("the function that opens it is nil")
	case s.CustomTransports[name] != nil:
		return fmt.Errorf("%q has been added already", name)
	case s.CustomTransports == nil:
		s.CustomTransports = map[string]func() (CustomTransport, error){}
	}
	s.CustomTransports[name] = open
	return nil
}

// TransportsByPreference returns the names of the built-in and the custom transports, the best first. Both
// ends of a link must prefer the same one, so the order cannot depend on that of a program's options.
func (s *Settings) TransportsByPreference() []string {
	const afterSharedMemory = 1
	return slices.Insert(Transports(), afterSharedMemory, slices.Sorted(maps.Keys(s.CustomTransports))...)
}
