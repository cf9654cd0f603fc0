//go:build !verbs

package nic

// HasVerbs reports whether this program has the verbs transport.
const HasVerbs = false
