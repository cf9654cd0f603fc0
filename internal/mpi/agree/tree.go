package agree

// tree is one rank's place in a tree by rank, from which some ranks have gone. A rank hangs
// from its nearest ancestor that is left, or else from the lowest rank left, which is the root.
type tree struct {
	root     int
	parent   int // noParent at the root
	children []int
}

const noParent = -1

// Fanout is how many children a rank has in a job's trees. A level costs a message's latency, or on
// oversubscribed cores a turn of every rank, and one more child far less.
const Fanout = 8

func treeOf(rank, size, fanout int, gone func(int) bool) tree {
	t := tree{parent: noParent}
	var adopt func(int)
	adopt = func(r int) {
		switch {
		case r >= size, r == rank:
		case gone(r):
			for child := range fanout {
				adopt(fanout*r + 1 + child)
			}
		default:
			t.children = append(t.children, r)
		}
	}
	for child := range fanout {
		adopt(fanout*rank + 1 + child)
	}

	for t.root < rank && gone(t.root) {
		t.root++
	}
	for r := rank; r > 0; {
		r = (r - 1) / fanout
		if !gone(r) {
			t.parent = r
			return t
		}
	}
	if t.root == rank {
		adopt(0)
	} else {
		t.parent = t.root
	}
	return t
}
