package agree

// tree is one rank's place in a binary tree by rank, from which some ranks have gone. A rank hangs
// from its nearest ancestor that is left, or else from the lowest rank left, which is the root.
type tree struct {
	root     int
	parent   int // noParent at the root
	children []int
}

const noParent = -1

func treeOf(rank, size int, gone func(int) bool) tree {
	t := tree{parent: noParent}
	var adopt func(int)
	adopt = func(r int) {
		switch {
		case r >= size, r == rank:
		case gone(r):
			adopt(2*r + 1)
			adopt(2*r + 2)
		default:
			t.children = append(t.children, r)
		}
	}
	adopt(2*rank + 1)
	adopt(2*rank + 2)

	for t.root < rank && gone(t.root) {
		t.root++
	}
	for r := rank; r > 0; {
		if r = (r - 1) / 2; !gone(r) {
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
