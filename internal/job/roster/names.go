package roster

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// namesDir has a key for each service that a member has published. Nobody watches it.
const namesDir = "names/"

// Publication is the port of a service. The zero value stands for none.
type Publication struct {
	Publisher int
	Port      string
}

// text is not JSON, which would change a port's name that is not UTF-8.
func (p Publication) text() string { return strconv.Itoa(p.Publisher) + " " + p.Port }

func readPublication(text []byte) (Publication, error) {
	if text == nil {
		return Publication{}, nil
	}
	number, port, _ := strings.Cut(string(text), " ")
	publisher, err := strconv.Atoi(number)
	if err != nil || !areMembers(publisher) {
		return Publication{}, fmt.Errorf("an etcd key under %s is not Muster's", namesDir)
	}
	return Publication{publisher, port}, nil
}

// Names is a run's published services. Its calls ride out a short outage.
type Names struct{ r *Roster }

// Names returns those of the run.
func (r *Roster) Names() Names { return Names{r} }

func (n Names) key(service string) string { return n.r.keys.run + namesDir + service }

// Find returns a service's publication.
func (n Names) Find(ctx context.Context, service string) (p Publication, err error) {
	err = etcdclient.Step(ctx, n.r.client, func(ctx context.Context) error {
		reply, err := n.r.client.Txn(ctx).Then(clientv3.OpGet(n.key(service))).Commit()
		if err == nil {
			p, err = readPublication(valueOf(reply.Responses[0]))
		}
		return err
	})
	return p, err
}

// All returns every publication, by its service.
func (n Names) All(ctx context.Context) (map[string]Publication, error) {
	var found *clientv3.GetResponse
	err := etcdclient.Step(ctx, n.r.client, func(ctx context.Context) (err error) {
		found, err = n.r.client.Get(ctx, n.key(""), clientv3.WithPrefix())
		return err
	})
	if err != nil {
		return nil, err
	}
	all := map[string]Publication{}
	for _, kv := range found.Kvs {
		if all[strings.TrimPrefix(string(kv.Key), n.key(""))], err = readPublication(kv.Value); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Swap gives a service the next publication if it has the old one, and returns the one that it then has.
func (n Names) Swap(ctx context.Context, writer int, service string, old, next Publication) (now Publication, err error) {
	key := n.key(service)
	guard, change := absent(key), clientv3.OpDelete(key)
	if old != (Publication{}) {
		guard = clientv3.Compare(clientv3.Value(key), "=", old.text())
	}
	if next != (Publication{}) {
		change = n.r.put(key, next.text())
	}
	err = etcdclient.Step(ctx, n.r.client, func(ctx context.Context) error {
		replies, err := n.r.commit(ctx, writer, when([]clientv3.Cmp{guard}, change), clientv3.OpGet(key))
		if err == nil {
			now, err = readPublication(valueOf(replies[1]))
		}
		return err
	})
	return now, err
}
