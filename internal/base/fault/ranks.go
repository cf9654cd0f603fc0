package fault

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Ranks writes a set as "rank 3" or "ranks 0-2,5".
func Ranks(members []int) string {
	members = slices.Compact(slices.Sorted(slices.Values(members)))
	switch len(members) {
	case 0:
		return ""
	case 1:
		return fmt.Sprint("rank ", members[0])
	}
	var runs []string
	for len(members) > 0 {
		n := 1
		for n < len(members) && members[n] == members[0]+n {
			n++
		}
		run := strconv.Itoa(members[0])
		if n > 1 {
			run += fmt.Sprint("-", members[n-1])
		}
		runs, members = append(runs, run), members[n:]
	}
	return "ranks " + strings.Join(runs, ",")
}
