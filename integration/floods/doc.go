// Package floods tests that no rank can make another, or itself, hold memory without bound.
// The floods add up to gigabytes, so they need the slow tag.
package floods
