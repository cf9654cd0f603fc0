package match

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type item struct{ entry Entry[item] }

// searchable is either kind of queue.
type searchable interface {
	Push(*Entry[item], Key, *item)
	Insert(*Entry[item], Key, *item, func(*item) bool)
	Find(Key) *item
	Len() int
}

func keys(least int32) *rapid.Generator[Key] {
	return rapid.Custom(func(t *rapid.T) Key {
		return Key{rapid.Int32Range(least, 4).Draw(t, "source"), rapid.Int32Range(least, 9).Draw(t, "tag")}
	})
}

func TestFindAgreesWithAScan(t *testing.T) {
	patterns, messages := keys(Any), keys(0)
	t.Run("receives", rapid.MakeCheck(func(t *rapid.T) {
		compare(t, &Receives[item]{}, patterns, messages, Key.accepts)
	}))
	t.Run("messages", rapid.MakeCheck(func(t *rapid.T) {
		compare(t, &Messages[item]{}, messages, patterns, func(queued, sought Key) bool { return sought.accepts(queued) })
	}))
}

func compare(t *rapid.T, q searchable, queued, sought *rapid.Generator[Key], matches func(queued, sought Key) bool) {
	// Removed items come back under other keys, as pooled requests do.
	var list, spare []*item
	remove := func(i int) {
		list[i].entry.Remove()
		spare = append(spare, list[i])
		list = slices.Delete(list, i, i+1)
	}
	t.Repeat(map[string]func(*rapid.T){
		"push": func(t *rapid.T) {
			for _, key := range rapid.SliceOfN(queued, 1, 30).Draw(t, "keys") {
				it := &item{}
				if last := len(spare) - 1; last >= 0 {
					it, spare = spare[last], spare[:last]
				}
				q.Push(&it.entry, key, it)
				list = append(list, it)
			}
		},
		"insert": func(t *rapid.T) {
			it, at := &item{}, rapid.IntRange(0, len(list)).Draw(t, "place")
			q.Insert(&it.entry, queued.Draw(t, "key"), it, func(other *item) bool { return slices.Index(list, other) >= at })
			list = slices.Insert(list, at, it)
		},
		"take": func(t *rapid.T) {
			for _, key := range rapid.SliceOfN(sought, 1, 30).Draw(t, "keys") {
				i := slices.IndexFunc(list, func(it *item) bool { return matches(it.entry.Key, key) })
				if found := q.Find(key); i != slices.Index(list, found) || i < 0 && found != nil {
					t.Fatalf("Find(%v) gave item %d, want %d", key, slices.Index(list, found), i)
				} else if found != nil {
					remove(i)
				}
			}
		},
		"cancel": func(t *rapid.T) {
			if len(list) > 0 {
				remove(rapid.IntRange(0, len(list)-1).Draw(t, "index"))
			}
		},
		"": func(t *rapid.T) {
			if q.Len() != len(list) {
				t.Fatalf("Len is %d, want %d", q.Len(), len(list))
			}
		},
	})
}

// reverseWork counts the entries that are indexed while n are matched, newest first. Apart from
// those, a search looks at no more than mostSteps entries and one list of the index for each pattern.
func reverseWork(t *testing.T, s searchable, q *queue[item], n int, queued, sought func(tag int32) Key) (work int) {
	items := make([]item, n)
	for i := range items {
		s.Push(&items[i].entry, queued(int32(i)), &items[i])
	}
	for i := n - 1; i >= 0; i-- {
		indexed := q.index != nil
		if s.Find(sought(int32(i))) != &items[i] {
			t.Fatalf("item %d was not found", i)
		}
		if i > mostSteps+freeSteps && q.index == nil {
			t.Fatalf("a search went %d deep without the index", i)
		}
		if !indexed && q.index != nil {
			work += q.length
		}
		items[i].entry.Remove()
	}
	return work
}

func TestMatchingInReverseIsLinear(t *testing.T) {
	exact, wild := func(tag int32) Key { return Key{1, tag} }, func(tag int32) Key { return Key{Any, tag} }
	for _, n := range []int{10_000, 100_000} {
		for _, pattern := range []func(int32) Key{exact, wild} {
			var receives Receives[item]
			var messages Messages[item]
			posted := reverseWork(t, &receives, &receives.queue, n, pattern, exact)
			unexpected := reverseWork(t, &messages, &messages.queue, n, exact, pattern)
			if max(posted, unexpected) > 2*n || receives.index != nil || messages.index != nil {
				t.Errorf("%d entries were indexed %d and %d times, or an index outlives them", n, posted, unexpected)
			}
		}
	}
}

func TestTheIndexStaysSmallUnderAStream(t *testing.T) {
	const depth = 100
	var q Messages[item]
	items := make([]item, depth)
	for i := range 100_000 {
		it := &items[i%depth]
		if it.entry.Queued() {
			it.entry.Remove()
		}
		q.Push(&it.entry, Key{0, int32(i)}, it)
		if q.Find(Key{1, Any}) != nil || len(q.index) > 20*depth {
			t.Fatalf("after %d messages the index has %d keys, or a probe found one", i, len(q.index))
		}
	}
}
