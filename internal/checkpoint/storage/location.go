package storage

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

var (
	// schemes holds the open function of each.
	schemes sync.Map
	// withScheme takes one slash too, which is what cleaning a URL as a path leaves.
	withScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*):/`)
)

// Register has Open pass every location that begins with scheme:// to open, whole.
func Register(scheme string, open func(location string) (Backend, error)) {
	schemes.Store(scheme, open)
}

// Scheme returns that of a location, in lower case, or "" for a path.
func Scheme(location string) string {
	if match := withScheme.FindStringSubmatch(location); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// Open returns the place at a path, a file:// URL, or a URL with a registered scheme. It does not touch the place.
func Open(location string) (*Store, error) {
	scheme := Scheme(location)
	switch u, err := url.Parse(location); {
	case location == "":
		return nil, errors.New("the place for checkpoints has no name")
	case scheme == "":
		return openDirectory(location)
	case err == nil && u.User != nil, err != nil && strings.Contains(location, "@"):
		// This comes before any error that quotes the location.
		return nil, errors.New("the place for checkpoints cannot hold a login")
	case scheme == "file":
		if err != nil || u.Host != "" && u.Host != "localhost" || u.Path == "" || strings.ContainsAny(location, "?#") {
			return nil, fmt.Errorf("checkpoints in %s: a file URL has the form file:///path", location)
		}
		return openDirectory(u.Path)
	}
	open, known := schemes.Load(scheme)
	switch {
	case !known && scheme == "s3":
		return nil, fmt.Errorf(`checkpoints in %s: the program must import _ "github.com/muster-ft/muster/ft/resilient/s3"`, location)
	case !known:
		return nil, fmt.Errorf("checkpoints in %s: the scheme %q is unknown: give a directory or s3://bucket/prefix", location, scheme)
	}
	backend, err := open.(func(string) (Backend, error))(location)
	if err != nil {
		return nil, fmt.Errorf("checkpoints in %s: %w", location, err)
	}
	return New(backend, location), nil
}

// openDirectory fixes the path now, since the program may change its working directory.
func openDirectory(path string) (*Store, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("checkpoints in %s: %w", path, err)
	}
	return New(directory(root), root), nil
}
