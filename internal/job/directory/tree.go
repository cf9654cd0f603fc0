package directory

// fanout is how many members take the table from one, at each of the tree's two levels.
const fanout = 8

// Tree gives each rank the one from which it takes the table, or -1 for the root and for a rank without a card. The
// first ranks of the hosts make one tree, and each is the root of its host's, so the table reaches a host once.
func Tree(entries []Entry) (parents []int) {
	type hostKey struct{ name, space string }
	var firsts []int
	hosts := map[hostKey][]int{}
	parents = make([]int, len(entries))
	for rank, e := range entries {
		parents[rank] = -1
		if e.Card == nil {
			continue
		}
		key := hostKey{e.Host, e.Process.Space}
		earlier := hosts[key]
		hosts[key] = append(earlier, rank)
		if len(earlier) == 0 {
			earlier, firsts = firsts, append(firsts, rank)
		}
		if len(earlier) > 0 {
			parents[rank] = earlier[(len(earlier)-1)/fanout]
		}
	}
	return parents
}
