package mesh

import "encoding/json"

// Hosts numbers the hosts of the members with these cards. One that has no card is alone on its host.
func Hosts(cards [][]byte) []int {
	hosts := make([]int, len(cards))
	first := map[string]int{}
	for member, encoded := range cards {
		hosts[member] = member
		var c card
		if json.Unmarshal(encoded, &c) != nil {
			continue
		}
		if host, ok := first[c.Host]; ok {
			hosts[member] = host
		}
		first[c.Host] = hosts[member]
	}
	return hosts
}
