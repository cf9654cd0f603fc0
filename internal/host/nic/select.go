package nic

import (
	"path"
	"slices"
	"strings"
)

// Selected reports whether selectors choose a rail, given what says whether one of them means it. As in
// NCCL, a ^ makes exclusions of its own selector and of all that follow. With only those, or with no
// selectors, everything else is chosen.
func Selected(selectors []string, means func(selector string) bool) bool {
	wanted, excluded := Divide(selectors)
	return (len(wanted) == 0 || slices.ContainsFunc(wanted, means)) && !slices.ContainsFunc(excluded, means)
}

// Divide separates the exclusions. It drops their marks, and the = with which NCCL asks for an exact name.
func Divide(selectors []string) (wanted, excluded []string) {
	for _, selector := range selectors {
		if rest, marked := strings.CutPrefix(selector, "^"); marked || excluded != nil {
			excluded = append(excluded, strings.TrimPrefix(rest, "="))
		} else {
			wanted = append(wanted, strings.TrimPrefix(rest, "="))
		}
	}
	return wanted, excluded
}

// Matches reports whether a name fits a shell's pattern, such as eth*.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
	return matched
}

// Unselected says why selectors pass over a rail.
func Unselected(selectors []string) string {
	if _, excluded := Divide(selectors); excluded != nil {
		return "it is left out by " + strings.Join(selectors, ", ")
	}
	return "it is not among " + strings.Join(selectors, ", ")
}
