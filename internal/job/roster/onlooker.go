package roster

import (
	"net/url"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// An Onlooker follows the latest run, of whatever job, in a watch that began before it. Unlike a
// Feed it misses nothing of a run that is over before anybody could find it.
type Onlooker struct{ run *Roster }

// Interpret takes each change of the watch in turn, and returns the fact that it wrote, if any.
func (o *Onlooker) Interpret(change *clientv3.Event) (Event, bool) {
	if change.Type != clientv3.EventTypePut {
		return Event{}, false
	}
	if escaped, ok := strings.CutSuffix(strings.TrimPrefix(string(change.Kv.Key), rootPrefix), "/"+recordName); ok {
		job, nameErr := url.PathUnescape(escaped)
		if record, err := decode[Record](change.Kv.Key, change.Kv.Value); err == nil && nameErr == nil {
			o.run = &Roster{Record: record, keys: keysOf(job, record), encoded: string(change.Kv.Value)}
		}
	}
	if o.run == nil {
		return Event{}, false
	}
	return o.run.written(change.Kv)
}
