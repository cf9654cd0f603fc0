package transports

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/certtest"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/memlink"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

// counted is a transport that counts its closing.
type counted struct {
	transport.Transport
	open *atomic.Int32
}

func (c counted) Close() error {
	c.open.Add(-1)
	return c.Transport.Close()
}

type binaryCard struct{ transport.Transport }

func (binaryCard) Card() []byte { return []byte{0xff} }

// exchangeInProcess runs a job of two ranks that send each other a large message. It returns what rank 0
// did: the transports that carried its frames, and "get" if it read the other's memory. Or it returns an error of Init.
func exchangeInProcess(t *testing.T, options [2][]ft.Option) (used []string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var ranks sync.WaitGroup
	var errs [2]error
	name := rand.Text()
	for rank := range 2 {
		ranks.Go(func() {
			job, err := ft.Init(ctx, append(slices.Clone(options[rank]), ft.WithJob(name, rank, 2))...)
			if errs[rank] = err; err != nil {
				cancel()
				return
			}
			defer job.Leave(ctx)
			const size = 1 << 20
			got := ranktest.WordsIn(size)
			_, err = job.World().Sendrecv(ctx, ft.Slice(ranktest.Fill(ranktest.WordsIn(size), rank)), 1-rank, 0, ft.Slice(got), 1-rank, 0)
			if err == nil && !slices.Equal(got, ranktest.Fill(ranktest.WordsIn(size), 1-rank)) {
				err = errors.New("the message differs")
			}
			if rank == 0 {
				used = meansUsed(job)
			}
			errs[rank] = errors.Join(err, job.Close(ctx))
		})
	}
	ranks.Wait()
	return used, errors.Join(errs[:]...)
}

func meansUsed(job *ft.Job) (used []string) {
	for m := range job.Metrics() {
		switch {
		case m.Value == 0:
		case m.Name == "muster_rail_frames_total":
			used = append(used, m.Labels["transport"])
		case m.Name == "muster_messages_total" && m.Labels["protocol"] == "get" && m.Labels["direction"] == "received":
			used = append(used, "get")
		}
	}
	return used
}

func TestCustomTransportsAreChosenAndClosed(t *testing.T) {
	var open atomic.Int32
	opener := func(name string) func() (transport.Transport, error) {
		return func() (transport.Transport, error) { open.Add(1); return counted{memlink.New(name), &open}, nil }
	}
	failing := func(err error) ft.Option {
		return ft.WithCustomTransport("test.a", func() (transport.Transport, error) { return nil, err })
	}
	a, b := ft.WithCustomTransport("test.a", opener("test.a")), ft.WithCustomTransport("test.b", opener("test.b"))
	only, secure := ft.WithTransports, ft.WithTLS(certtest.NewAuthority().Issue(t).Config())
	common := []ft.Option{ft.WithEtcd(etcdtest.Start(t)), ft.WithInterfaces("127.0.0.1")}
	type options = []ft.Option
	for name, c := range map[string]struct {
		both, first, second options
		variable            string
		// uses and avoids are means, as exchangeInProcess names them. refusal is part of an error.
		uses, avoids, refusal string
	}{
		"alone":                 {both: options{only("test.a"), a}, uses: "test.a get", avoids: "shm tcp"},
		"by the variable":       {both: options{a}, variable: "Test.A", uses: "test.a", avoids: "shm tcp"},
		"before tcp":            {both: options{a, only("tcp", "test.a")}, uses: "test.a", avoids: "tcp"},
		"after shm":             {both: options{a}, uses: "shm", avoids: "test.a"},
		"by name":               {first: options{a, b}, second: options{b, a}, variable: "test.b,test.a", uses: "test.a", avoids: "test.b"},
		"at one rank":           {first: options{a, only("test.a", "tcp")}, second: options{only("tcp")}, uses: "tcp", avoids: "test.a"},
		"failing":               {both: options{failing(errors.New("no adapter"))}, uses: "shm"},
		"unnamed under TLS":     {both: options{secure, failing(ft.ErrInvalid)}, uses: "shm"},
		"named under TLS":       {both: options{secure, a, only("test.a", "tcp")}, uses: "test.a", avoids: "tcp"},
		"failing and named":     {both: options{failing(errors.New("no adapter")), only("test.a", "tcp")}, refusal: "test.a: no adapter"},
		"failing as invalid":    {both: options{failing(ft.ErrInvalid)}, refusal: "test.a: "},
		"none in common":        {first: options{a, only("test.a")}, second: options{only("tcp")}, refusal: "no transport leads to rank"},
		"named but not added":   {both: options{a}, variable: "test.a,test.c", refusal: `"test.c", which this program has not added`},
		"nothing opened":        {both: options{b, failing(nil)}, refusal: "neither a transport nor an error"},
		"under another name":    {both: options{ft.WithCustomTransport("test.a", opener("tcp"))}, refusal: `calls itself "tcp"`},
		"added twice":           {both: options{a, a}, refusal: "added already"},
		"with a built-in name":  {both: options{ft.WithCustomTransport("tcp", opener("tcp"))}, refusal: "with a dot"},
		"with a name in a list": {both: options{ft.WithCustomTransport("a.b,c.d", opener("a.b,c.d"))}, refusal: "with a dot"},
		"with no function":      {both: options{ft.WithCustomTransport("test.a", nil)}, refusal: "is nil"},
		"with a binary card": {refusal: "not UTF-8", both: options{ft.WithCustomTransport("test.a", func() (transport.Transport, error) {
			return binaryCard{memlink.New("test.a")}, nil
		})}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("MUSTER_TRANSPORTS", c.variable)
			used, err := exchangeInProcess(t, [2]options{slices.Concat(common, c.both, c.first), slices.Concat(common, c.both, c.second)})
			if (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Fatalf("the job ended with: %v", err)
			}
			for _, means := range strings.Fields(c.uses + " " + c.avoids) {
				if slices.Contains(used, means) != slices.Contains(strings.Fields(c.uses), means) {
					t.Errorf("the job used %q; it should use %q and not %q", used, c.uses, c.avoids)
				}
			}
			if left := open.Swap(0); left != 0 {
				t.Errorf("%d transports were left open", left)
			}
		})
	}
}

func TestALoneRankRefusesATransportThatItHasNotAdded(t *testing.T) {
	if _, err := ft.Init(t.Context(), ft.WithTransports("shm.tcp")); !errors.Is(err, ft.ErrInvalid) || !strings.Contains(err.Error(), "has not added") {
		t.Errorf("got %v", err)
	}
}
