package roster

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// span is the keys from one up to, and without, another.
type span struct {
	from, end string
	namesOnly bool
	firstOnly bool
}

func (k keys) dir(name string) span {
	return span{from: k.run + name, end: clientv3.GetPrefixRangeEnd(k.run + name)}
}

func only(key string) span { return span{from: key, end: key + "\x00"} }

func (s span) names() span {
	s.namesOnly = true
	return s
}

func (s span) get(limit, revision int64) clientv3.Op {
	if s.firstOnly {
		limit = 1
	}
	options := []clientv3.OpOption{clientv3.WithRange(s.end), clientv3.WithLimit(limit), clientv3.WithRev(revision)}
	if s.namesOnly {
		options = append(options, clientv3.WithKeysOnly())
	}
	return clientv3.OpGet(s.from, options...)
}

// pager reads any number of keys over any link. A call to etcd has a deadline, so it asks for fewer keys after one that
// ran out of time, and for more after a quick one.
type pager struct {
	roster      *Roster
	limit, most int64 // keys of each span in a page
	// pinned has every page read at the revision of the first. Keys that never change do without, and outlast a compaction.
	pinned bool
}

// scan reads spans at one revision, unless the run has gone. A small job takes one call. It rides out a short
// outage by itself, and must not be given the deadline of one call.
func (r *Roster) scan(ctx context.Context, spans ...span) (kvs []*mvccpb.KeyValue, revision int64, err error) {
	const attempts = 8
	p := pager{roster: r, limit: 256, most: 1024, pinned: true}
	for range attempts {
		kvs, revision, err = p.read(ctx, spans...)
		if !errors.Is(err, rpctypes.ErrCompacted) && !errors.Is(err, rpctypes.ErrFutureRev) {
			break
		}
	}
	return kvs, revision, err
}

// read returns the keys of each span in turn, and the revision of the first page.
func (p *pager) read(ctx context.Context, spans ...span) (kvs []*mvccpb.KeyValue, revision int64, err error) {
	rest, found := slices.Clone(spans), make([][]*mvccpb.KeyValue, len(spans))
	unread := make([]int, len(spans))
	for i := range unread {
		unread[i] = i
	}
	for pin := int64(0); len(unread) > 0; {
		reply, err := p.page(ctx, rest, unread, pin)
		if err != nil {
			return nil, 0, err
		}
		if revision == 0 {
			revision = reply.Header.Revision
		}
		if p.pinned {
			pin = revision
		}
		var more []int
		for j, i := range unread {
			page := reply.Responses[j].GetResponseRange()
			found[i] = append(found[i], page.Kvs...)
			if page.More && !rest[i].firstOnly {
				rest[i].from, more = string(page.Kvs[len(page.Kvs)-1].Key)+"\x00", append(more, i)
			}
		}
		unread = more
	}
	return slices.Concat(found...), revision, nil
}

func (p *pager) page(ctx context.Context, spans []span, unread []int, revision int64) (reply *clientv3.TxnResponse, err error) {
	const quick, shrink = etcdclient.AttemptTimeout / 4, 8
	err = etcdclient.Step(ctx, p.roster.client, func(ctx context.Context) (err error) {
		reads := make([]clientv3.Op, len(unread))
		for j, i := range unread {
			reads[j] = spans[i].get(p.limit, revision)
		}
		began := time.Now()
		reply, err = p.roster.readCurrent(ctx, reads...)
		switch {
		case err == nil && time.Since(began) < quick:
			p.limit = min(2*p.limit, p.most)
		case err != nil && time.Since(began) >= quick:
			p.limit = max(p.limit/shrink, 1)
		}
		return err
	})
	return reply, err
}
