package etcd

import (
	"iter"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// interest is the changes that a watch asks for. With no end it is in one key.
type interest struct {
	key, end      string
	puts, deletes bool
}

func (i interest) covers(change *mvccpb.Event) bool {
	key := string(change.Kv.Key)
	return (change.Type == mvccpb.Event_PUT && i.puts || change.Type == mvccpb.Event_DELETE && i.deletes) &&
		(key == i.key || key > i.key && key < i.end)
}

// stem begins every key of the interest.
func (i interest) stem() string {
	if i.end == "" {
		return i.key
	}
	n := 0
	for n < min(len(i.key), len(i.end)) && i.key[n] == i.end[n] {
		n++
	}
	return i.key[:n]
}

// audience is the watches with one interest.
type audience struct {
	interest
	watches []*watch
}

// audiences has them by stem, so that a change costs nothing for the watches that do not want it.
type audiences map[string][]*audience

func (all audiences) add(wanted interest, w *watch) {
	stem := wanted.stem()
	i := slices.IndexFunc(all[stem], func(a *audience) bool { return a.interest == wanted })
	if i < 0 {
		i, all[stem] = len(all[stem]), append(all[stem], &audience{interest: wanted})
	}
	all[stem][i].watches = append(all[stem][i].watches, w)
}

// of yields the watches that want a change, and forgets those among them that have ended.
func (all audiences) of(change *mvccpb.Event) iter.Seq[*watch] {
	return func(yield func(*watch) bool) {
		for n := range len(change.Kv.Key) + 1 {
			for _, a := range all[string(change.Kv.Key[:n])] {
				if !a.covers(change) {
					continue
				}
				a.watches = slices.DeleteFunc(a.watches, func(w *watch) bool { return w.closed || w.process.Dead() })
				for _, w := range a.watches {
					if !yield(w) {
						return
					}
				}
			}
		}
	}
}
